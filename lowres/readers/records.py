"""Formats of keyed records: JSON, JSON Lines and Parquet."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from itertools import chain

from lowres.readers.input_files import InputFile
from lowres.readers.limits import (
    MAX_CELLS,
    MAX_COLUMNS,
    MAX_NESTING_DEPTH,
    MAX_ROWS,
    MAX_TABLE_CHARACTERS,
    MAX_WORKBOOK_BYTES,
    check_limit,
    make_limit_error,
)
from lowres.readers.sheet import Row, Sheet, collect_rows, read_table_text
from lowres.utils.errors import LowresError

_VALUE_START = re.compile(r"[^\s\ufeff]")
_PARQUET_BATCH_ROWS = 1024


def build_record_sheet(name: str, records: Iterable[tuple[int, object]], title: str = "") -> Sheet:
    """Return the sheet `name`: a row per numbered record, and a column per (nested) key."""
    column_indices: dict[str, int] = {}
    has_only_arrays = True

    def build_rows() -> Iterator[Row]:
        nonlocal has_only_arrays
        for record_number, record in records:
            has_only_arrays = has_only_arrays and isinstance(record, list)
            cells = [""] * len(column_indices)
            for key, text in _flatten_record(record, (), name):
                if key not in column_indices:
                    column_indices[key] = len(cells)
                    cells.append("")
                    check_limit(name, len(cells), MAX_COLUMNS, "columns")
                cells[column_indices[key]] = text
            yield record_number, cells

    rows = collect_rows(name, build_rows())
    # Arrays have no keys, and the first may be a header like a spreadsheet's.
    return Sheet(name, rows, title, keys=None if has_only_arrays else list(column_indices))


def _flatten_record(value: object, path: tuple[str, ...], name: str) -> Iterator[tuple[str, str]]:
    """Yield the dotted key and the text of each scalar in `value`."""
    if isinstance(value, dict | list | tuple):
        _check_depth(name, len(path) + 1)
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _flatten_record(child, (*path, str(key)), name)
    elif value is None or (isinstance(value, float) and math.isnan(value)):
        yield ".".join(path), ""
    else:
        text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
        # JSON can escape half a surrogate pair, which could not be written out again.
        yield ".".join(path), text.encode(errors="surrogatepass").decode(errors="replace")


def _check_depth(name: str, depth: int) -> None:
    check_limit(name, depth, MAX_NESTING_DEPTH, "levels of nesting")


def read_json(entry: InputFile) -> list[Sheet]:
    """Return the records of `entry`: a sequence of JSON values, or the collections in one value."""
    name = str(entry)
    max_lines = MAX_CELLS if entry.suffix == ".json" else MAX_ROWS
    text = read_table_text(entry, max_lines, max_line_characters=MAX_TABLE_CHARACTERS)
    check_limit(name, text.count(","), MAX_CELLS, "values")
    values = decode_json_values(text, name)
    first_value = next(values, None)
    if first_value is None:
        return []
    if (second_value := next(values, None)) is not None:
        return [build_record_sheet(name, chain([first_value, second_value], values))]
    _, document = first_value
    is_single_line_record = entry.suffix != ".json" and _is_scalar_array(document)
    collections = [] if is_single_line_record else list(_find_collections(document, (), name))
    sheets = []
    for path, records in collections or [((), [document])]:
        sheet_name = f"{name}, key {'.'.join(path)!r}" if len(collections) > 1 else name
        check_limit(sheet_name, len(records), MAX_ROWS, "rows")
        sheets.append(build_record_sheet(sheet_name, enumerate(records, 1), " ".join(path)))
    return sheets


def decode_json_values(text: str, name: str) -> Iterator[tuple[int, object]]:
    """Yield each top-level value and its line number. Numbers retain their spelling."""
    decoder = json.JSONDecoder(parse_int=str, parse_float=str)
    line_number = 1
    start = end = 0
    while match := _VALUE_START.search(text, end):
        line_number += text.count("\n", start, match.start())
        start = match.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise LowresError(
                f"{name}, line {error.lineno}, column {error.colno}: not JSON ({error.msg})."
            ) from None
        except RecursionError:
            raise make_limit_error(name, MAX_NESTING_DEPTH, "levels of nesting") from None
        yield line_number, value


def _is_scalar_array(value: object) -> bool:
    return isinstance(value, list) and not any(isinstance(item, dict | list) for item in value)


def _find_collections(
    value: object, path: tuple[str, ...], name: str
) -> Iterator[tuple[tuple[str, ...], list[object]]]:
    """Yield each list of records in `value`, with the keys that lead to it."""
    _check_depth(name, len(path) + 1)
    if isinstance(value, list):
        yield path, value
    if not isinstance(value, dict):
        return
    match value:
        case {"columns": [str(), *_] as keys, "data": [list(), *_] as rows}:  # pandas' "split".
            yield (
                path,
                [
                    dict(zip(keys, row, strict=False)) if isinstance(row, list) else row
                    for row in rows
                ],
            )
            return
    if _is_keyed_by_id(value):
        yield path, list(value.values())
        return
    children = {
        key: list(child.values()) if isinstance(child, dict) and _is_keyed_by_id(child) else child
        for key, child in value.items()
    }
    arrays = {key: child for key, child in children.items() if _is_scalar_array(child)}
    collections = [
        collection
        for key, child in children.items()
        if key not in arrays
        for collection in _find_collections(child, (*path, key), name)
    ]
    # An array of scalars is a column, unless it is metadata beside records or longer texts.
    yield from collections
    scalars = [child for child in value.values() if isinstance(child, str)]
    is_record = len(scalars) > 1 and sum(map(len, scalars)) > len(str(list(arrays.values())))
    if arrays and not collections and not is_record:
        yield path, _transpose_columns({key: value[key] for key in arrays}, name)


def _is_keyed_by_id(mapping: dict[str, object]) -> bool:
    """Whether the keys are record identifiers, such as `0` or `sent-12`, and not field names."""
    has_only_objects = all(isinstance(child, dict) for child in mapping.values())
    id_pattern = r"\S*\d\S*" if has_only_objects or len(mapping) > 2 else r"\d+"
    return bool(mapping) and all(re.fullmatch(id_pattern, key) for key in mapping)


def _transpose_columns(
    columns: dict[str, list[object] | dict[str, object]], name: str
) -> list[object]:
    """Convert columns, aligned by position or by record identifier, to records."""
    if all(isinstance(column, dict) for column in columns.values()):
        records: dict[str, dict[str, object]] = {}
        for key, column in columns.items():
            for record_id, cell in dict(column).items():  # type: ignore[arg-type]
                records.setdefault(record_id, {})[key] = cell
        return list(records.values())
    arrays = {key: column for key, column in columns.items() if isinstance(column, list)}
    row_count = max(map(len, arrays.values()))
    # A much shorter array is metadata, such as the list of languages.
    arrays = {key: array for key, array in arrays.items() if 2 * len(array) > row_count}
    if any(len(array) != row_count for array in arrays.values()):
        lengths = ", ".join(f"{key!r} has {len(array):,}" for key, array in arrays.items())
        raise LowresError(f"{name}: the arrays must have equal lengths, but {lengths} items.")
    return [dict(zip(arrays, row, strict=True)) for row in zip(*arrays.values(), strict=True)]


def read_parquet(entry: InputFile) -> list[Sheet]:
    """Return the records of the Parquet file `entry` as one sheet."""
    import pyarrow
    from pyarrow import parquet

    name = str(entry)
    try:
        file = parquet.ParquetFile(pyarrow.BufferReader(entry.read_bytes(MAX_WORKBOOK_BYTES)))
        metadata = file.metadata
        check_limit(name, metadata.num_rows, MAX_ROWS, "rows")
        check_limit(name, metadata.num_columns, MAX_COLUMNS, "columns")
        check_limit(name, metadata.num_rows * metadata.num_columns, MAX_CELLS, "cells")
        row_groups = map(metadata.row_group, range(metadata.num_row_groups))
        unpacked_bytes = sum(row_group.total_byte_size for row_group in row_groups)
        check_limit(name, unpacked_bytes, MAX_WORKBOOK_BYTES, "unpacked bytes")
        batches = file.iter_batches(_PARQUET_BATCH_ROWS, use_threads=False)
        records = chain.from_iterable(batch.to_pylist() for batch in batches)
        return [build_record_sheet(name, enumerate(records, 1))]
    except (pyarrow.ArrowException, OSError) as error:
        raise LowresError(f"{entry} is not a readable Parquet file ({error}).") from None
