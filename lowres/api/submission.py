"""`lowres.submit`."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from lowres.api.keywords import PathArgument, PathArguments, list_strings, run_as_command
from lowres.submission.findings import Finding, has_error
from lowres.submission.validation import check_submission
from lowres.utils.errors import LowresError


@dataclass(frozen=True)
class SubmissionResult:
    """The `path` of a submission and, with `check`, the `findings`. It is accepted as a path."""

    path: Path
    findings: list[Finding] = field(default_factory=list)

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    @property
    def is_valid(self) -> bool:
        """Whether no finding is an error."""
        return not has_error(self.findings)


@run_as_command
def submit(
    *,
    tests: PathArgument,
    team: str | None = None,
    primary: PathArguments = None,
    contrastive: PathArguments = None,
    best: PathArguments = None,
    select_on: str | None = None,
    out: PathArgument = "submission",
    check: PathArgument | None = None,
    header_rows: int | None = None,
) -> SubmissionResult:
    """Translate `tests` into a checked zip, or with `check` check one, as `lowres submit` does.

    Each keyword is the option of that name. Raises LowresError if a new zip fails its checks.
    """
    if check:
        return SubmissionResult(
            Path(check), check_submission(Path(check), Path(tests), header_rows)
        )
    if not team:
        raise LowresError(
            "Give --team and --best or --primary to make a submission, or --check to check one."
        )
    from lowres.submission.build import build_submission

    systems = (list_strings(primary), list_strings(contrastive))
    path = build_submission(
        team, Path(tests), *systems, Path(out), header_rows, list_strings(best), select_on
    )
    return SubmissionResult(path)
