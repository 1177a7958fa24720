"""Separating a sheet's titles and header from its data, by comparing rows with those below."""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import islice
from statistics import median_high

from lowres.languages import Language
from lowres.readers.column_labels import is_column_label, is_metadata_label, is_title_text
from lowres.readers.file_names import find_languages, read_words
from lowres.readers.sheet import Row
from lowres.text.english_detection import compute_latin_ratio
from lowres.text.patterns import SENTENCE_END_MARKS

# A number, or a code such as `s12`.
_CODE = re.compile(r"[^\s\d]*+\d\S*+")
# A cell that is not text: a code, digits and punctuation alone, or nothing.
IDENTIFIER = re.compile(rf"{_CODE.pattern}|[\W\d]*")
_SENTENCE_END = re.compile(rf"[{SENTENCE_END_MARKS}…|]\W{{0,5}}$")
_MAX_PREAMBLE_ROWS = 20
_SAMPLE_ROWS = 200
_MAX_LABEL_WORDS = 3
_MAX_TITLE_WORDS = 12
# An unpunctuated cell is ordinary data if this share of the cells below is similar.
_MIN_SIMILAR_LABEL_RATIO = 0.25
_MIN_SIMILAR_TITLE_RATIO = 0.03


class _RowKind(Enum):
    TITLE = auto()
    HEADER = auto()
    AMBIGUOUS = auto()
    DATA = auto()


@dataclass(frozen=True)
class Preamble:
    """The rows above a sheet's data. Indices count from 0, blank rows included."""

    row_count: int
    header_index: int | None = None
    # A row that could be a header, a title or data; `row_count` is then only a guess.
    ambiguous_index: int | None = None


def find_preamble(rows: Sequence[Row], language: Language, bold_rows: Container[int]) -> Preamble:
    """Return the preamble of `rows`, which have equal lengths; `bold_rows` are row numbers."""
    non_blank_indices = (index for index, (_, cells) in enumerate(rows) if any(cells))
    indices = list(islice(non_blank_indices, _MAX_PREAMBLE_ROWS + _SAMPLE_ROWS))
    if not indices:
        return Preamble(len(rows))
    sample = [rows[index][1] for index in indices]
    bold_flags = [rows[index][0] in bold_rows for index in indices[:_MAX_PREAMBLE_ROWS]]
    has_plain_rows = 2 * sum(bold_flags) <= len(bold_flags)
    kinds = [
        _classify_row(sample[position], sample[position + 1 :], language, bold and has_plain_rows)
        for position, bold in enumerate(bold_flags)
    ]
    is_single_column = median_high(map(_count_filled_cells, sample)) == 1
    if _RowKind.HEADER in kinds:
        preamble = _find_preamble_with_header(kinds, indices, sample, is_single_column)
        if preamble:
            return preamble
    position = next((i for i, kind in enumerate(kinds) if kind != _RowKind.TITLE), 0)
    is_ambiguous = kinds[position] == _RowKind.AMBIGUOUS
    if position + 1 < len(kinds) and _count_filled_cells(sample[position]) == 1:
        is_ambiguous = is_ambiguous or _may_be_long_title(
            max(sample[position]),
            language,
            precedes_gap=indices[position + 1] > indices[position] + 1,
            next_kind=kinds[position + 1],
        )
    return Preamble(indices[position], ambiguous_index=indices[position] if is_ambiguous else None)


