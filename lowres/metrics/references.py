"""Validation of the lines to score, and their arrangement by segment."""

from collections.abc import Iterable, Sequence

from lowres.metrics.lexical import Lines
from lowres.utils.errors import LowresError

# One reference translation of the test set, or several of them, as sacreBLEU takes them.
References = Lines | Sequence[Lines]


def validate_lines(lines: Lines, role: str, expected_count: int | None = None) -> list[str]:
    """Return `lines` as a list, if they are `expected_count` strings. Errors name `role`."""
    if isinstance(lines, str) or not isinstance(lines, Iterable):
        raise LowresError(f"Scoring takes lists of lines, but the {role} are a single value.")
    lines = list(lines)
    for number, line in enumerate(lines, 1):
        if not isinstance(line, str):
            raise LowresError(f"Line {number} of the {role} is {type(line).__name__}, not text.")
    if expected_count not in (None, len(lines)):
        raise LowresError(
            f"{len(lines):,} lines of {role} cannot be scored against {expected_count:,} "
            "references. Several references are a list of lists, each with one line per hypothesis."
        )
    return lines


def group_references(references: References) -> list[list[str]]:
    """Return the non-blank references of each segment."""
    streams: list = [references]
    if isinstance(references, Iterable) and not isinstance(references, str):
        items = list(references)
        streams = [items] if any(isinstance(item, str) for item in items) else items
    streams = [validate_lines(stream, "references") for stream in streams]
    line_counts = sorted(set(map(len, streams)))
    if len(line_counts) > 1:
        raise LowresError(
            f"The references have from {line_counts[0]:,} to {line_counts[-1]:,} lines. Each "
            "needs one line per hypothesis, which may be blank."
        )
    grouped = [[line for line in lines if line.strip()] for lines in zip(*streams, strict=True)]
    if not any(grouped):
        raise LowresError("There are no reference lines to score against.")
    return grouped
