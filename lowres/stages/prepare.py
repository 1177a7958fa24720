"""The `prepare` stage: create a run, or verify that an existing run is the requested one."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from lowres.backends import get_backend
from lowres.config.schema import Recipe
from lowres.corpus.data_paths import DataPaths
from lowres.corpus.download import ensure_data
from lowres.corpus.input_records import (
    diff_files,
    record_input_files,
)
from lowres.corpus.language_assignment import merge_notes
from lowres.corpus.preprocessing import write_datasets
from lowres.corpus.summary import format_summary
from lowres.languages import ENGLISH
from lowres.readers import Corpus
from lowres.run.environment import get_package_versions
from lowres.run.layout import RunLayout
from lowres.run.records import RUN_FORMAT, RunRecord
from lowres.run.run import (
    Run,
    format_language_heading,
    has_trained_model,
    initialize_run_directory,
    lock_directory,
)
from lowres.stages import continued_run
from lowres.stages.continued_recipe import (
    adjust_planned_recipe,
)
from lowres.stages.decoding_update import (
    apply_decoding_update,
)
from lowres.stages.existing_run import (
    check_trained_run,
    diff_settings,
    load_single_language_record,
    make_trained_error,
    resolve_recipe,
)
from lowres.stages.parent_run import (
    find_ancestors,
    find_transfer_sources,
    has_language,
    open_parent,
)
from lowres.stages.prepare_request import PrepareRequest as PrepareRequest
from lowres.training.jobs import plan_jobs
from lowres.training.launcher import get_rank_and_world_size
from lowres.utils.errors import LowresError
from lowres.utils.files import remove_files
from lowres.utils.memory import release_free_memory
from lowres.utils.outputs import OutputDirectory

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _PreparePlan:
    """An untrained run: the corpus to build it from, and the record that it will have."""

    layout: RunLayout
    recipe: Recipe
    corpus: Corpus
    record: RunRecord
    is_current: bool


def prepare_run(directory: Path, request: PrepareRequest) -> Run:
    """Prepare the single-language run of `request` in `directory`, and return it."""
    return prepare_runs({directory: request})[0]


def prepare_runs(requests: Mapping[Path, PrepareRequest]) -> list[Run]:
    """Prepare a run in each directory of `requests`, with one recipe and one vocabulary.

    Either all of them are rebuilt or none is. Returns the runs.
    """
    _, world_size = get_rank_and_world_size()
    if world_size > 1:
        raise LowresError("Prepare in one process, then give torchrun `-m lowres finetune RUN`.")
    trained_directories = list(filter(has_trained_model, requests))
    plans = []
    decoding_updates = []
    for directory, request in requests.items():
        if directory in trained_directories:
            decoding_updates.append(check_trained_run(directory, request))
        else:
            plans.append(_plan_run(directory, request))
    if all(plan.is_current for plan in plans):
        for directory in requests:
            logger.info(f"{directory}: already prepared")
        for update in filter(None, decoding_updates):
            apply_decoding_update(update)
    elif trained_directories:
        raise make_trained_error(trained_directories[0])
    else:
        _build_runs(plans)
    return [Run(directory) for directory in requests]


def _plan_run(directory: Path, request: PrepareRequest) -> _PreparePlan:
    stored = load_single_language_record(directory)
    ancestors = find_ancestors(directory, stored, request)
    if request.train_on_valid and not ancestors:
        raise LowresError(
            "--train-on-valid needs --init-from RUN: a finished run, whose settings were tuned on "
            "the validation set."
        )
    recipe_name, recipe = resolve_recipe(directory, request, ancestors)
    language = recipe.find_language(request.language)
    backend = get_backend(recipe)
    contrastive_reasons = backend.check_recipe(language)
    sources = request.sources.with_defaults(DataPaths.from_record(stored.data_paths))
    inherits_data = bool(ancestors) and has_language(ancestors[-1].record, language.code)
    if ancestors and not (inherits_data or sources.data):
        sources = sources.with_defaults(find_transfer_sources(ancestors[-1], language, recipe))
    if not (inherits_data or sources.data):
        sources = replace(sources, data=[ensure_data(language)])
    corpus = sources.read_corpus(language, recipe.data)
    recipe_path = Path(recipe_name).absolute()
    record = RunRecord(
        format=RUN_FORMAT,
        language=language,
        recipe_source=str(recipe_path) if recipe_path.is_file() else recipe_name,
        requested_recipe=recipe.model_dump(mode="json"),
        data_paths=sources.to_record(),
        input_files=record_input_files(corpus),
        package_versions=get_package_versions(backend.extra_packages),
        contrastive_reasons=contrastive_reasons,
    )
    if ancestors:
        continued_run.record_lineage(record, stored, ancestors, request)
    changes = []
    if stored.language:
        changes = continued_run.diff_lineage(stored, ancestors, request)
        changes += diff_settings(stored, recipe, language)
        changes += diff_files(stored.input_files, record.input_files)
        changes = changes or _list_integrity_errors(directory)
    is_current = bool(stored.language) and not changes
    if changes:
        logger.info(f"{directory} has no trained model, and is out of date: {'; '.join(changes)}")
    return _PreparePlan(RunLayout(directory), recipe, corpus, record, is_current)


def _list_integrity_errors(directory: Path) -> list[str]:
    try:
        Run(directory).verify_training_files()
    except LowresError as error:
        return [str(error)]
    return []


def _require_replaceable(plan: _PreparePlan) -> None:
    """Raise LowresError if building `plan` would replace a model, an input or a user's file."""
    layout = plan.layout
    if has_trained_model(layout.directory):
        raise make_trained_error(layout.directory)
    inputs = [Path(path) for paths in plan.record.data_paths.values() for path in paths]
    inputs.append(Path(plan.record.recipe_source))
    names = [layout.data.directory.name, layout.recipe.name]
    OutputDirectory(layout.directory).require_writable(names, filter(Path.is_absolute, inputs))