def _find_preamble_with_header(
    kinds: list[_RowKind], indices: list[int], sample: list[list[str]], is_single_column: bool
) -> Preamble | None:
    """Return the preamble that ends in a header, or None if that row is one of the data."""
    position = kinds.index(_RowKind.HEADER)
    is_short_text = _is_short_text(sample[position + 1 :])
    data_row_count = sum(
        kind == _RowKind.DATA and (is_short_text or not all(map(_is_phrase, cells)))
        for kind, cells in zip(kinds[:position], sample, strict=False)
    )
    if data_row_count:
        # A sentence above a header is an instruction only if a blank row sets it apart.
        follows_gap = indices[position] > indices[position - 1] + 1
        is_near_top = data_row_count <= 3 and 2 * position < len(sample)
        is_list_entry = position > 1 and not follows_gap and is_short_text
        if not is_near_top or is_list_entry:
            return None
        if not follows_gap:
            return Preamble(indices[0], ambiguous_index=indices[position])
    while _RowKind.HEADER in kinds[position + 1 : position + 2]:
        is_adjacent = indices[position + 1] == indices[position] + 1
        if is_single_column and is_adjacent:
            return Preamble(indices[position] + 1, indices[position], indices[position + 1])
        position += 1
    header_index = indices[position]
    precedes_ambiguous_row = _RowKind.AMBIGUOUS in kinds[position + 1 : position + 2]
    if is_single_column and precedes_ambiguous_row and indices[position + 1] > header_index + 1:
        return Preamble(header_index + 1, header_index, indices[position + 1])
    return Preamble(header_index + 1, header_index)


def _may_be_long_title(
    text: str, language: Language, precedes_gap: bool, next_kind: _RowKind
) -> bool:
    """Whether a first row as long as a sentence may be a title or an instruction."""
    if precedes_gap:
        return next_kind != _RowKind.DATA or is_title_text(text, language, min_ratio=0.15)
    return not _SENTENCE_END.search(text) and is_title_text(text, language, min_ratio=0.5)


