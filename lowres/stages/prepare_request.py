"""The options of `prepare`, and their defaults from an existing run or a parent run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from lowres.corpus.data_paths import DataPaths
from lowres.run.records import RunRecord
from lowres.run.run import load_run_record, reject_ensemble
from lowres.utils.errors import LowresError


@dataclass(frozen=True)
class PrepareRequest:
    """The options of `prepare`. An omitted one defaults to the existing run's, or the parent's."""

    language: str
    sources: DataPaths
    recipe: str | None = None
    overrides: Sequence[str] = ()
    init_from: Path | None = None
    train_on_valid: bool = False


def load_parent_record(path: Path) -> RunRecord:
    """Return the record of the run at `path`, the value of --init-from."""
    reject_ensemble(path)
    record = load_run_record(path)
    if not (record.language or record.member_codes):
        raise LowresError(f"--init-from {path} is not a run.")
    return record


def resolve_language(directory: Path, request: PrepareRequest) -> PrepareRequest:
    """Return `request`, whose language defaults to that of `directory`, or of the parent."""
    if not request.language:
        record = load_run_record(directory)
        if request.init_from and not record.language:
            record = load_parent_record(request.init_from)
        codes = [record.language.code] if record.language else record.member_codes
        if not codes:
            raise LowresError("Give the language, as in --lang lus (make LANG=lus).")
        request = replace(request, language=",".join(codes))
    if request.init_from and ("," in request.language or request.language.lower() == "all"):
        raise LowresError(
            f"--init-from makes a run of one language, not {request.language}. Give one as --lang."
        )
    return request
