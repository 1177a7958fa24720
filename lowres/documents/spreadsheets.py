"""Translating a column of a spreadsheet into a new column beside the existing ones."""

import csv
import io
from pathlib import Path

from lowres.documents.inline import TranslateLines
from lowres.languages import Direction
from lowres.readers.delimited import SEPARATOR_DECLARATION
from lowres.readers.input_files import InputFile, detect_encoding
from lowres.readers.segments import SegmentColumn, read_segment_columns
from lowres.readers.table import Table
from lowres.text.normalization import collapse_whitespace
from lowres.utils.errors import LowresError
from lowres.utils.files import escape_formula

SPREADSHEET_SUFFIXES = (".xlsx", ".csv", ".tsv")


def translate_spreadsheet(
    source: Path,
    destination: Path,
    direction: Direction,
    translate: TranslateLines,
    header_rows: int | None = None,
) -> None:
    """Write a copy of `source` to `destination`, with a column of translations in each table.

    `translate` maps lines to their translations. `header_rows` is the number of rows above the
    first segment, or None to detect it.
    """
    entry = InputFile(source, (source.name,))
    columns = read_segment_columns(entry, direction.source, header_rows)
    if not columns:
        raise LowresError(f"{source.name} has no text to translate.")
    new_cells = [_translate_column(column, direction, translate) for column in columns]
    if entry.suffix == ".xlsx":
        from lowres.documents.xlsx import NewColumn, append_columns

        new_columns = {
            column.table.title: NewColumn(cells, style_column_number=column.column_index + 1)
            for column, cells in zip(columns, new_cells, strict=True)
        }
        append_columns(source, destination, new_columns)
    else:
        destination.write_bytes(_append_delimited_column(source, columns[0].table, new_cells[0]))


def _translate_column(
    column: SegmentColumn, direction: Direction, translate: TranslateLines
) -> dict[int, str]:
    """Return the new column's header and translations, by row number."""
    table = column.table
    row_numbers = [number for number, _ in table.rows]
    segments = {
        number: segment
        for number, segment in zip(row_numbers, column.segments, strict=False)
        if segment
    }
    translations = map(collapse_whitespace, translate(list(segments.values())))
    cells = dict(zip(segments, translations, strict=True))
    if table.preamble.header_index is not None:
        header_row_number, _ = table.all_rows[table.preamble.header_index]
        cells[header_row_number] = direction.target.name
    return cells


def _append_delimited_column(source: Path, table: Table, new_cells: dict[int, str]) -> bytes:
    """Return `table` with `new_cells` appended, in the dialect and encoding of `source`."""
    content = source.read_bytes()
    encoding = detect_encoding(content)
    source_text = content.decode(encoding, errors="replace")
    line_end = "\r\n" if source_text.partition("\n")[0].endswith("\r") else "\n"
    # A file with one column has no delimiter yet.
    needs_comma = table.width == 1 and source.suffix.lower() == ".csv"
    delimiter = "," if needs_comma else table.sheet.delimiter or ","

    output = io.StringIO()
    writer = csv.writer(output, delimiter=delimiter, lineterminator=line_end)
    rows = table.sheet.rows
    if SEPARATOR_DECLARATION.match(source_text):
        output.write(f"sep={delimiter}{line_end}")
        rows = rows[1:]
    for row_number, cells in rows:
        padding = [""] * (table.width - len(cells))
        fields = [*cells, *padding, escape_formula(new_cells.get(row_number, ""))]
        if needs_comma or table.sheet.uses_quoting:
            writer.writerow(fields)
        else:
            output.write(delimiter.join(fields) + line_end)
    # cp1252 lacks most target scripts, and Excel recognizes UTF-8 only by its byte-order mark.
    return output.getvalue().encode("utf-8-sig" if encoding == "cp1252" else encoding)
