"""One language's segments from a file or a stream, for translating and scoring."""

import io
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from lowres.languages import ENGLISH, Language
from lowres.readers.column_detection import find_segment_column, read_column_segments, read_tables
from lowres.readers.input_files import UNREADABLE, InputFile, decode_lines, list_input_files
from lowres.readers.table import Table
from lowres.readers.tables import TABLES
from lowres.text.english_detection import is_english
from lowres.utils.errors import LowresError

logger = logging.getLogger(__name__)


class SegmentColumn(NamedTuple):
    """The cells at `column_index` of the first `len(segments)` data rows of `table`."""

    table: Table
    column_index: int
    segments: list[str]


def read_file_segments(
    entry: InputFile, language: Language | None, header_rows: int | None = None
) -> Iterator[str]:
    """Yield each line of the text file `entry`, or each cell of a table's column in `language`.

    `header_rows` is the number of rows above a table's first segment, or None to detect it.
    """
    if entry.suffix in UNREADABLE:
        raise LowresError(f"Cannot read {entry}: {entry.skip_reason}.")
    if entry.suffix not in TABLES:
        yield from entry.read_lines()
        return
    for column in read_segment_columns(entry, language, header_rows):
        yield from column.segments


def read_segment_columns(
    entry: InputFile, language: Language | None, header_rows: int | None = None
) -> list[SegmentColumn]:
    """Return the column in `language` of each table in `entry`, and log what is skipped."""
    tables, notes = read_tables(entry, language or ENGLISH, header_rows, holds_pairs=False)
    columns = []
    for table in tables:
        index = find_segment_column(table, language)
        if segments := read_column_segments(table, index):
            columns.append(SegmentColumn(table, index, segments))
    # A workbook may have a sheet for each direction.
    if language and (matches := [col for col in columns if _is_in_language(col, language)]):
        notes += [
            f"Not used: {column.table.name} (not {language.name})."
            for column in columns
            if column not in matches
        ]
        columns = matches
    for note in notes:
        logger.warning(note)
    for table, _, segments in columns:
        if table.sheet.keys is None:
            logger.info(f"{table.name}: {len(segments):,} segments from row {table.rows[0][0]}.")
    return columns


def _is_in_language(column: SegmentColumn, language: Language) -> bool:
    if column.table.find_labeled_columns(language):
        return True
    if language == ENGLISH:
        return is_english(column.segments, min_stopword_ratio=0.05)
    return not (is_english(column.segments) or column.table.find_foreign_language())


def stream_segments(
    source: Path | io.BufferedReader, language: Language | None, header_rows: int | None = None
) -> Iterator[str]:
    """Return an iterator over the segments in `language` of one file or of standard input.

    `source` may be a zip or a directory with one data file. See `read_file_segments`.
    """
    if not isinstance(source, Path):
        return decode_lines(source, "Standard input")
    entries = list_input_files(source)
    if len(entries) > 1:
        for entry in entries:
            if entry.skip_reason:
                logger.warning(f"Not used: {entry} ({entry.skip_reason}).")
        entries = [entry for entry in entries if entry.may_be_data]
    if len(entries) != 1:
        raise LowresError(f"{source} holds {len(entries)} data files. Give the one to read.")
    return read_file_segments(entries[0], language, header_rows)


def read_segments(
    path: Path, language: Language | None = None, header_rows: int | None = None
) -> list[str]:
    """Return the segments of `path` as a list. See `stream_segments`."""
    return list(stream_segments(path, language, header_rows))