def _count_filled_cells(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _is_short_text(rows: list[list[str]]) -> bool:
    """Whether `rows` are a word list or a phrase book, whose entries look like labels."""
    short_row_count = sum(all(map(_is_label_shaped, cells)) for cells in rows)
    return bool(rows) and short_row_count >= _MIN_SIMILAR_LABEL_RATIO * len(rows)


def _is_label_shaped(cell: str) -> bool:
    return len(cell.split()) <= _MAX_LABEL_WORDS and not _SENTENCE_END.search(cell)


def _classify_row(
    cells: list[str], rows_below: list[list[str]], language: Language, is_bold: bool
) -> _RowKind:
    """Classify `cells` by their count and types against `rows_below`, then by their text."""
    filled_cells = list(filter(None, cells))
    if len(cells) > 1 and filled_cells == [str(index) for index in range(len(filled_cells))]:
        return _RowKind.HEADER  # pandas' default column names.
    if len(filled_cells) == 1 and filled_cells[0].startswith("# "):
        return _RowKind.TITLE
    columns = {
        index: column
        for index, column_cells in enumerate(zip(*rows_below, strict=True))
        if 2 * len(column := list(filter(None, column_cells))) >= len(rows_below)
    }
    text_columns = {index: column for index, column in columns.items() if not _is_id_column(column)}
    if not text_columns:
        is_header = all(is_column_label(cell, language) for cell in filled_cells)
        return _RowKind.HEADER if is_header else _RowKind.DATA
    id_cells = [cells[index] for index in columns if index not in text_columns]
    comparisons = [(cells[index], column) for index, column in text_columns.items() if cells[index]]
    if any(_CODE.fullmatch(cell) and not _is_label(cell, language) for cell in id_cells):
        return _RowKind.DATA
    if not comparisons or (len(filled_cells) == 1 and len(columns) > 1):
        return _classify_lone_cell(cells, text_columns, bool(id_cells), language)
    if id_cells:  # A word, or nothing, above a column of numbers.
        is_header = all(
            _is_phrase(cell) or is_column_label(cell, language) for cell, _ in comparisons
        )
        return _RowKind.HEADER if is_header else _RowKind.AMBIGUOUS
    if len(comparisons) == 1:
        return _classify_text_cell(*comparisons[0], language, is_bold)
    return _classify_text_cells(comparisons, language, is_bold)


def _classify_text_cell(
    cell: str, column: list[str], language: Language, is_bold: bool
) -> _RowKind:
    """Classify the only text of a row, above the cells `column`."""
    if is_column_label(cell, language):
        # `Date` or `Status` does not name a column of text, and `Text.` may be a sentence.
        is_name = _is_label(cell, language) and not is_metadata_label(cell)
        # In a word list, `sentence` is as likely an entry.
        is_word_list = 2 * sum(map(_is_label_shaped, column)) > len(column)
        is_entry = (
            is_word_list and cell.isalpha() and not find_languages(read_words(cell, language))
        )
        is_header = is_name and (is_bold or not is_entry)
        return _RowKind.HEADER if is_header else _RowKind.AMBIGUOUS
    if is_title_text(cell, language):
        return _RowKind.TITLE if _is_phrase(cell) else _RowKind.AMBIGUOUS
    if is_bold:
        return _RowKind.HEADER if _is_label_shaped(cell) else _RowKind.AMBIGUOUS
    is_distinct = _is_outlier(cell, column) or _has_other_script(cell, column)
    return _RowKind.AMBIGUOUS if is_distinct else _RowKind.DATA


def _classify_text_cells(
    comparisons: list[tuple[str, list[str]]], language: Language, is_bold: bool
) -> _RowKind:
    """Classify a row with several texts; `comparisons` has each with the cells below it."""
    cells = [cell for cell, _ in comparisons]
    if not all(map(_is_phrase, cells)):
        return _RowKind.DATA
    labels = [cell for cell in cells if _is_label(cell, language)]
    is_outlier = any(_is_outlier(cell, column) for cell, column in comparisons)
    has_other_script = any(_has_other_script(cell, column) for cell, column in comparisons)
    names_language = any(
        label.casefold() in ("english", language.name.casefold()) for label in labels
    )
    if is_bold or names_language or labels == cells or (labels and is_outlier):
        return _RowKind.HEADER
    if has_other_script and len(set(cells)) > 1:  # Equal cells are an untranslated name or code.
        return _RowKind.HEADER
    if any(compute_latin_ratio(cell) < 0.5 for cell in cells):
        return _RowKind.DATA  # A translation in its column's script, or a number.
    return _RowKind.AMBIGUOUS if labels or is_outlier else _RowKind.DATA


def _classify_lone_cell(
    cells: list[str], text_columns: dict[int, list[str]], has_id_column: bool, language: Language
) -> _RowKind:
    """Classify a row with one filled cell above rows that have several."""
    index, cell = next((index, cell) for index, cell in enumerate(cells) if cell)
    if index not in text_columns:
        return _RowKind.TITLE
    if _is_label(cell, language) or (has_id_column and _is_label_shaped(cell)):
        return _RowKind.HEADER if len(text_columns) == 1 else _RowKind.TITLE
    if has_id_column or _is_phrase(cell) or is_title_text(cell, language):
        return _RowKind.TITLE
    return _RowKind.DATA  # A sentence whose translation is missing.


def _is_phrase(cell: str) -> bool:
    return len(cell.split()) <= _MAX_TITLE_WORDS and not _SENTENCE_END.search(cell)


def _is_label(cell: str, language: Language) -> bool:
    return not _SENTENCE_END.search(cell) and is_column_label(cell, language)


def _is_id_column(column: list[str]) -> bool:
    id_count = sum(bool(IDENTIFIER.fullmatch(cell)) for cell in column)
    return 3 * id_count >= 2 * len(column)


def _has_other_script(cell: str, column: list[str]) -> bool:
    difference = compute_latin_ratio(cell) - compute_latin_ratio(" ".join(column))
    return any(map(str.isalpha, cell)) and abs(difference) > 0.6


def _is_outlier(cell: str, column: list[str]) -> bool:
    """Whether few cells of `column` are unpunctuated and about as short as `cell`."""
    if not _is_phrase(cell):
        return False
    word_count = len(cell.split())
    is_short = word_count <= _MAX_LABEL_WORDS
    max_word_count = max(2 * word_count, _MAX_LABEL_WORDS)
    similar_count = sum(
        len(below.split()) <= max_word_count and not _SENTENCE_END.search(below) for below in column
    )
    min_ratio = _MIN_SIMILAR_LABEL_RATIO if is_short else _MIN_SIMILAR_TITLE_RATIO
    return similar_count < min_ratio * len(column)
