"""`lowres reproduce`: train a run again from its record, and compare the translations."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from operator import eq
from pathlib import Path

from lowres.config.schema import Recipe
from lowres.config.sections import DecodingConfig
from lowres.corpus.data_paths import DataPaths
from lowres.corpus.input_records import diff_files, record_input_files
from lowres.metrics.lexical import LABELS
from lowres.readers.file_grouping import list_corpus_files
from lowres.run.layout import RunLayout
from lowres.run.records import AncestorRecord, RunRecord
from lowres.run.run import Run, format_language_heading, reject_ensemble
from lowres.stages.decoding_update import (
    apply_decoding_update,
    list_word_files,
    plan_decoding_update,
)
from lowres.stages.evaluate import evaluate_run
from lowres.stages.evaluation_files import EvaluationResult
from lowres.stages.parent_run import open_parent
from lowres.stages.prepare import PrepareRequest
from lowres.stages.prepare_multilingual import prepare_languages
from lowres.stages.train import train_stage
from lowres.translator import Translator
from lowres.utils.errors import LowresError
from lowres.utils.files import write_text


def reproduce_runs(
    originals: Sequence[Run], output_directory: Path, moved_paths: DataPaths
) -> Iterator[str]:
    """Train `originals` again in `output_directory`, and yield the lines of a comparison.

    `moved_paths` replaces the recorded paths of data that has moved. The ancestors of a continued
    run are trained first, from its copies of their records, beside `output_directory`.
    """
    first = originals[0]
    reject_ensemble(first.directory)
    if output_directory.resolve() in (first.directory.resolve(), first.directory.resolve().parent):
        raise LowresError("--out must be a new directory, not the run itself.")
    if len(first.companions) >= len(originals):
        raise LowresError(
            f"{first.directory} was trained with other languages. Give their parent directory."
        )
    if len(originals) > 1 and moved_paths != DataPaths():
        raise LowresError("A run of several languages needs its data at the recorded paths.")
    ancestors = first.record.ancestors
    # Every generation's data is verified before any is trained.
    ancestor_sources = [
        _resolve_sources(item.directory, item.record, moved_paths, is_chain=True)
        for item in ancestors
        if not _is_multilingual(item)
    ]
    run_sources = [
        _resolve_sources(str(run.directory), run.record, moved_paths, is_chain=bool(ancestors))
        for run in originals
    ]
    parent_directory = None
    for number, ancestor in enumerate(ancestors, 1):
        if _is_multilingual(ancestor):
            parent_directory = open_parent(ancestor).directory
            yield f"{ancestor.directory} is multilingual, so it is not trained again here."
            continue
        name = f"{output_directory.resolve().name}-ancestor-{number}"
        directory = output_directory.resolve().with_name(name)
        yield f"Training the ancestor {ancestor.directory} again, in {directory}."
        recipe = Recipe.model_validate(ancestor.recipe)
        sources = [ancestor_sources.pop(0)]
        (replica,) = _prepare_replicas(
            directory, [ancestor.record], recipe, sources, parent_directory
        )
        _train_replica(replica, ancestor.record, recipe, sources[0])
        parent_directory = directory
    records = [run.record for run in originals]
    replicas = _prepare_replicas(
        output_directory, records, first.recipe, run_sources, parent_directory
    )
    for original, replica, paths in zip(originals, replicas, run_sources, strict=True):
        if original.companions:
            yield format_language_heading(original.language)
        baselines = evaluate_run(original)
        _train_replica(replica, original.record, original.recipe, paths)
        yield from _compare_runs(original, baselines, Run(replica.directory))


def _is_multilingual(ancestor: AncestorRecord) -> bool:
    """A child records only one language of such an ancestor, which is too little to train it."""
    return bool(ancestor.record.group_codes)


def _resolve_sources(
    name: str, record: RunRecord, moved_paths: DataPaths, is_chain: bool
) -> DataPaths:
    """Return the current paths of the data of the run `name`, whose content must be unchanged.

    With `is_chain`, `moved_paths` also has the paths of other generations.
    """
    assert record.language
    recorded = DataPaths.from_record(record.data_paths)
    if is_chain:
        moved_paths = _select_moved_paths(record, moved_paths)
    sources = moved_paths.with_defaults(recorded)
    if missing_paths := sources.list_missing():
        raise LowresError(
            f"{name} was made from {', '.join(missing_paths)}. Give its current path as --data."
        )
    settings = Recipe.model_validate(record.requested_recipe).data
    files = record_input_files(sources.read_corpus(record.language, settings))
    if changes := diff_files(record.input_files, files):
        raise LowresError(f"The data has changed since {name} was made: {'; '.join(changes)}.")
    return sources


def _select_moved_paths(record: RunRecord, moved_paths: DataPaths) -> DataPaths:
    """Return, by option, the `moved_paths` that hold input files of `record`, and unmoved ones."""
    digests = {file.sha256 for file in record.input_files}

    def has_input_file(path: Path) -> bool:
        assert record.language
        files = list_corpus_files([path], record.language)
        return any(file.compute_sha256() in digests for file in files)

    selected = {}
    for option, recorded_paths in vars(DataPaths.from_record(record.data_paths)).items():
        moved = list(filter(has_input_file, vars(moved_paths)[option]))
        if moved and recorded_paths:
            unmoved = [path for path in recorded_paths if path.exists() and has_input_file(path)]
            selected[option] = unmoved if unmoved == recorded_paths else unmoved + moved
    return DataPaths(**selected)


def _prepare_replicas(
    directory: Path,
    records: Sequence[RunRecord],
    recipe: Recipe,
    run_sources: Sequence[DataPaths],
    parent_directory: Path | None,
) -> list[Run]:
    """Prepare the runs of `records` in `directory`, with the decoding that they trained with."""
    trained_sources = list(map(_get_initial_sources, records, run_sources))
    paths_by_option = {
        option: list(dict.fromkeys(path for item in trained_sources for path in vars(item)[option]))
        for option in vars(DataPaths())
    }
    if initial := records[0].initial_decoding:
        recipe = recipe.model_copy(update={"decoding": DecodingConfig(**initial.settings)})
    codes = ",".join(record.language.code for record in records if record.language)
    with tempfile.TemporaryDirectory() as temporary_directory:
        recipe_path = RunLayout(Path(temporary_directory)).recipe
        write_text(recipe_path, recipe.to_yaml())
        request = PrepareRequest(
            codes,
            DataPaths(**paths_by_option),
            str(recipe_path),
            init_from=parent_directory,
            train_on_valid=records[0].is_trained_on_valid,
        )
        return prepare_languages(directory, request)


def _get_initial_sources(record: RunRecord, sources: DataPaths) -> DataPaths:
    """Return `sources` with the word lists that the run of `record` was trained with."""
    initial = record.initial_decoding
    if not initial or initial.word_files == list_word_files(record):
        return sources
    return replace(sources, words=list(map(Path, initial.word_paths)))


def _train_replica(replica: Run, record: RunRecord, recipe: Recipe, sources: DataPaths) -> None:
    """Train `replica`, then repeat the changes of decoding that led to `recipe` and `sources`."""
    train_stage(replica, "finetune")
    if record.initial_decoding:
        requested = Recipe.model_validate(replica.record.requested_recipe)
        requested.decoding = recipe.decoding
        if update := plan_decoding_update(replica.directory, requested, sources.words):
            apply_decoding_update(update)


def _compare_runs(
    original: Run, evaluations: Sequence[EvaluationResult], replica: Run
) -> Iterator[str]:
    """Compare `replica` with `original`, whose results are `evaluations`."""
    baselines = {(result.name, result.direction): result for result in evaluations}
    is_identical = True
    if replica.record.is_trained_on_valid:
        for direction in replica.directions:
            sources = original.read_text("valid", direction.source)
            outputs = [
                Translator(run.directory).translate(sources, direction.target.code)
                for run in (original, replica)
            ]
            equal_count = sum(map(eq, *outputs))
            is_identical = is_identical and equal_count == len(sources)
            yield f"valid (trained on), {direction}: {equal_count:,} of {len(sources):,} equal"
    for actual in evaluate_run(replica):
        expected = baselines[actual.name, actual.direction]
        pairs = zip(expected.outputs, actual.outputs, strict=True)
        equal_count = sum(1 for left, right in pairs if left == right)
        is_identical = is_identical and equal_count == len(actual.outputs)
        scores = ", ".join(
            f"{LABELS[metric]} {expected.scores[metric]:.2f} -> {actual.scores[metric]:.2f}"
            for metric in ("bleu", "chrf")
        )
        yield (
            f"{actual.name}, {actual.direction}: {equal_count:,} of {len(actual.outputs):,} lines "
            f"equal; {scores}"
        )
    if is_identical:
        yield "Reproduced exactly."
    elif differences := "; ".join(dict.fromkeys(_diff_environments(original, replica))):
        yield f"The translations differ, as is expected when the conditions do: {differences}."
    else:
        raise LowresError(
            "The translations differ, although the code and the hardware are the same."
        )


def _diff_environments(original: Run, replica: Run) -> Iterator[str]:
    """Yield each difference in software or hardware, and any source of nondeterminism."""
    yield from _diff_values(original.record.package_versions, replica.record.package_versions)
    original_results = original.load_training_results().values()
    replica_results = replica.load_training_results().values()
    for old, new in zip(original_results, replica_results, strict=False):
        yield from _diff_values(old.hardware.to_json(), new.hardware.to_json())
        if new.hardware.gpu:
            yield "GPU kernels are not deterministic"


def _diff_values(old: Mapping[str, object], new: Mapping[str, object]) -> Iterator[str]:
    for key, value in old.items():
        if value != new.get(key):
            yield f"{key}: {value} -> {new.get(key)}"
