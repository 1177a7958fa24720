import datetime
import gzip
import json

import openpyxl
import pytest
import xlwt
from hypothesis import given
from hypothesis import strategies as st
from sample_pairs import ENGLISH_LINES, KHASI_LINES, PAIRS
from support import read_pair_tuples, write_text_lines
from table_writers import format_delimited, write_grid, write_text, write_workbook, write_zip

from lowres import LowresError
from lowres.languages import find_language
from lowres.readers import read_segments
from lowres.readers.column_detection import read_tables
from lowres.readers.input_files import InputFile

SWAPPED = [pair[::-1] for pair in PAIRS]
LAYOUTS = {
    "no header": PAIRS,
    "header": [("English ", "Khasi"), *PAIRS],
    "swapped columns": SWAPPED,
    "a header that is wrong": [("English", "Khasi"), *SWAPPED],
    "plain header": [("Source Text", "TARGET"), *SWAPPED],
    "title and blank rows": [
        ("Training data, 2026", ""),
        ("", ""),
        ("en", "kha"),
        *PAIRS[:3],
        ("", ""),
        *PAIRS[3:],
    ],
    "title, no header": [("Collected in the field",), *PAIRS],
    "numbered": [("No.", "English", "Khasi"), *((str(n), *pair) for n, pair in enumerate(PAIRS))],
    "ids and a category": [(f"s{n}", "news", *pair) for n, pair in enumerate(PAIRS)],
    "pandas index": [("", "source", "target"), *((n, *pair) for n, pair in enumerate(PAIRS))],
    "pandas default names": [("", 0, 1), *((n, *pair) for n, pair in enumerate(PAIRS))],
    "unknown names over serial numbers": [
        ("Sl. No.", "Phareng", "Ktien"),
        *((n, *pair) for n, pair in enumerate(PAIRS, 1)),
    ],
    "two header rows": [("Source", "Target"), ("English", "Khasi"), *PAIRS],
    "repeated header": [("English", "Khasi"), *PAIRS[:3], ("English", "Khasi"), *PAIRS[3:]],
    "escaped line break": [
        (PAIRS[0][0].replace(" to ", " to_x000D__x000A_"), PAIRS[0][1]),
        *PAIRS[1:],
    ],
    "error cells": [*PAIRS[:2], ("#N/A", "#NAME?"), *PAIRS[2:]],
    "stray cell": [(*PAIRS[0], "", "500 from History"), *PAIRS[1:]],
    "line break in a cell": [(PAIRS[0][0].replace(" to ", " to\n"), PAIRS[0][1]), *PAIRS[1:]],
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_delimited_layouts_give_the_same_pairs(tmp_path, layout, delimiter):
    text = format_delimited(LAYOUTS[layout], delimiter=delimiter)
    assert read_pair_tuples(write_text(tmp_path / "data.csv", text)) == PAIRS


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("suffix", [".XLSX", ".xls", ".ods"])
def test_workbook_layouts_give_the_same_pairs(tmp_path, layout, suffix):
    assert read_pair_tuples(write_grid(tmp_path / f"data{suffix}", LAYOUTS[layout])) == PAIRS


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends(tmp_path, encoding, end):
    write_text_lines(tmp_path / "train.en", ENGLISH_LINES)
    write_text_lines(tmp_path / "train.kha", KHASI_LINES, encoding, end)
    assert read_pair_tuples(tmp_path) == PAIRS


def test_invalid_utf8_byte_is_reported_with_its_line(tmp_path):
    (tmp_path / "x.txt").write_bytes("ïew\nok\n".encode() + b"bad \xff\n")
    with pytest.raises(LowresError, match="line 3.*UTF-8"):
        read_segments(tmp_path / "x.txt")


@pytest.mark.parametrize("mark", ["\r", "\u2028", "\x85", "\f", "\ufeff", "\x1e"])
def test_only_a_line_feed_ends_a_line(tmp_path, mark):
    write_text_lines(
        tmp_path / "train.en", [ENGLISH_LINES[0].replace(" ", f" {mark}", 1), *ENGLISH_LINES[1:]]
    )
    write_text_lines(tmp_path / "train.kha", KHASI_LINES)
    assert read_pair_tuples(tmp_path) == PAIRS


@pytest.mark.parametrize(
    "first",
    [('"All of it is a quotation."', '"Baroh."'), ('"It never closes', "Kam kut"), PAIRS[1]],
)
def test_quotes_in_unquoted_tsv_stay(tmp_path, first):
    pairs = [first, PAIRS[0], ('and it closes here"', "hangne"), *PAIRS[2:]]
    for rows in (pairs, [first, PAIRS[0], *PAIRS[2:]]):
        assert read_pair_tuples(write_text_lines(tmp_path / "a.tsv", map("\t".join, rows))) == rows


@given(
    st.lists(st.text("ab ,;\"\n'|", min_size=1, max_size=12), min_size=2, max_size=2),
    st.sampled_from(",;"),
)
def test_any_cell_survives_csv(tmp_path_factory, cells, delimiter):
    pair = tuple(f"x{cell}y" for cell in cells)
    path = tmp_path_factory.getbasetemp() / "cells.csv"
    write_text_lines(
        path, [format_delimited([("en", "kha"), *PAIRS, pair], delimiter=delimiter)], end=""
    )
    assert read_pair_tuples(path) == [*PAIRS, tuple(" ".join(cell.split()) for cell in pair)]


def test_json_lines_gzip_and_zip(tmp_path):
    lines = [json.dumps({"id": 1, "translation": {"kha": k, "en": e}}) for e, k in PAIRS]
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress("\n\n".join(lines).encode()))
    assert read_pair_tuples(tmp_path / "a.jsonl.gz") == PAIRS
    assert (
        read_pair_tuples(
            write_zip(tmp_path / "b.zip", {"x/a.jsonl": lines, "__MACOSX/x/._a.jsonl": ["?"]})
        )
        == PAIRS
    )


