"""The grid of text cells that every table format is read into."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from lowres.readers.input_files import InputFile
from lowres.readers.limits import (
    MAX_CELLS,
    MAX_COLUMNS,
    MAX_LINE_CHARACTERS,
    MAX_ROWS,
    MAX_TABLE_CHARACTERS,
    check_limit,
    make_limit_error,
)

# The number that a spreadsheet or an editor shows for a row, and the row's cells.
Row = tuple[int, list[str]]


@dataclass
class Sheet:
    """Rows as stored, blank ones included; they may differ in length."""

    name: str
    rows: list[Row]
    title: str = ""
    # Column names of a format that stores them apart from its records (JSON, Parquet, TMX).
    keys: list[str] | None = None
    has_language_keys: bool = False
    # Of delimited text: the field separator, and whether a CSV writer quoted the fields.
    delimiter: str | None = None
    uses_quoting: bool = False
    is_hidden: bool = False
    bold_row_numbers: set[int] = field(default_factory=set)


def collect_rows(name: str, rows: Iterable[Row]) -> list[Row]:
    """Return `rows` as a list; raise LowresError as soon as the sheet `name` exceeds a limit."""
    collected_rows: list[Row] = []
    column_count = 0
    character_count = 0
    for row in rows:
        row_number, cells = row
        collected_rows.append(row)
        row_length = sum(map(len, cells))
        character_count += row_length
        if len(cells) > column_count or row_length > MAX_LINE_CHARACTERS:
            column_count = max(column_count, len(cells))
            location = f"{name}, row {row_number}"
            check_limit(location, column_count, MAX_COLUMNS, "columns")
            check_limit(location, max(map(len, cells)), MAX_LINE_CHARACTERS, "characters in a cell")
        if len(collected_rows) > MAX_ROWS:
            raise make_limit_error(name, MAX_ROWS, "rows")
        if len(collected_rows) * column_count > MAX_CELLS:
            raise make_limit_error(name, MAX_CELLS, "cells")
        if character_count > MAX_TABLE_CHARACTERS:
            raise make_limit_error(name, MAX_TABLE_CHARACTERS, "characters")
    return collected_rows


def drop_trailing_blank_rows(rows: Iterable[Row]) -> Iterator[Row]:
    """Yield consecutively numbered `rows` up to the last one that has cells."""
    next_row_number = 1
    for row_number, cells in rows:
        if cells:
            yield from ((number, []) for number in range(next_row_number, row_number))
            yield row_number, cells
            next_row_number = row_number + 1


def read_table_text(entry: InputFile, max_lines: int, max_line_characters: int) -> str:
    """Return the text of `entry`, with LF ends, within `max_lines` and `max_line_characters`."""
    name = str(entry)
    lines = []
    character_count = 0
    for line in entry.read_lines(max_line_characters):
        lines.append(line)
        character_count += len(line)
        if character_count > MAX_TABLE_CHARACTERS:
            raise make_limit_error(name, MAX_TABLE_CHARACTERS, "characters")
        if len(lines) > max_lines:
            raise make_limit_error(name, max_lines, "lines")
    return "\n".join([*lines, ""])
