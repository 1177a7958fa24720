"""Choosing the sheets of a file, and the columns of a table, that hold the requested text."""

from itertools import pairwise

from lowres.languages import ENGLISH, Language
from lowres.readers.column_labels import is_column_label, is_metadata_label
from lowres.readers.file_names import find_languages, find_split, read_words
from lowres.readers.input_files import InputFile
from lowres.readers.notes_sheets import SheetProfile, find_notes_sheets
from lowres.readers.table import Table
from lowres.readers.tables import read_sheets
from lowres.text.english_detection import find_english_column, sample_lines
from lowres.utils.errors import LowresError


def read_tables(
    entry: InputFile, language: Language, header_rows: int | None = None, holds_pairs: bool = True
) -> tuple[list[Table], list[str]]:
    """Return the tables of data in `entry`, and a note on each sheet that is skipped.

    `header_rows` overrides header detection. If the file `holds_pairs` for training or scoring,
    rows that repeat the header are removed; otherwise every row is a segment.
    """
    sheets = read_sheets(entry, holds_pairs)
    notes = [f"Not used: {sheet.name} (hidden sheet)." for sheet in sheets if sheet.is_hidden]
    tables = [Table(sheet, language, header_rows) for sheet in sheets if not sheet.is_hidden]
    if holds_pairs and entry.suffix == ".json" and len(tables) == 1 and _is_metadata(tables[0]):
        return [], [f"Not used: {entry} (metadata, with no list of records)."]
    if len(tables) > 1:
        notes_indices = find_notes_sheets([_profile_table(table) for table in tables])
        notes += [f"Not used: {tables[index].name} (notes)." for index in sorted(notes_indices)]
        tables = [table for index, table in enumerate(tables) if index not in notes_indices]
    for table in tables:
        if holds_pairs and any(table.header):
            table.rows = [row for row in table.rows if row[1] != table.header]
    return tables, notes


def _is_metadata(table: Table) -> bool:
    """Whether `table` is a single JSON object whose keys do not name two texts."""
    text_keys = [
        key
        for key in table.header
        if is_column_label(key, table.language) and not is_metadata_label(key) and "_" not in key
    ]
    return len(table.rows) == 1 and len(text_keys) < 2 and not any(table.header_languages)


def _profile_table(table: Table) -> SheetProfile:
    title_words = read_words(table.title, table.language)
    indices = table.find_text_columns(min_count=2)
    return SheetProfile(
        title=table.title,
        title_names_data=bool(find_languages(title_words) or find_split(title_words)),
        header_names_language=any(table.header_languages),
        text_labels=[table.header[index].casefold() for index in indices],
        text_columns=[table.get_column(index) for index in indices],
        row_count=sum(any(cells) for _, cells in table.rows),
    )


def find_pair_columns(
    table: Table, column_numbers: tuple[int, int] | None
) -> tuple[int, int] | None:
    """Return the indices of the English and the foreign column, or None if there are no pairs.

    `column_numbers` is the `data.columns` setting, which counts from 1 and overrides detection.
    """
    if column_numbers and max(column_numbers) > table.width:
        raise LowresError(
            f"{table.name} has {table.width} columns; data.columns is {list(column_numbers)}."
        )
    if column_numbers:
        indices = (column_numbers[0] - 1, column_numbers[1] - 1)
    elif detected_indices := _detect_pair_columns(table):
        indices = detected_indices
    else:
        return None
    row_index = table.preamble.ambiguous_index
    if row_index is not None:
        # Two long cells are a pair of headlines rather than two column names.
        cells = table.all_rows[row_index][1]
        if min(len(cells[index].split()) for index in indices) <= 3:
            raise table.make_ambiguity_error(row_index)
    check_ragged_rows(table, indices)
    return indices


