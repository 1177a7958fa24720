"""Dispatch from a file's suffix to the reader of its table format."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from lowres.readers.delimited import read_delimited
from lowres.readers.input_files import InputFile
from lowres.readers.opendocument import read_ods
from lowres.readers.records import read_json, read_parquet
from lowres.readers.sheet import Sheet
from lowres.readers.tmx import read_tmx
from lowres.readers.workbooks import read_xls, read_xlsx

_SHEET_READERS = {
    ".xlsx": read_xlsx,
    ".xlsm": read_xlsx,
    ".xls": read_xls,
    ".ods": read_ods,
    ".json": read_json,
    ".jsonl": read_json,
    ".ndjson": read_json,
    ".parquet": read_parquet,
}
TABLES = (*_SHEET_READERS, ".tmx", ".csv", ".tsv", ".tab")

_sheet_cache: ContextVar[dict[tuple[InputFile, bool], list[Sheet]]] = ContextVar("sheet_cache")


@contextmanager
def cache_sheets() -> Iterator[None]:
    """Parse each file only once within this context, however many languages it is read for."""
    token = _sheet_cache.set({})
    try:
        yield
    finally:
        _sheet_cache.reset(token)


def read_sheets(entry: InputFile, holds_pairs: bool = False) -> list[Sheet]:
    """Return the sheets of `entry` that are hidden or have content.

    Unless it `holds_pairs`, a delimited file may be one column of sentences with commas in them,
    and TMX segments retain their inline codes.
    """
    cache = _sheet_cache.get({})
    if (entry, holds_pairs) not in cache:
        cache[entry, holds_pairs] = _parse_sheets(entry, holds_pairs)
    return cache[entry, holds_pairs]


def _parse_sheets(entry: InputFile, holds_pairs: bool) -> list[Sheet]:
    if entry.suffix in _SHEET_READERS:
        sheets = _SHEET_READERS[entry.suffix](entry)
    elif entry.suffix == ".tmx":
        sheets = [read_tmx(entry, keep_inline_codes=not holds_pairs)]
    else:
        sheets = [read_delimited(entry, holds_pairs)]
    return [sheet for sheet in sheets if sheet.is_hidden or _has_content(sheet)]


def _has_content(sheet: Sheet) -> bool:
    return any(cell.strip() for _, cells in sheet.rows for cell in cells)
