"""Comparing the options of `prepare` with the run that a directory already holds."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import filterfalse
from pathlib import Path

from lowres.config.loader import apply_overrides, load_recipe
from lowres.config.schema import Recipe
from lowres.corpus.data_paths import DataPaths
from lowres.corpus.input_records import (
    WORD_LIST,
    find_changed_inputs,
)
from lowres.languages import Language
from lowres.run.records import RUN_FORMAT, AncestorRecord, RunRecord
from lowres.run.run import (
    has_trained_model,
    load_run_record,
    require_run_or_empty,
)
from lowres.stages import continued_run
from lowres.stages.continued_recipe import (
    PARENT_RECIPE,
    build_continued_recipe,
)
from lowres.stages.decoding_update import (
    DecodingUpdate,
    is_decoding_change,
    plan_decoding_update,
)
from lowres.stages.parent_run import (
    find_ancestors,
)
from lowres.stages.prepare_request import PrepareRequest
from lowres.utils.errors import LowresError


def resolve_recipe(
    directory: Path, request: PrepareRequest, ancestors: Sequence[AncestorRecord] = ()
) -> tuple[str, Recipe]:
    """Return the name or path of the recipe that `request` means in `directory`, and its values.

    `ancestors` are those of a continued run.
    """
    record = load_run_record(directory)
    if continued_run.diff_lineage(record, ancestors, request) and not has_trained_model(directory):
        record = RunRecord(format=RUN_FORMAT)
    default_name = PARENT_RECIPE if ancestors and not record.language else record.recipe_source
    name = request.recipe or default_name
    # A built-in recipe may change between releases, but a trained run keeps its stored values.
    is_same_builtin = name == record.recipe_source and not Path(name).is_file()
    is_same_recipe = has_trained_model(directory) and (is_same_builtin or not request.recipe)
    if record.language and (is_same_recipe or not (request.recipe or request.overrides)):
        stored_recipe = Recipe.model_validate(record.requested_recipe)
        return name, apply_overrides(stored_recipe, request.overrides)
    if ancestors:
        is_final_fit = request.train_on_valid or record.is_trained_on_valid
        request = replace(request, train_on_valid=is_final_fit)
        return name, build_continued_recipe(name, ancestors, request)
    return name, load_recipe(name, request.overrides)


def make_trained_error(directory: Path) -> LowresError:
    """Return the error for replacing the trained run in `directory`."""
    return LowresError(f"{directory} already holds a trained model. Give a new run directory.")


def load_single_language_record(directory: Path) -> RunRecord:
    """Return the record of `directory`, which must be empty or a run of one language."""
    require_run_or_empty(directory)
    record = load_run_record(directory)
    if record.member_codes:
        codes = ",".join(record.member_codes)
        raise LowresError(f"{directory} holds {codes}. Give that as --lang.")
    return record


def diff_settings(record: RunRecord, recipe: Recipe, language: Language) -> list[str]:
    """Describe how `recipe` and `language` differ from those that `record` requested."""
    changes = Recipe.model_validate(record.requested_recipe).diff_settings(recipe)
    if record.language and record.language.code != language.code:
        changes.append(f"language: {record.language.code} -> {language.code}")
    return changes


def check_trained_run(directory: Path, request: PrepareRequest) -> DecodingUpdate | None:
    """Return how `request` changes the decoding of the trained run in `directory`, if it does.

    Raises LowresError if it changes anything that training depends on.
    """
    record = load_single_language_record(directory)
    if not record.language:
        raise make_trained_error(directory)
    ancestors = find_ancestors(directory, record, request)
    changes = continued_run.diff_lineage(record, ancestors, request)
    if not changes:
        _, recipe = resolve_recipe(directory, request, ancestors)
        language = recipe.find_language(request.language)
        changes = list(filterfalse(is_decoding_change, diff_settings(record, recipe, language)))
        changes = changes or _diff_training_data(record, request.sources, recipe)
    if changes:
        raise LowresError(
            "\n  ".join([f"{directory} was trained with other settings or data:", *changes])
            + "\nGive a new run directory (RUN=...), with --init-from to continue from this run. "
            + f"Or resume this run: lowres finetune {shlex.quote(str(directory))}"
        )
    return plan_decoding_update(directory, recipe, request.sources.words)


def _diff_training_data(record: RunRecord, requested: DataPaths, recipe: Recipe) -> list[str]:
    """Describe how the `requested` data differs from that of the trained run of `record`."""
    assert record.language
    # Test sources often arrive after training; `submit` reports any that were trained on.
    requested = replace(requested, tests=[], words=[])
    stored_sources = replace(DataPaths.from_record(record.data_paths), tests=[], words=[])
    sources = requested.with_defaults(stored_sources)
    # A run that was copied to another machine resumes without its input files.
    if requested == DataPaths() and sources.list_missing():
        return []
    files = [file for file in record.input_files if file.role != WORD_LIST]
    return find_changed_inputs(
        record.model_copy(update={"input_files": files}),
        sources.to_record(),
        partial(sources.read_corpus, record.language, recipe.data),
    )