def _detect_pair_columns(table: Table) -> tuple[int, int] | None:
    english = table.find_labeled_columns(ENGLISH)
    foreign = table.find_labeled_columns(table.language)
    is_labeled = len(english) == len(foreign) == 1
    if table.sheet.has_language_keys and len(list(filter(None, table.header_languages))) < 2:
        return None  # The keys name a language that is not known, such as `de`.
    candidates = english + foreign if is_labeled else table.find_text_columns(min_count=2)
    if len(candidates) < 2:
        return None
    english_position = find_english_column([table.get_column(index) for index in candidates])
    if english_position is not None:
        english = [candidates[english_position]]
    elif len(candidates) == 2 and not english:
        english = [index for index in candidates if foreign and index not in foreign]
    remaining = [index for index in candidates if index not in english]
    if len(remaining) > 1:
        remaining = [index for index in remaining if index in foreign] or [
            index for index in remaining if _is_in_script(table.get_column(index), table.language)
        ]
    if len(english) != 1 or len(remaining) != 1:
        numbers = ", ".join(str(index + 1) for index in candidates)
        raise LowresError(
            f"{table.name}: neither header nor text tells which of columns {numbers} are "
            f"English and {table.language.name}. Name them in a header row, or give both "
            "numbers, English first: --set data.columns=[1,2]"
        )
    return english[0], remaining[0]


def _is_in_script(cells: list[str], language: Language) -> bool:
    text = sample_lines(cells)
    return 2 * language.count_script_characters(text) > sum(map(str.isalpha, text))


def find_segment_column(table: Table, language: Language | None) -> int:
    """Return the index of the column in `language`; if that is None, of the only text column."""
    labeled = table.find_labeled_columns(language) if language else []
    is_foreign = language not in (None, ENGLISH) and table.find_foreign_language()
    candidates = labeled or table.find_text_columns() or [0]
    names_all_columns = table.sheet.has_language_keys or (is_foreign and len(candidates) > 1)
    if language and not labeled and names_all_columns:
        raise LowresError(
            f"{table.name} has no {language.name} column, only {', '.join(table.header)}."
        )
    if len(candidates) == 1:
        return candidates[0]
    english_position = find_english_column([table.get_column(index) for index in candidates])
    if language == ENGLISH and english_position is not None:
        return candidates[english_position]
    if language and english_position is not None and len(candidates) == 2:
        return candidates[1 - english_position]
    remedy = (
        f"Give the one to read the header {language.name!r}."
        if language
        else "Choose one with --lang."
    )
    raise LowresError(f"{table.name} has {len(candidates)} columns of text. {remedy}")


def read_column_segments(table: Table, column_index: int) -> list[str]:
    """Return a segment for each data row of `table`, from the column at `column_index`."""
    rows = table.get_segment_rows(column_index)
    check_ragged_rows(table, (column_index,))
    return [cells[column_index] for _, cells in rows]


def check_ragged_rows(table: Table, column_indices: tuple[int, ...]) -> None:
    """Raise LowresError if an unquoted delimiter has split a sentence into extra fields."""
    if table.sheet.delimiter is None:
        return
    rows = [row for row in table.sheet.rows[table.preamble.row_count :] if any(row[1])]
    if not rows:
        return
    # Most sentences have a comma, so the width is the header's or that of the shortest quarter.
    field_count = sorted(len(cells) for _, cells in rows)[len(rows) // 4]
    if table.preamble.header_index is not None:
        field_count = len(table.sheet.rows[table.preamble.header_index][1])
    field_count = max(field_count, max(column_indices) + 1)
    for line_number, cells in rows:
        if len(cells) > field_count and _is_split_sentence(cells, field_count, column_indices):
            raise LowresError(
                f"{table.name}, line {line_number}: {len(cells)} fields where {field_count} are "
                'expected. Put "quotes" around a sentence that contains the delimiter, or save the '
                "file as .xlsx."
            )


def _is_split_sentence(cells: list[str], field_count: int, column_indices: tuple[int, ...]) -> bool:
    """Whether the first extra field is the rest of a sentence, and not a short note beside it."""
    extra_field = cells[field_count]
    if not extra_field.strip():
        return False
    follows_comma = any(cell.startswith(" ") for cell in cells[1:])
    splits_number = any(
        left[-1:].isdigit() and right[:3].isdigit() for left, right in pairwise(cells)
    )
    is_note = extra_field.count(" ") < 3 or all(
        len(extra_field) < len(cells[index]) for index in column_indices
    )
    return follows_comma or splits_number or not is_note
