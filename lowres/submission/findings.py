"""The results of the submission check."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple


class Finding(NamedTuple):
    """A problem in `file`. A FAULT breaks a rule and blocks the zip; the rest are heuristic."""

    level: Literal["FAULT", "WARNING", "note"]
    file: str
    message: str

    def __str__(self) -> str:
        return f"{self.level}: {self.file}: {self.message}"


def has_error(findings: Iterable[Finding]) -> bool:
    """Return whether any of `findings` blocks the submission."""
    return any(finding.level == "FAULT" for finding in findings)


def format_verdict(findings: Sequence[Finding]) -> str:
    """Return the sentence that sums up `findings`."""
    if has_error(findings):
        return "The check FAILED: fix each FAULT above."
    if count := sum(finding.level == "WARNING" for finding in findings):
        return f"The format is right, but READ THE {count} WARNING(S) above before you send this."
    return "The check passed."


def format_findings(findings: Sequence[Finding]) -> Iterator[str]:
    """Yield a line for each of `findings`, then the verdict."""
    yield from map(str, findings)
    yield format_verdict(findings)
