"""Excel workbooks: .xlsx through openpyxl and .xls through xlrd."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from lowres.readers.input_files import InputFile
from lowres.readers.limits import (
    MAX_ARCHIVE_MEMBERS,
    MAX_CELLS,
    MAX_COLUMNS,
    MAX_ROWS,
    MAX_WORKBOOK_BYTES,
    check_limit,
    check_unpacked_size,
)
from lowres.readers.sheet import Row, Sheet, collect_rows, drop_trailing_blank_rows
from lowres.utils.errors import LowresError

if TYPE_CHECKING:
    import xlrd
    from openpyxl.cell.read_only import ReadOnlyCell
    from openpyxl.worksheet._read_only import ReadOnlyWorksheet

# Fonts are evidence of a header, so only the first rows' are read.
_FONT_ROW_COUNT = 50
_NUMBER_FORMAT = re.compile(r"(?P<grouping>#,##)?(?P<digits>0+)(?:\.(?P<decimals>0+))?(?P<unit>%?)")


@contextmanager
def report_unreadable_workbook(entry: InputFile) -> Iterator[None]:
    """Convert a parser's failure on `entry`, which can be of any type, to LowresError."""
    try:
        yield
    except LowresError:
        raise
    except Exception as error:
        raise LowresError(
            f"{entry} is not a readable workbook ({error!r}). Save it again as .xlsx, with no "
            "password."
        ) from None


def read_zipped_workbook(entry: InputFile) -> io.BytesIO:
    """Return the content of the .xlsx or .ods file `entry`, once its zip is within the limits."""
    content = entry.read_bytes(MAX_WORKBOOK_BYTES)
    members = zipfile.ZipFile(io.BytesIO(content)).infolist()
    check_limit(str(entry), len(members), MAX_ARCHIVE_MEMBERS, "archive members")
    unpacked_bytes = sum(member.file_size for member in members)
    check_unpacked_size(str(entry), unpacked_bytes, len(content), MAX_WORKBOOK_BYTES)
    return io.BytesIO(content)


def create_worksheet(entry: InputFile, title: str, is_hidden: bool) -> Sheet:
    """Return a sheet of the workbook `entry`, named for `title`, with no rows yet."""
    return Sheet(f"{entry}, sheet {title!r}", [], title, is_hidden=is_hidden)


def read_xlsx(entry: InputFile) -> list[Sheet]:
    """Return the worksheets of `entry`; a hidden one has no rows."""
    import openpyxl

    sheets = []
    # openpyxl warns about styles and extensions, which are not read.
    with report_unreadable_workbook(entry), warnings.catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(read_zipped_workbook(entry), read_only=True, data_only=True)
        for worksheet in book.worksheets:
            sheet = create_worksheet(entry, worksheet.title, worksheet.sheet_state != "visible")
            if not sheet.is_hidden:
                rows = drop_trailing_blank_rows(_read_xlsx_rows(worksheet, sheet))
                sheet.rows = collect_rows(sheet.name, rows)
            sheets.append(sheet)
    return sheets


def _read_xlsx_rows(worksheet: "ReadOnlyWorksheet", sheet: Sheet) -> Iterator[Row]:
    """Yield the rows without trailing empty cells, and record the bold ones in `sheet`."""
    worksheet.reset_dimensions()  # Some writers declare a wrong range.
    padding_cell_count = 0
    for row_number, row in enumerate(worksheet.iter_rows(), 1):
        padding_cell_count += max(len(row) - MAX_COLUMNS, 0)
        check_limit(sheet.name, padding_cell_count, MAX_CELLS, "cells")
        check_limit(sheet.name, row_number, MAX_ROWS, "rows")
        cells = [_format_xlsx_cell(cell) for cell in row]
        if row_number <= _FONT_ROW_COUNT and all(cell.font.b for cell in row if cell.value):
            sheet.bold_row_numbers.add(row_number)
        yield row_number, _drop_trailing_empty_cells(cells)


def _format_xlsx_cell(cell: "ReadOnlyCell") -> str:
    if cell.value is None or isinstance(cell.value, str):
        return cell.value or ""
    return _format_value(cell.value, cell.number_format)


def read_xls(entry: InputFile) -> list[Sheet]:
    """Return the worksheets of the Excel 97-2003 file `entry`; a hidden one has no rows."""
    import xlrd

    sheets = []
    with report_unreadable_workbook(entry):
        book = xlrd.open_workbook(
            file_contents=entry.read_bytes(MAX_WORKBOOK_BYTES),
            formatting_info=True,
            ragged_rows=True,
            logfile=io.StringIO(),
        )
        for worksheet in book.sheets():
            sheet = create_worksheet(entry, worksheet.name, bool(worksheet.visibility))
            if not sheet.is_hidden:
                rows = drop_trailing_blank_rows(_read_xls_rows(worksheet, sheet))
                sheet.rows = collect_rows(sheet.name, rows)
            sheets.append(sheet)
    return sheets


def _read_xls_rows(worksheet: "xlrd.sheet.Sheet", sheet: Sheet) -> Iterator[Row]:
    """Yield the rows without trailing empty cells, and record the bold ones in `sheet`."""
    book = worksheet.book
    for row_number, row in enumerate(worksheet.get_rows(), 1):
        styles = (book.xf_list[cell.xf_index] for cell in row if cell.value)
        fonts = (book.font_list[style.font_index] for style in styles)
        if row_number <= _FONT_ROW_COUNT and all(font.weight >= 700 for font in fonts):
            sheet.bold_row_numbers.add(row_number)
        yield row_number, _drop_trailing_empty_cells([_format_xls_cell(cell, book) for cell in row])


def _format_xls_cell(cell: "xlrd.sheet.Cell", book: "xlrd.Book") -> str:
    import xlrd

    match cell.ctype:
        case xlrd.XL_CELL_TEXT:
            return str(cell.value)
        case xlrd.XL_CELL_BOOLEAN:
            return _format_value(bool(cell.value))
        case xlrd.XL_CELL_DATE:
            timestamp = xlrd.xldate_as_datetime(cell.value, book.datemode)
            return _format_value(timestamp.time() if cell.value < 1 else timestamp)
        case xlrd.XL_CELL_NUMBER:
            number_format = book.format_map[book.xf_list[cell.xf_index].format_key]
            return _format_value(cell.value, number_format.format_str)
    return ""


def _drop_trailing_empty_cells(cells: list[str]) -> list[str]:
    while cells and not cells[-1].strip():
        cells.pop()
    return cells


def _format_value(value: object, number_format: str | None = None) -> str:
    """Format a cell as the spreadsheet does, for the formats that change digits: 007, 1.10, 5%."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if not isinstance(value, int | float):
        return str(value)
    if not (match := _NUMBER_FORMAT.fullmatch(number_format or "")):
        return f"{value:.15g}"
    precision = len(match["decimals"] or "")
    width = len(match["digits"]) + (precision + 1 if precision else 0)
    grouping = "," if match["grouping"] else ""
    return f"{value:0{width}{grouping}.{precision}{match['unit'] or 'f'}}"
