"""Appending a column to the worksheets of an .xlsx file.

The worksheet XML is edited in place: saving through openpyxl would drop the cached values of
formulas and every part that it does not model, such as shapes.
"""

import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import openpyxl
from lxml import etree
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.utils.cell import coordinate_to_tuple, get_column_letter, range_boundaries
from openpyxl.xml.constants import SHEET_MAIN_NS

from lowres.readers.limits import MAX_COLUMNS

_NAMESPACE = f"{{{SHEET_MAIN_NS}}}"


class NewColumn(NamedTuple):
    """Text by row number. Each cell takes the style of the one at `style_column_number`."""

    cells: Mapping[int, str]
    style_column_number: int


def append_columns(source: Path, destination: Path, columns: Mapping[str, NewColumn]) -> None:
    """Copy the workbook `source` to `destination`, adding `columns` to the sheets so titled."""
    with source.open("rb") as stream:
        book = openpyxl.load_workbook(stream, read_only=True)
        columns_by_member = {book[title]._worksheet_path: columns[title] for title in columns}
    with (
        zipfile.ZipFile(source) as archive,
        zipfile.ZipFile(destination, "w", zipfile.ZIP_DEFLATED) as output,
    ):
        for name in archive.namelist():
            content = archive.read(name)
            if name in columns_by_member:
                worksheet = etree.fromstring(content, etree.XMLParser(resolve_entities=False))
                _append_column(worksheet, columns_by_member[name])
                content = etree.tostring(worksheet, encoding="UTF-8", xml_declaration=True)
            output.writestr(name, content)


def _append_column(worksheet: etree._Element, column: NewColumn) -> None:
    rows = dict(_number_children(worksheet.find(f"{_NAMESPACE}sheetData"), "row"))
    column_number = _find_last_used_column(worksheet, rows) + 1
    for row_number, text in column.cells.items():
        row = rows[row_number]
        cells = dict(_number_children(row, "c"))
        # An inline string is never evaluated as a formula.
        reference = f"{get_column_letter(column_number)}{row_number}"
        cell = etree.Element(f"{_NAMESPACE}c", r=reference, t="inlineStr")
        if (style_cell := cells.get(column.style_column_number)) is not None:
            cell.set("s", style_cell.get("s", "0"))
        inline_string = etree.SubElement(cell, f"{_NAMESPACE}is")
        etree.SubElement(inline_string, f"{_NAMESPACE}t").text = ILLEGAL_CHARACTERS_RE.sub("", text)
        if column_number in cells:  # Formatted, but empty.
            row.remove(cells[column_number])
        row.insert(sum(number < column_number for number in cells), cell)
        row.attrib.pop("spans", None)
    if (dimension := worksheet.find(f"{_NAMESPACE}dimension")) is not None:
        dimension.set("ref", f"A1:{get_column_letter(column_number)}{max(rows)}")


def _number_children(parent: etree._Element, tag: str) -> Iterator[tuple[int, etree._Element]]:
    """Yield each row or cell with its number. One without a reference follows the previous one."""
    number = 0
    for child in parent.iterchildren(f"{_NAMESPACE}{tag}"):
        if reference := child.get("r"):
            number = int(reference) if tag == "row" else coordinate_to_tuple(reference)[1]
        else:
            number += 1
        yield number, child


def _find_last_used_column(worksheet: etree._Element, rows: Mapping[int, etree._Element]) -> int:
    """Return the number of the last column with a value, a formula or part of a merged range."""
    numbers = {
        number for row in rows.values() for number, cell in _number_children(row, "c") if len(cell)
    }
    merged_ranges = worksheet.iterfind(f"{_NAMESPACE}mergeCells/{_NAMESPACE}mergeCell")
    numbers.update(range_boundaries(merged.get("ref"))[2] for merged in merged_ranges)
    # Anything past the limit is blank, such as a title that is merged across the whole sheet.
    return max(number for number in numbers if number and number <= MAX_COLUMNS)