def _build_runs(plans: Sequence[_PreparePlan]) -> None:
    ancestors = plans[0].record.ancestors
    parent = open_parent(ancestors[-1]) if ancestors else None
    with ExitStack() as locks:
        for plan in plans:
            initialize_run_directory(plan.layout.directory)
            locks.enter_context(lock_directory(plan.layout.directory))
            _require_replaceable(plan)
        resolved_recipe = _write_data_directories(plans, parent)
        for plan in plans:
            _remove_stale_outputs(plan)
            outputs = OutputDirectory(plan.layout.directory)
            outputs.write_text(plan.layout.recipe.name, resolved_recipe.to_yaml())
            if len(plans) > 1:
                _record_group(plan, plans)
            plan.record.save(plan.layout.record)
            Run(plan.layout.directory).record_command()
    jobs = plan_jobs(resolved_recipe, plans[0].corpus.language)
    logger.info(f"Updates: {', '.join(f'{job.name} {job.phase.updates:,}' for job in jobs)}.")


def _write_data_directories(plans: Sequence[_PreparePlan], parent: Run | None) -> Recipe:
    """Write each run's `data/`, and return the recipe with its update counts."""
    recipe = plans[0].recipe
    corpora = [plan.corpus for plan in plans]
    if parent:
        corpora = [continued_run.build_corpus(corpora[0], parent, plans[0].record)]
    for note in merge_notes(corpora):
        logger.info(note)
    with ExitStack() as stack:
        directories = []
        for plan in plans:
            outputs = OutputDirectory(plan.layout.directory)
            directories.append(stack.enter_context(outputs.write(plan.layout.data.directory.name)))
        if parent:
            summaries = [continued_run.write_dataset(directories[0], corpora[0], recipe, parent)]
        else:
            summaries = write_datasets(dict(zip(directories, corpora, strict=True)), recipe)
        for corpus, summary in zip(corpora, summaries, strict=True):
            if len(plans) > 1:
                logger.info(format_language_heading(corpus.language))
            for line in format_summary(summary):
                logger.info(line)
        release_free_memory()  # The backend may start a process to time training.
        backend = get_backend(recipe)
        resolved_recipe = backend.prepare_data(corpora[0].language, directories[0], summaries)
        if parent:
            resolved_recipe = adjust_planned_recipe(resolved_recipe, plans[0].record, summaries[0])
        # Until the full record is saved, a kill leaves each directory an unprepared run.
        for plan in plans:
            RunRecord(format=RUN_FORMAT).save(plan.layout.record)
    return _resolve_teacher_path(resolved_recipe)


def _remove_stale_outputs(plan: _PreparePlan) -> None:
    """Remove the logs of jobs that saved no model, and the scores of the previous base model."""
    layout = plan.layout
    for job in layout.list_jobs():
        remove_files(job.directory, [job.log, job.fairseq_log, job.lock])
    for evaluation in map(layout.get_evaluation, layout.list_evaluation_names()):
        paths = [evaluation.scores]
        for code in (ENGLISH.code, plan.corpus.language.code):
            paths += [evaluation.get_output_path(code), evaluation.get_reference_path(code)]
        remove_files(evaluation.directory, paths)


def _record_group(plan: _PreparePlan, plans: Sequence[_PreparePlan]) -> None:
    """Add to the record of `plan` the languages that it shares a model with, and their data."""
    plan.record.group_codes = [member.corpus.language.code for member in plans]
    plan.record.contrastive_reasons += [
        f"it shares a model that was trained on {file.path}"
        for member in plans
        if member is not plan
        for file in member.record.input_files
        if file.is_external
    ]


def _resolve_teacher_path(recipe: Recipe) -> Recipe:
    """Return `recipe` with an absolute teacher path, for training from any working directory."""
    resolved = recipe.model_copy(deep=True)
    if resolved.backtranslate.teacher:
        resolved.backtranslate.teacher = str(Path(resolved.backtranslate.teacher).absolute())
    return resolved
