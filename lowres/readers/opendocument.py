"""OpenDocument spreadsheets (.ods), streamed through lxml.

The format run-length encodes rows and cells, so a 1 KB file can describe gigabytes. Spreadsheet
libraries expand the runs before a limit can be checked; this reader expands them lazily.
"""

import zipfile
from collections.abc import Iterator
from typing import TYPE_CHECKING

from lowres.readers.input_files import InputFile
from lowres.readers.limits import MAX_COLUMNS, check_limit
from lowres.readers.sheet import Row, Sheet, collect_rows, drop_trailing_blank_rows
from lowres.readers.workbooks import (
    create_worksheet,
    read_zipped_workbook,
    report_unreadable_workbook,
)

if TYPE_CHECKING:
    from lxml.etree import _Element

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
_STYLE = "{urn:oasis:names:tc:opendocument:xmlns:style:1.0}"
_WHITESPACE_TAGS = (f"{_TEXT}s", f"{_TEXT}tab", f"{_TEXT}line-break")
_EVENT_TAGS = (f"{_STYLE}table-properties", f"{_TABLE}table", f"{_TABLE}table-row")


def read_ods(entry: InputFile) -> list[Sheet]:
    """Return the worksheets of `entry`, with cells as displayed; a hidden one has no rows."""
    from lxml import etree

    sheets = []
    hidden_style_names = set()
    with (
        report_unreadable_workbook(entry),
        zipfile.ZipFile(read_zipped_workbook(entry)) as archive,
        archive.open("content.xml") as content,
    ):
        events = etree.iterparse(content, ("start", "end"), tag=_EVENT_TAGS, resolve_entities=False)
        for event, element in events:
            if element.get(f"{_TABLE}display") == "false":
                hidden_style_names.add(element.getparent().get(f"{_STYLE}name"))
            if event == "start" and element.tag == f"{_TABLE}table":
                is_hidden = element.get(f"{_TABLE}style-name") in hidden_style_names
                sheet = create_worksheet(entry, element.get(f"{_TABLE}name", ""), is_hidden)
                if not is_hidden:
                    rows = drop_trailing_blank_rows(_read_rows(events, sheet.name))
                    sheet.rows = collect_rows(sheet.name, rows)
                sheets.append(sheet)
    return sheets


def _read_rows(events: Iterator[tuple[str, "_Element"]], name: str) -> Iterator[Row]:
    """Consume the parser's `events` to the end of the current table, yielding non-blank rows."""
    row_number = 1
    for event, element in events:
        if event == "end" and element.tag == f"{_TABLE}table":
            return
        if event == "end" and element.tag == f"{_TABLE}table-row":
            cells = _read_cells(element, f"{name}, row {row_number}")
            repeat_count = int(element.get(f"{_TABLE}number-rows-repeated", 1))
            if cells:
                yield from ((row_number + offset, cells) for offset in range(repeat_count))
            row_number += repeat_count
            element.clear()


def _read_cells(row: "_Element", location: str) -> list[str]:
    cells: list[str] = []
    column_count = 0
    for cell in row.iterchildren(f"{_TABLE}table-cell", f"{_TABLE}covered-table-cell"):
        repeat_count = int(cell.get(f"{_TABLE}number-columns-repeated", 1))
        column_count += repeat_count
        if text := _read_cell_text(cell):
            check_limit(location, column_count, MAX_COLUMNS, "columns")
            cells += [""] * (column_count - repeat_count - len(cells)) + [text] * repeat_count
    return cells


def _read_cell_text(cell: "_Element") -> str:
    """Join the cell's paragraphs. Those of a comment are not its direct children."""
    for whitespace in cell.iter(*_WHITESPACE_TAGS):
        whitespace.text = " "
    paragraphs = cell.iterchildren(f"{_TEXT}p")
    return " ".join("".join(paragraph.itertext()) for paragraph in paragraphs).strip()
