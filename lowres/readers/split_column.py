"""A table column that assigns each row to a split."""

from collections.abc import Container
from dataclasses import replace

from lowres.languages import Language
from lowres.readers.column_detection import read_tables
from lowres.readers.corpus import Corpus, MonolingualText
from lowres.readers.file_names import HELD_OUT_SPLITS, find_split, read_words
from lowres.readers.table import Table
from lowres.readers.tables import TABLES

_SPLIT_HEADINGS = {"split", "splits", "partition"}
_MAX_VALUE_WORDS = 3


def find_row_splits(
    table: Table, text_columns: Container[int], language: Language
) -> list[str | None] | None:
    """Return the split of each row of `table`, or None if no column gives one.

    A split column is one in which most values name a split, whatever its heading, or else one
    that is headed `split`. A row whose value names no split gets None.
    """
    candidates = []
    for index, heading in enumerate(table.header):
        if index in text_columns:
            continue
        values = table.get_column(index)
        splits_by_value = {value: _parse_split(value, language) for value in set(values)}
        splits = [splits_by_value[value] for value in values]
        named_count = sum(map(bool, splits))
        filled_count = sum(map(bool, values))
        has_heading = not _SPLIT_HEADINGS.isdisjoint(read_words(heading, language)[-1:])
        if 2 * named_count > filled_count or (has_heading and filled_count):
            candidates.append((bool(named_count), has_heading, named_count, splits))
    if not candidates:
        return None
    return max(candidates, key=lambda candidate: candidate[:-1])[-1]


def add_monolingual_text(corpus: Corpus, text: MonolingualText) -> None:
    """Add `text` to `corpus`. Rows that a split column holds out become test sources."""
    tables: list[Table] = []
    if text.entry.suffix in TABLES:
        tables, _ = read_tables(text.entry, text.language, text.header_rows, holds_pairs=False)
    row_splits = find_row_splits(tables[0], (), text.language) if len(tables) == 1 else None
    if not (row_splits and set(row_splits) & set(HELD_OUT_SPLITS)):
        corpus.mono.append(text)
        return
    rows = list(zip(text.lines(), row_splits, strict=False))  # Trailing blank rows are no lines.
    held_out_lines = [line for line, split in rows if split in HELD_OUT_SPLITS]
    training_lines = [line for line, split in rows if split not in HELD_OUT_SPLITS]
    corpus.test_sources.append(replace(text, column=held_out_lines))
    corpus.mono.append(replace(text, column=training_lines))


def _parse_split(value: str, language: Language) -> str | None:
    if value.count(" ") >= _MAX_VALUE_WORDS or value.isdigit():
        return None
    words = read_words(value, language)
    return find_split(words) if len(words) <= _MAX_VALUE_WORDS else None
