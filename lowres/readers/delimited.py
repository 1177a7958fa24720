"""Delimited text (.csv, .tsv): delimiter detection, and unquoting that never swallows a row."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from lowres.readers.column_labels import is_column_label
from lowres.readers.input_files import InputFile
from lowres.readers.limits import MAX_CELLS, MAX_LINE_CHARACTERS, MAX_ROWS, check_limit
from lowres.readers.sheet import Row, Sheet, collect_rows, read_table_text
from lowres.text.english_detection import is_english, is_parallel_text

# A first line that tells Excel the delimiter. It reads as a blank row.
SEPARATOR_DECLARATION = re.compile(r"\Asep=.(?=\r?\n)")
_MARKDOWN_FENCE = re.compile(r"```\w*(?P<content>\n.*\n)```\s*", re.DOTALL)
_DELIMITERS = "\t;|,"
_SAMPLE_CHARACTERS = 100_000


class _DelimiterScore(NamedTuple):
    # Whether the character separates fields, and is not the sentences' punctuation.
    is_separator: bool
    # The share of rows that it splits into the most common number of fields.
    regular_row_ratio: float


def read_delimited(entry: InputFile, holds_pairs: bool) -> Sheet:
    """Return the rows of `entry`. Unless it `holds_pairs`, it may have one column only."""
    name = str(entry)
    text = read_table_text(entry, MAX_ROWS, MAX_LINE_CHARACTERS)
    text = SEPARATOR_DECLARATION.sub("", text)
    if fenced := _MARKDOWN_FENCE.fullmatch(text):
        text = fenced["content"]
    delimiter = _detect_delimiter(text, holds_pairs)
    text = text.rstrip(f"\n{delimiter}") + "\n"  # Excel writes formatted empty rows as delimiters.
    check_limit(name, text.count(delimiter), MAX_CELLS, "cells")
    rows = collect_rows(name, _parse_rows(text, delimiter))
    uses_quoting = delimiter != "\t"
    # Tab-separated files are mostly written without quoting, and their quotes belong to the text.
    if delimiter == "\t" and '"' in text:
        lines = text.split("\n")[:-1]
        literal_rows = [(number, line.split("\t")) for number, line in enumerate(lines, 1)]
        uses_quoting = _detect_quoting(text, rows, literal_rows)
        if not uses_quoting:
            rows = collect_rows(name, literal_rows)
    return Sheet(name, rows, delimiter=delimiter, uses_quoting=uses_quoting)


def _compile_field_pattern(delimiter: str) -> re.Pattern[str]:
    padding = "" if delimiter == "\t" else " ?"
    separator = re.escape(delimiter)
    return re.compile(
        rf'(?:{padding}"(?P<quoted>(?:[^"]++|"")*+)"|(?P<literal>[^{separator}\n]*))'
        rf"(?P<end>{separator}|\n)"
    )


def _parse_rows(text: str, delimiter: str) -> Iterator[Row]:
    """Yield each row and its first line's number. Only a well-formed quoted field is unquoted."""
    cells: list[str] = []
    line_number = 1
    for match in _compile_field_pattern(delimiter).finditer(text):
        quoted, literal, end = match.groups()
        cells.append(literal if quoted is None else quoted.replace('""', '"'))
        if end == "\n":
            yield line_number, cells
            line_number += 1 + sum(cell.count("\n") for cell in cells)
            cells = []


def _detect_delimiter(text: str, holds_pairs: bool) -> str:
    """Return the delimiter; a file with one column counts as tab-separated."""
    sample = text[: text.find("\n", _SAMPLE_CHARACTERS) + 1 or None]
    scores = {delimiter: _score_delimiter(sample, delimiter) for delimiter in _DELIMITERS}
    delimiter = max(scores, key=scores.__getitem__)
    score = scores[delimiter]
    is_accepted = score.is_separator or (holds_pairs and score.regular_row_ratio >= 0.5)
    return delimiter if is_accepted else "\t"


def _score_delimiter(sample: str, delimiter: str) -> _DelimiterScore:
    rows = [cells for _, cells in _parse_rows(sample, delimiter) if any(map(str.strip, cells))]
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    regular_row_ratio = max(widths.values(), default=0) / max(len(rows), 1)
    spaced_row_count = sum(any(cell.startswith(" ") for cell in cells[1:]) for cells in rows)
    is_unspaced = delimiter == "\t" or 2 * spaced_row_count < len(rows)
    splits_header = bool(widths) and len(rows[0]) > 1 and all(map(is_column_label, rows[0]))
    is_separator = splits_header or (
        regular_row_ratio >= 0.5 and (is_unspaced or _splits_languages(rows))
    )
    return _DelimiterScore(is_separator, regular_row_ratio)


def _splits_languages(rows: list[list[str]]) -> bool:
    """Whether the first and the last field of `rows` are English and a translation of it."""
    columns = [[cells[index] for cells in rows if len(cells) > 1] for index in (0, -1)]
    is_all_english = all(is_english(column, min_stopword_ratio=0.03) for column in columns)
    return not is_all_english and is_parallel_text(columns)


def _detect_quoting(text: str, rows: list[Row], literal_rows: list[Row]) -> bool:
    """Whether a CSV writer added the quotes in tab-separated `text`, which parses to `rows`."""
    fields = _compile_field_pattern("\t").finditer(text)
    has_stray_quote = any('"' in (match["literal"] or "") for match in fields)
    swallows_row = any("\t" in cell and "\n" in cell for _, cells in rows for cell in cells)
    if has_stray_quote or swallows_row:
        return False
    if [len(cells) for _, cells in rows] != [len(cells) for _, cells in literal_rows]:
        return True
    text_cells = [
        cell for _, cells in literal_rows for cell in cells if re.search(r"[^\W\d]", cell)
    ]
    quoted_cells = [cell for cell in text_cells if cell.startswith('"')]
    has_quoted_empty_cell = any('""' in cells for _, cells in literal_rows)
    has_doubled_quote = any('""' in cell[1:-1] for cell in quoted_cells)
    if len(quoted_cells) == len(text_cells) or has_quoted_empty_cell or has_doubled_quote:
        return True
    # Excel quotes exactly the cells that contain its locale's list separator.
    return any(
        quoted_cells == [cell for cell in text_cells if separator in cell] for separator in ",;"
    )