def test_numbers_and_dates_read_as_shown(tmp_path):
    path = write_grid(tmp_path / "a.xlsx", [*PAIRS, (7, 1.1), (datetime.date(2025, 7, 31), 12.0)])
    book = openpyxl.load_workbook(path)
    book["Sheet1"]["A8"].number_format = "000"
    book["Sheet1"]["B8"].number_format = "0.00"
    book.save(path)
    assert read_pair_tuples(path)[-2:] == [("007", "1.10"), ("2025-07-31", "12")]


def test_sheets_are_joined_and_foreign_languages_skipped(tmp_path):
    mizo = [("English", "Mizo"), ("The sun is up.", "Ni a chhuak.")]
    path = write_workbook(
        tmp_path / "a.xlsx",
        {"One": PAIRS[:3], "Two": SWAPPED[3:], "Three": mizo, "Notes": [("See me",)]},
    )
    assert read_pair_tuples(path) == PAIRS


def test_ambiguous_columns_name_the_setting(tmp_path):
    path = write_text_lines(tmp_path / "a.tsv", ["um\twater", "ding\tfire", "maw\tstone"])
    with pytest.raises(LowresError, match=r"data\.columns"):
        read_pair_tuples(path)
    assert read_pair_tuples(path, columns=(2, 1))[0] == ("water", "um")


@pytest.mark.parametrize("columns", [None, (1, 2)])
def test_sentence_split_at_unquoted_comma_is_refused(tmp_path, columns):
    path = write_text_lines(
        tmp_path / "a.csv", ["en,kha", *map(",".join, PAIRS[2:]), ",".join(PAIRS[0])]
    )
    with pytest.raises(LowresError, match="line 7: 4 fields"):
        read_pair_tuples(path, columns=columns)


@pytest.mark.parametrize(
    "name", ["a.xlsx", "a.zip", "a.tsv.gz", "a.jsonl", "a.xls", "a.ods", "a.tmx", "a.parquet"]
)
def test_corrupted_file_is_named(tmp_path, name):
    with pytest.raises(LowresError, match=name):
        read_pair_tuples(write_text_lines(tmp_path / name, ["not what it says"]))


def test_xls_numbers_and_dates_read_as_shown(tmp_path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Sheet1")
    values = [("English", ""), (7, "000"), (0.05, "0%"), (datetime.date(2025, 7, 31), "DD-MM-YY")]
    for index, (value, number_format) in enumerate(values):
        sheet.write(index, 0, value, xlwt.easyxf(num_format_str=number_format or "General"))
    book.save(str(tmp_path / "a.xls"))
    assert read_segments(tmp_path / "a.xls", header_rows=1) == ["007", "5%", "2025-07-31"]


@pytest.mark.parametrize("suffix", [".xlsx", ".xls", ".ods"])
def test_hidden_and_notes_sheets_are_skipped_and_named(tmp_path, suffix):
    sheets = {
        "Sheet0": [("Author", "The team at the university"), ("Version", "The second of the year")],
        "Sheet1": [("English", "Khasi"), *PAIRS],
        "Draft": [("English", "Khasi"), PAIRS[0]],
    }
    path = write_workbook(tmp_path / f"a{suffix}", sheets, hidden_titles=["Draft"])
    tables, notes = read_tables(InputFile(path, (path.name,)), find_language("kha"))
    assert [table.title for table in tables] == ["Sheet1"]
    assert notes == [
        f"Not used: {path}, sheet 'Draft' (hidden sheet).",
        f"Not used: {path}, sheet 'Sheet0' (notes).",
    ]


def test_header_in_another_script_is_detected(tmp_path):
    pairs = [("The goat is in the field.", "ছাগলীটো পথাৰত আছে।"), ("The rain", "বৰষুণ")] * 2
    for header in [("Foo", "Bar"), ("ইংৰাজী", "অসমীয়া")]:
        path = write_grid(tmp_path / "a.csv", [header, *pairs])
        assert read_pair_tuples(path, lang="as") == pairs


def test_ambiguous_first_pair_names_the_setting(tmp_path):
    path = write_grid(tmp_path / "a.csv", [("Good morning", "Khublei"), *PAIRS[:4]])
    with pytest.raises(LowresError, match=r"row 1 .*Good morning.*data\.header_rows"):
        read_pair_tuples(path)


@pytest.mark.parametrize(
    "name", ["README.txt", "dataset_info.json", "train.en.md5", "train.kha.bak", "train.en~"]
)
def test_sidecar_files_are_not_data(tmp_path, name):
    write_text_lines(tmp_path / "train.en", ENGLISH_LINES)
    write_text_lines(tmp_path / "train.kha", KHASI_LINES)
    write_text(tmp_path / name, '{"description": "The pairs of the task", "citation": "Ka kot"}')
    assert read_pair_tuples(tmp_path) == PAIRS
