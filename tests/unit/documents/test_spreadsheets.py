import csv
import io

import openpyxl
import pytest
from sample_pairs import SENTENCES
from table_writers import format_delimited, write_text, write_workbook

from lowres import LowresError
from lowres.documents.dispatch import translate_document
from lowres.languages import ENGLISH, Direction, find_language

DIRECTION = Direction(ENGLISH, find_language("as"))
SEGMENTS = [SENTENCES[0], "", *SENTENCES[1:]]
TRANSLATIONS = [f"অ {segment}" if segment else "" for segment in SEGMENTS]


def translate_lines(lines):
    return [f"অ {line}" for line in lines]


def translate_file(path, translate=translate_lines, header_rows=None):
    destination = path.with_name("output")
    translate_document(path, destination, DIRECTION, translate, header_rows)
    return destination.read_bytes()


def test_workbook_gains_an_aligned_column_and_retains_the_rest(tmp_path):
    rows = [("Test set",), ("No.", "English"), *enumerate(SEGMENTS, 1)]
    sheets = {"Data": rows, "Notes": [("Send it to the office.",)]}
    path = write_workbook(tmp_path / "a.xlsx", sheets)
    book = openpyxl.load_workbook(path)
    book["Data"]["C3"] = "=LEN(B3)"
    book["Data"]["B2"].font = openpyxl.styles.Font(bold=True)
    book["Data"]["D3"].font = openpyxl.styles.Font(italic=True)
    book["Data"]["F3"].font = openpyxl.styles.Font(italic=True)
    book.save(path)

    output = openpyxl.load_workbook(io.BytesIO(translate_file(path)))
    sheet = output["Data"]
    assert [cell.value or "" for cell in sheet["D"]] == ["", "Assamese", *TRANSLATIONS]
    assert [cell.value or "" for cell in sheet["B"]] == ["", "English", *SEGMENTS]
    assert sheet["C3"].value == "=LEN(B3)"
    assert sheet["D2"].font.b
    assert list(output["Notes"].values) == [("Send it to the office.",)]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+2", "@SUM(A1)"])
def test_translation_is_never_a_formula(tmp_path, text):
    path = write_workbook(tmp_path / "a.xlsx", {"Data": [(SENTENCES[2],)]})
    cell = openpyxl.load_workbook(io.BytesIO(translate_file(path, lambda _: [text])))["Data"]["B1"]
    assert (cell.value, cell.data_type) == (text, "s")
    path = write_text(tmp_path / "a.csv", f"{SENTENCES[2]}\n")
    assert translate_file(path, lambda _: [text]).decode() == f"{SENTENCES[2]},'{text}\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("delimiter", "line_end"), [(",", "\r\n"), (";", "\n"), ("\t", "\n")])
def test_csv_retains_its_dialect_and_cells(tmp_path, encoding, delimiter, line_end):
    rows = [("id", "English", "Remarks"), *((n, text, "") for n, text in enumerate(SEGMENTS))]
    rows[1] = (*rows[1][:2], "two\nlines ")
    dialect = {"delimiter": delimiter, "lineterminator": line_end}
    (tmp_path / "a.csv").write_bytes(format_delimited(rows, **dialect).encode(encoding))
    expected = [(*row, cell) for row, cell in zip(rows, ["Assamese", *TRANSLATIONS], strict=True)]
    assert translate_file(tmp_path / "a.csv") == format_delimited(expected, **dialect).encode(
        encoding
    )


def test_unquoted_single_column_becomes_valid_csv(tmp_path):
    path = write_text(tmp_path / "a.csv", "\n".join(SEGMENTS))
    rows = csv.reader(io.StringIO(translate_file(path).decode()))
    assert list(map(tuple, rows)) == list(zip(SEGMENTS, TRANSLATIONS, strict=True))


def test_unquoted_tsv_stays_unquoted(tmp_path):
    path = write_text(tmp_path / "a.tsv", "\n".join(SEGMENTS))
    expected = list(map("\t".join, zip(SEGMENTS, TRANSLATIONS, strict=True)))
    assert translate_file(path).decode().splitlines() == expected


def test_ansi_csv_becomes_utf8_and_retains_its_separator_line(tmp_path):
    (tmp_path / "a.csv").write_bytes("sep=;\nid;text\n1;It is a café.\n".encode("cp1252"))
    expected = "\ufeffsep=;\nid;text;Assamese\n1;It is a café.;অ It is a café.\n"
    assert translate_file(tmp_path / "a.csv").decode() == expected


def test_header_rows_settles_an_ambiguous_first_row(tmp_path):
    path = write_text(tmp_path / "a.tsv", "\n".join(["Vakya", *SENTENCES]))
    with pytest.raises(LowresError, match="--header-rows"):
        translate_file(path)
    assert translate_file(path, header_rows=1).startswith(b"Vakya\tAssamese\n")


def test_spreadsheet_without_text_is_refused(tmp_path):
    with pytest.raises(LowresError, match="no text to translate"):
        translate_file(write_text(tmp_path / "a.csv", "English\n"))
