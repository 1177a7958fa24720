import json

import pandas
import pytest
from sample_pairs import ENGLISH_LINES, KHASI_LINES, PAIRS
from support import read_pair_tuples
from table_writers import write_records, write_text

from lowres import LowresError
from lowres.languages import ENGLISH, find_language
from lowres.readers import read_segments
from lowres.readers.column_detection import read_tables
from lowres.readers.input_files import InputFile

KHASI = find_language("kha")
RECORDS = [{"en": english, "kha": khasi} for english, khasi in PAIRS]
DOCUMENTS = {
    "array": RECORDS,
    "wrapped": {"data": [{"translation": record} for record in RECORDS]},
    "wrapped twice": {"result": {"count": 7, "rows": RECORDS}},
    "metadata beside records": {
        "languages": ["en", "kha"],
        "people": [{"name": "A. Writer", "role": "The editor of the text"}],
        "examples": [{"source": english, "target": khasi} for english, khasi in PAIRS],
    },
    "columns": {"codes": ["en", "kha"], "en": ENGLISH_LINES, "kha": KHASI_LINES},
    "keyed by id": {f"sent-{index}": record for index, record in enumerate(RECORDS)},
    "arrays": [["English", "Khasi"], *PAIRS],
    "nested text": [{code: {"text": text} for code, text in row.items()} for row in RECORDS],
}


@pytest.mark.parametrize("shape", DOCUMENTS)
@pytest.mark.parametrize("indent", [None, 2])
def test_json_shapes_give_the_same_pairs(tmp_path, shape, indent):
    path = write_text(tmp_path / "a.json", json.dumps(DOCUMENTS[shape], indent=indent))
    assert read_pair_tuples(path) == PAIRS


@pytest.mark.parametrize("orient", ["columns", "index", "split", "records", "values", "table"])
def test_pandas_json_orientations(tmp_path, orient):
    pandas.DataFrame(RECORDS).to_json(tmp_path / "a.json", orient=orient)
    assert read_pair_tuples(tmp_path / "a.json") == PAIRS


def test_single_line_json_is_not_held_to_the_line_limit(tmp_path):
    path = write_text(tmp_path / "a.json", json.dumps(RECORDS * 500))
    assert read_segments(path, KHASI) == KHASI_LINES * 500


def test_json_array_of_strings_has_no_header(tmp_path):
    lines = ["English", "", *ENGLISH_LINES]
    assert read_segments(write_text(tmp_path / "a.json", json.dumps(lines))) == lines


def test_json_keys_become_table_titles(tmp_path):
    path = write_text(tmp_path / "a.json", json.dumps({"train": RECORDS, "test": RECORDS[:1]}))
    tables, _ = read_tables(InputFile(path, (path.name,)), KHASI)
    assert [(table.title, len(table.rows)) for table in tables] == [("train", 7), ("test", 1)]


def test_json_columns_of_unequal_length_are_refused(tmp_path):
    document = {"en": ENGLISH_LINES, "kha": KHASI_LINES[1:]}
    with pytest.raises(LowresError, match="'en' has 7, 'kha' has 6"):
        read_pair_tuples(write_text(tmp_path / "a.json", json.dumps(document)))


def test_json_metadata_is_named_and_not_read(tmp_path):
    document = {"summary": "The pairs of the task", "title": "Ka kot jong ngi"}
    path = write_text(tmp_path / "card.json", json.dumps(document))
    tables, notes = read_tables(InputFile(path, (path.name,)), KHASI)
    assert tables == []
    assert "card.json (metadata" in notes[0]


@pytest.mark.parametrize("suffix", [".parquet", ".tmx"])
def test_parquet_and_tmx_give_pairs_and_segments(tmp_path, suffix):
    path = write_records(tmp_path / f"a{suffix}", RECORDS)
    assert read_pair_tuples(path) == PAIRS
    assert read_segments(path, ENGLISH) == ENGLISH_LINES


def test_parquet_with_nested_translations(tmp_path):
    records = [{"id": index, "translation": record} for index, record in enumerate(RECORDS)]
    assert read_pair_tuples(write_records(tmp_path / "a.parquet", records)) == PAIRS


def test_tmx_regions_notes_inline_codes_and_missing_variants(tmp_path):
    text = """<?xml version="1.0" encoding="UTF-16"?><!DOCTYPE tmx SYSTEM "tmx14.dtd">
    <tmx xmlns="http://www.lisa.org/tmx14"><body>
    <tu><note>Checked</note><tuv xml:lang="kha-IN"><seg>Wan hangne.</seg></tuv>
    <tuv xml:lang="de"><seg>Komm her.</seg></tuv><tuv xml:lang="EN-US">
    <seg>Come <bpt i="1">&lt;b&gt;</bpt>to me<ept i="1">&lt;/b&gt;</ept>.</seg></tuv></tu>
    <tu><tuv lang="en-GB"><seg>It is <hi>the</hi> end.</seg></tuv></tu></body></tmx>"""
    path = tmp_path / "a.tmx"
    path.write_text(text, "utf-16")
    assert read_pair_tuples(path)[0] == ("Come to me.", "Wan hangne.")
    assert read_segments(path, ENGLISH) == ["Come <b>to me</b>.", "It is the end."]
    assert read_segments(path, KHASI) == ["Wan hangne.", ""]


def test_tmx_of_another_language_is_refused(tmp_path):
    path = write_records(tmp_path / "a.tmx", [{"en": "It is the end.", "de": "Das ist das Ende."}])
    with pytest.raises(LowresError, match="a.tmx"):
        read_pair_tuples(path)
    with pytest.raises(LowresError, match="no Khasi column, only en, de"):
        read_segments(path, KHASI)


def test_single_record_with_an_array_field(tmp_path):
    path = write_records(tmp_path / "a.jsonl", [RECORDS[0] | {"tags": ["daily", "life"]}])
    assert read_pair_tuples(path) == PAIRS[:1]
