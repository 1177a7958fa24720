"""Reading a glossary: a table with a source phrase and its translation in each row."""

from pathlib import Path

from lowres.languages import ENGLISH, Direction
from lowres.readers.delimited import read_delimited
from lowres.readers.input_files import UNREADABLE, list_input_files
from lowres.readers.table import Table
from lowres.readers.tables import TABLES, read_sheets
from lowres.utils.errors import LowresError

_SOURCE_LABELS = frozenset({"source", "src", "term", "phrase", "word"})
_TARGET_LABELS = frozenset({"target", "tgt", "translation"})


def read_glossary(path: Path, direction: Direction) -> dict[str, str]:
    """Return the translation of each source phrase in the table at `path`. The first one wins.

    A header that names the languages of `direction` identifies the columns, and so does their
    script. Otherwise the source phrases are the first of two columns.
    """
    entries = [entry for entry in list_input_files(path) if entry.may_be_data]
    if len(entries) != 1 or entries[0].suffix in UNREADABLE:
        raise LowresError(f"{path} is not a glossary. Give one table, such as a TSV or xlsx file.")
    (entry,) = entries
    if entry.suffix in TABLES:
        sheets = read_sheets(entry, holds_pairs=True)
    else:
        sheets = [read_delimited(entry, holds_pairs=True)]
    translations: dict[str, str] = {}
    foreign = direction.target if direction.source == ENGLISH else direction.source
    for sheet in sheets:
        if sheet.is_hidden or not sheet.rows:
            continue
        if sheet.keys and len(sheet.rows) == 1 and entry.suffix == ".json":
            table = Table(sheet, foreign)
            if not _find_labeled_columns(table, direction):  # An object with phrases as its keys.
                return dict(zip(sheet.keys, table.all_rows[0][1], strict=True))
        table = Table(sheet, foreign, header_rows=1)
        column_indices = _find_labeled_columns(table, direction)
        rows = table.rows if column_indices else table.all_rows
        source_index, target_index = column_indices or _find_unlabeled_columns(table, direction)
        for row_number, cells in rows:
            phrase = cells[source_index]
            translation = cells[target_index]
            if phrase and translation:
                translations.setdefault(phrase, translation)
            elif not column_indices and (phrase or translation):
                raise LowresError(f"{table.name}, row {row_number}: expected two filled cells.")
    if not translations:
        raise LowresError(f"{path} has no row with both a phrase and its translation.")
    return translations


def _find_labeled_columns(table: Table, direction: Direction) -> tuple[int, int] | None:
    """Return the source and target column indices, if the first row labels both."""
    labels = [cell.casefold() for cell in table.header]
    source_indices = table.find_labeled_columns(direction.source) or [
        index for index, label in enumerate(labels) if label in _SOURCE_LABELS
    ]
    target_indices = table.find_labeled_columns(direction.target) or [
        index for index, label in enumerate(labels) if label in _TARGET_LABELS
    ]
    if source_indices and target_indices and source_indices[0] != target_indices[0]:
        return source_indices[0], target_indices[0]
    if ENGLISH in table.header_languages and (language := table.find_foreign_language()):
        raise LowresError(f"{table.name} is a glossary for {language.name}, not {direction}.")
    return None


def _find_unlabeled_columns(table: Table, direction: Direction) -> tuple[int, int]:
    columns = [
        "".join(cells) for cells in zip(*(cells for _, cells in table.all_rows), strict=True)
    ]
    indices = [index for index, text in enumerate(columns) if text]
    if len(indices) != 2:
        raise LowresError(
            f"{table.name} has {len(indices)} column(s), and a glossary needs two. With more, name "
            f"{direction.source.name} and {direction.target.name} in the first row."
        )
    first, second = indices
    foreign_counts = [table.language.count_script_characters(columns[index]) for index in indices]
    if table.language.has_own_script and any(foreign_counts):
        is_foreign_first = foreign_counts[0] > foreign_counts[1]
        if is_foreign_first == (direction.source == ENGLISH):
            return second, first
    return first, second
