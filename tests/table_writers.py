"""Writers of each table format, for the readers' tests."""

import csv
import io
import json
import zipfile
from xml.sax.saxutils import escape

import openpyxl


def format_delimited(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def write_text(path, text):
    path.write_bytes(text.encode())
    return path


def write_zip(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, lines in members.items():
            archive.writestr(name, "".join(f"{line}\n" for line in lines))
    return path


def _write_xlsx(path, sheets, hidden_titles):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title in hidden_titles else "visible"
        for row in rows:
            sheet.append(row)
    book.save(path)


def _write_xls(path, sheets, hidden_titles):
    import xlwt

    book = xlwt.Workbook()
    for title, rows in sheets.items():
        sheet = book.add_sheet(title)
        sheet.visibility = int(title in hidden_titles)
        for row_index, row in enumerate(rows):
            for column_index, cell in enumerate(row):
                sheet.write(row_index, column_index, cell)
    book.save(str(path))


def _write_ods(path, sheets, hidden_titles):
    from odf import opendocument, style, table, text

    book = opendocument.OpenDocumentSpreadsheet()
    hidden_style = style.Style(name="hidden", family="table")
    hidden_style.addElement(style.TableProperties(display="false"))
    book.automaticstyles.addElement(hidden_style)
    for title, rows in sheets.items():
        attributes = {"stylename": hidden_style} if title in hidden_titles else {}
        sheet = table.Table(name=title, **attributes)
        for row in rows:
            row_element = table.TableRow()
            for cell in row:
                cell_element = table.TableCell(valuetype="string")
                cell_element.addElement(text.P(text=str(cell)))
                row_element.addElement(cell_element)
            sheet.addElement(row_element)
        book.spreadsheet.addElement(sheet)
    book.save(str(path))


def write_workbook(path, sheets, hidden_titles=()):
    writers = {".xlsx": _write_xlsx, ".xls": _write_xls, ".ods": _write_ods}
    writers[path.suffix.lower()](path, sheets, hidden_titles)
    return path


def write_grid(path, rows):
    """Write `rows` as a workbook or as delimited text, according to the suffix of `path`."""
    if delimiter := {".csv": ",", ".tsv": "\t"}.get(path.suffix):
        return write_text(path, format_delimited(rows, delimiter=delimiter))
    return write_workbook(path, {"Sheet1": rows})


def write_records(path, records):
    """Write dictionaries as JSON, JSON Lines, Parquet or TMX, according to the suffix of `path`."""
    if path.suffix == ".parquet":
        import pyarrow
        from pyarrow import parquet

        parquet.write_table(pyarrow.Table.from_pylist(records), path)
        return path
    if path.suffix == ".tmx":
        variant = '<tuv xml:lang="{}"><seg>{}</seg></tuv>'
        units = (
            "".join(variant.format(code, escape(text)) for code, text in record.items())
            for record in records
        )
        body = "".join(f"<tu>{unit}</tu>" for unit in units)
        return write_text(path, f'<tmx version="1.4"><body>{body}</body></tmx>')
    if path.suffix == ".jsonl":
        return write_text(path, "\n".join(map(json.dumps, records)))
    return write_text(path, json.dumps({"data": records}))
