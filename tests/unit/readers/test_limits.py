import gzip
import zipfile

import pyarrow
import pytest
from pyarrow import parquet
from sample_pairs import PAIRS
from support import write_text_lines
from table_writers import write_grid, write_text, write_zip

from lowres import LowresError
from lowres.readers import read_segments
from lowres.readers.input_files import list_input_files

TEXTS = {
    "long-line.txt": ("a\n" + "b" * 100_001, "line 2: longer than the limit"),
    "blank.txt": ("\n" * 1_100_000, "consecutive blank lines"),
    "wide.csv": ("a,b\n" * 100 + "a" + "," * 30_000 + "b", "row 101: .* 256 columns"),
    "padded.csv": ("a," * 250 + "\n" + "a,b\n" * 50_000, "10,000,000 cells"),
    "long.csv": ("a\n" * 2_000_001, "2,000,000 lines"),
    "deep.jsonl": ('{"a":' * 40 + "1" + "}" * 40, "32 levels of nesting"),
    "deeper.json": ("[" * 500_000, "32 levels of nesting"),
    "many-keys.jsonl": ("".join(f'{{"key {n}": "a"}}\n' for n in range(300)), "256 columns"),
    "long-cell.json": (f'["{"a" * 100_001}"]', "100,000 characters in a cell"),
    "deep.tmx": ("<tmx>" + "<hi>" * 5000, "not well-formed TMX"),
}


@pytest.mark.parametrize("name", TEXTS)
def test_text_past_a_limit_is_refused(tmp_path, name):
    text, message = TEXTS[name]
    with pytest.raises(LowresError, match=message):
        read_segments(write_text(tmp_path / name, text))


def test_excessive_compression_ratio_is_refused(tmp_path):
    lines = ["a" * 999] * 20_000
    (tmp_path / "a.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    for path in (tmp_path / "a.gz", write_zip(tmp_path / "a.zip", {"a.txt": lines})):
        with pytest.raises(LowresError, match="unpacks to more than the limit"):
            read_segments(path)


@pytest.mark.parametrize(
    ("row_count", "column_count", "message"), [(1, 16_000, "256 columns"), (10**9, 200, "cells")]
)
def test_ods_repetition_is_refused_before_expansion(tmp_path, row_count, column_count, message):
    with zipfile.ZipFile(write_grid(tmp_path / "small.ods", [("text",)])) as archive:
        content = archive.read("content.xml").decode()
    for tag, attribute in [
        ("<table:table-row", f'table:number-rows-repeated="{row_count}"'),
        ("<table:table-cell", f'table:number-columns-repeated="{column_count}"'),
    ]:
        content = content.replace(tag, f"{tag} {attribute}")
    with pytest.raises(LowresError, match=message):
        read_segments(write_zip(tmp_path / "a.ods", {"content.xml": [content]}))


def test_wide_workbook_is_refused(tmp_path):
    with pytest.raises(LowresError, match="row 8: .* 256 columns"):
        read_segments(write_grid(tmp_path / "a.xlsx", [*PAIRS, [*[None] * 300, "note"]]))


def test_parquet_row_count_is_checked_before_reading(tmp_path):
    parquet.write_table(pyarrow.table({"en": pyarrow.nulls(3_000_000)}), tmp_path / "a.parquet")
    with pytest.raises(LowresError, match="2,000,000 rows"):
        read_segments(tmp_path / "a.parquet")


def test_tmx_external_entity_is_not_resolved(tmp_path):
    local_path = write_text_lines(tmp_path / "local.txt", ["Local text"])
    text = (
        f'<!DOCTYPE tmx [<!ENTITY e SYSTEM "{local_path.as_uri()}">]>'
        '<tmx><body><tu><tuv xml:lang="en"><seg>&e;</seg></tuv></tu></body></tmx>'
    )
    with pytest.raises(LowresError, match="not well-formed TMX"):
        read_segments(write_text(tmp_path / "a.tmx", text))


def test_archive_member_count_is_limited(tmp_path):
    path = write_zip(tmp_path / "a.zip", {f"{number}.txt": [] for number in range(10_001)})
    with pytest.raises(LowresError, match="10,000 archive members"):
        list_input_files(path)


def test_archive_directory_is_parsed_once_per_version(tmp_path, monkeypatch):
    parsed_paths = []
    open_archive = zipfile.ZipFile

    def record_and_open(path):
        parsed_paths.append(path)
        return open_archive(path)

    for line in ("First version", "The second version"):
        path = write_zip(tmp_path / "a.zip", {f"{number}.txt": [line] for number in range(20)})
        with monkeypatch.context() as patch:
            patch.setattr(zipfile, "ZipFile", record_and_open)
            assert [list(entry.read_lines()) for entry in list_input_files(path)] == [[line]] * 20
    assert parsed_paths == [path, path]
