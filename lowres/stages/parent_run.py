"""`--init-from`: opening the parent run, and the records that its child keeps of it."""

import hashlib
from contextlib import suppress
from pathlib import Path

from lowres.backends import get_backend
from lowres.config.schema import Recipe
from lowres.corpus.data_paths import DataPaths
from lowres.languages import Language, normalize_name
from lowres.run.records import AncestorRecord, RunRecord
from lowres.run.run import Run, open_runs
from lowres.stages.prepare_request import PrepareRequest, load_parent_record
from lowres.training.jobs import find_initial_checkpoints
from lowres.utils.errors import LowresError
from lowres.utils.outputs import hash_file


def has_language(record: RunRecord, name: str) -> bool:
    """Return whether `name` is the code, the name or an alias of the language of `record`."""
    return record.language is not None and normalize_name(name) in record.language.spellings


def find_ancestors(
    directory: Path, stored: RunRecord, request: PrepareRequest
) -> list[AncestorRecord]:
    """Return the ancestors that `request` means for the run in `directory`, oldest first.

    `stored` is that run's record. It answers for a parent that has been moved or deleted.
    """
    path = request.init_from
    if path is None:
        return stored.ancestors
    if directory.resolve().is_relative_to(path.resolve()):
        raise LowresError(
            f"--init-from makes a new run and never changes {path}. Give a run directory outside "
            "it (make RUN=...)."
        )
    if stored.ancestors and not path.exists():
        recorded_path = Path(stored.ancestors[-1].directory)
        if path.resolve() in (recorded_path, recorded_path.parent):
            return stored.ancestors
    parent = _select_parent(path, request.language)
    record = parent.record.to_json()
    record.pop("ancestors", None)
    record["contrastive"] = parent.list_contrastive_reasons()
    ancestor = AncestorRecord(
        directory=str(parent.directory.resolve()),
        sha256=_hash_models(parent),
        record=RunRecord.model_validate(record),
        recipe=parent.recipe.model_dump(mode="json"),
        summary=parent.summary,
        results=parent.load_training_results(),
    )
    return [*parent.record.ancestors, ancestor]


def _select_parent(path: Path, language_name: str) -> Run:
    """Return the run at `path`. Of a multilingual run: that of `language_name`, or the first."""
    load_parent_record(path)
    runs = open_runs(path)
    parent = next((run for run in runs if has_language(run.record, language_name)), runs[0])
    if get_backend(parent.recipe).has_base_model:
        raise LowresError(
            f"--init-from needs a run that was trained from scratch, and {path} adapts a "
            "pretrained model. Adapt that model again, with more updates or data."
        )
    return parent


def _hash_models(run: Run) -> str:
    """Return a digest of the final models of `run`. Raises LowresError if they are unfinished."""
    jobs = map(run.get_trained_model, run.directions)
    paths = [path for job in jobs for path in (job.result, job.ct2_model / "model.bin")]
    return hashlib.sha256("".join(map(hash_file, paths)).encode()).hexdigest()


def open_parent(ancestor: AncestorRecord) -> Run:
    """Return the run that `ancestor` describes, with its data and checkpoints verified."""
    directory = Path(ancestor.directory)
    if not directory.exists() or _hash_models(parent := Run(directory)) != ancestor.sha256:
        raise LowresError(
            f"The parent run is no longer at {directory}. Give its current path as --init-from."
        )
    parent.verify_training_files()
    for path in find_initial_checkpoints(parent):
        if not path.is_file():
            raise LowresError(f"--init-from needs the checkpoint {path}, which is missing.")
    return parent


def find_transfer_sources(parent: AncestorRecord, language: Language, recipe: Recipe) -> DataPaths:
    """Return the data paths of `parent` if they have separate pairs in another `language`."""
    recorded = DataPaths.from_record(parent.record.data_paths)
    parent_digests = {file.sha256 for file in parent.record.input_files}
    for sources in (DataPaths(recorded.data, tests=recorded.tests), DataPaths(recorded.data)):
        with suppress(LowresError):
            texts = sources.read_corpus(language, recipe.data).pairs
            if texts and all(
                any(file.compute_sha256() not in parent_digests for file in text.files)
                for text in texts
            ):
                return sources
    return DataPaths()
