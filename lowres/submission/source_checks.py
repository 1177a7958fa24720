"""Checks of how the test sources were read, from evidence that the reader did not use.

The writer and the line count check share one reader, so both would agree on a misread header.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from statistics import median

from lowres.languages import Direction
from lowres.readers.tables import TABLES
from lowres.readers.test_sources import SourceText
from lowres.submission.findings import Finding
from lowres.text.normalization import collapse_whitespace
from lowres.text.patterns import SENTENCE_END_MARKS

# Counts that differ by more than this belong to different test sets.
_MAX_MISREAD_ROWS = 3
_MIN_SENTENCE_WORDS = 4
_MIN_BODY_LINES = 3
_MIN_SENTENCE_RATIO = 0.8
_QUOTED_CHARACTERS = 100


def describe_source(direction: Direction, source: SourceText) -> str:
    """Return a line with the location, the segment count and the first segment of `source`."""
    lines = list(source.lines())
    rows = ""
    if _is_table(source):
        rows = (
            f" (rows {source.first_row}-{source.last_row}; "
            f"the sheet spans {source.raw_first_row}-{source.raw_last_row})"
        )
    return (
        f"{direction}: {len(lines):,} segments in {source.name}{rows}. "
        f"First segment: {_quote_text(lines[0] if lines else '')}"
    )


def check_source(direction: Direction, sources: Mapping[Direction, SourceText]) -> list[Finding]:
    """Return warnings if the source of `direction` disagrees with its sheet or other `sources`."""
    source = sources[direction]
    lines = list(source.lines())
    counts = [len(list(text.lines())) for key, text in sources.items() if key != direction]
    messages = list(_compare_with_test_files(len(lines), counts))
    if _is_table(source):
        messages += _compare_with_sheet(source, lines)
        messages += [f"{text}; see --header-rows" for text in _check_header(source, lines)]
    return [Finding("WARNING", source.name, message) for message in messages]


def _is_table(source: SourceText) -> bool:
    return source.entry.suffix in TABLES


def _quote_text(text: str) -> str:
    ellipsis = "..." if len(text) > _QUOTED_CHARACTERS else ""
    return f'"{collapse_whitespace(text[:_QUOTED_CHARACTERS])}{ellipsis}"'


def _is_sentence(text: str) -> bool:
    has_end_mark = text.rstrip(" \"'”’)").endswith(tuple(SENTENCE_END_MARKS))
    return has_end_mark and len(text.split()) >= _MIN_SENTENCE_WORDS


def _compare_with_test_files(count: int, remaining_counts: Sequence[int]) -> Iterator[str]:
    frequencies = Counter(remaining_counts)
    for common_count, file_count in frequencies.most_common():
        if 0 < abs(count - common_count) <= _MAX_MISREAD_ROWS and file_count > frequencies[count]:
            yield (
                f"{count:,} segments were read, but {file_count} other test source(s) "
                f"have {common_count:,}"
            )
            return


def _compare_with_sheet(source: SourceText, lines: Sequence[str]) -> Iterator[str]:
    row_count = source.last_row - source.first_row + 1
    if row_count != len(lines):
        yield (
            f"{len(lines):,} segments were read from the {row_count:,} rows "
            f"{source.first_row}-{source.last_row}"
        )
    if source.raw_last_row > source.last_row:
        yield (
            f"the last segment is in row {source.last_row}, but the sheet has content down to "
            f"row {source.raw_last_row}"
        )
    if source.serial_count not in (None, len(lines)):
        yield f"{len(lines):,} segments were read, but the sheet numbers {source.serial_count:,}"


def _check_header(source: SourceText, lines: Sequence[str]) -> Iterator[str]:
    # A sentence above a header row is a title or an instruction, so only the last row counts.
    rows_above = [
        (number, text) for number, text in source.skipped_rows if number < source.first_row
    ]
    for number, text in rows_above[-1:]:
        if _is_sentence(text):
            yield f"row {number} was skipped, but looks like a segment: {_quote_text(text)}"
    first_line, *body = [line for line in lines if line.strip()] or [""]
    if (
        len(body) >= _MIN_BODY_LINES
        and sum(map(_is_sentence, body)) >= _MIN_SENTENCE_RATIO * len(body)
        and not first_line.rstrip().endswith(tuple(SENTENCE_END_MARKS))
        and 2 * len(first_line) < median(map(len, body))
    ):
        yield f"the first segment looks like a header: {_quote_text(first_line)}"
