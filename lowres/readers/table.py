"""A sheet's data rows, with their header and the kind of each column."""

import re
from functools import cached_property
from statistics import median_high

from lowres.languages import ENGLISH, Language
from lowres.readers.column_labels import is_metadata_label, is_title_text
from lowres.readers.file_names import find_languages, read_words
from lowres.readers.header_detection import IDENTIFIER, Preamble, find_preamble
from lowres.readers.sheet import Row, Sheet
from lowres.text.normalization import collapse_whitespace
from lowres.utils.errors import LowresError

_ERROR_VALUES = frozenset(
    """#N/A #NAME? #REF! #VALUE! #DIV/0! #NUM! #NULL! #SPILL! #CALC! #ERROR! #GETTING_DATA #BLOCKED!
    #CONNECT! #BUSY! #FIELD! #UNKNOWN! Err:501 Err:502 Err:504 Err:508 Err:509 Err:510""".split()
)
# Excel stores a control character, such as a line break, as _x000A_.
_ESCAPED_CONTROL_CHARACTER = re.compile(r"_x00[01][0-9A-Fa-f]_")
_SERIAL_NUMBER = re.compile(r"\(?(\d{1,9})(?:\.0*|\))?")
_MAX_CATEGORY_COUNT = 12
_SAMPLE_CELLS = 2000


def clean_cell(cell: str) -> str:
    """Return `cell` on one line. A spreadsheet error value such as `#N/A` becomes empty."""
    if "_x00" in cell:
        cell = _ESCAPED_CONTROL_CHARACTER.sub(" ", cell)
    cell = collapse_whitespace(cell.replace("\ufeff", ""))
    return "" if cell in _ERROR_VALUES else cell


class Table:
    """The data of `sheet`: rows of equal length, inner blank ones included.

    `language` is recognized in the header besides the built-in ones. `header_rows` is the number
    of rows above the data, or None to detect it; a sheet with keys has no such rows.
    """

    def __init__(self, sheet: Sheet, language: Language, header_rows: int | None = None) -> None:
        self.sheet = sheet
        self.name = sheet.name
        self.title = sheet.title
        self.language = language
        self.width = max(len(cells) for _, cells in sheet.rows)
        self.all_rows = [
            (number, [*map(clean_cell, cells), *[""] * (self.width - len(cells))])
            for number, cells in sheet.rows
        ]
        self.is_detected = sheet.keys is None and header_rows is None
        self.preamble = self._find_preamble(header_rows)
        self.header = sheet.keys or [""] * self.width
        if self.preamble.header_index is not None:
            self.header = self.all_rows[self.preamble.header_index][1]
        self.header_languages = [
            next(reversed(find_languages(read_words(cell, language))), None) for cell in self.header
        ]
        self.rows = self.all_rows[self.preamble.row_count :]

    def _find_preamble(self, header_rows: int | None) -> Preamble:
        if self.sheet.keys is not None:
            return Preamble(0)
        if header_rows is None:
            return find_preamble(self.all_rows, self.language, self.sheet.bold_row_numbers)
        indices = [i for i, (_, cells) in enumerate(self.all_rows[:header_rows]) if any(cells)]
        return Preamble(header_rows, max(indices, default=None))

    def get_column(self, index: int) -> list[str]:
        """Return the data cells of the column at `index`."""
        return [cells[index] for _, cells in self.rows]

    def find_labeled_columns(self, language: Language) -> list[int]:
        """Return the indices of the columns whose header cell names `language`."""
        return [index for index, named in enumerate(self.header_languages) if named == language]

    def find_foreign_language(self) -> Language | None:
        """Return the language that the header names instead of the table's own, if any."""
        named = [language for language in self.header_languages if language not in (None, ENGLISH)]
        if not named or named[0] is None or self.language in named:
            return None
        # Headers call both of its scripts Manipuri; the script filter tells them apart.
        return None if {named[0].code, self.language.code} == {"mni", "mni-Mtei"} else named[0]

    @cached_property
    def _texts(self) -> list[list[str]]:
        """Each column's cells that are neither empty nor identifiers, in a sample of the rows."""
        rows = [cells for _, cells in self.rows if any(cells)]
        columns = zip(*rows[:: max(len(rows) // _SAMPLE_CELLS, 1)], strict=True)
        return [[cell for cell in column if not IDENTIFIER.fullmatch(cell)] for column in columns]

    def find_text_columns(self, min_count: int = 1) -> list[int]:
        """Return the indices of the columns of text, without identifiers and stray notes.

        Columns of categories or metadata are left out too, if `min_count` columns remain.
        """
        texts = self._texts
        max_text_count = max(map(len, texts), default=0)
        indices = [i for i, text in enumerate(texts) if text and 2 * len(text) >= max_text_count]
        word_counts = {i: median_high(len(cell.split()) for cell in texts[i]) for i in indices}
        has_sentences = max(word_counts.values(), default=0) >= 4
        for excluded in (
            {i for i in indices if is_metadata_label(self.header[i])},
            {i for i in indices if _is_category_column(texts[i])},
            {i for i in indices if has_sentences and " " not in "".join(texts[i])},
            {i for i in indices if min_count > 1 and 2 * len(set(texts[i])) <= len(texts[i])},
        ):
            if len(remaining := [i for i in indices if i not in excluded]) >= min_count:
                indices = remaining
        return indices

    @cached_property
    def serial_numbers(self) -> dict[int, int]:
        """The values of a column that counts the rows, by row index; empty without one."""
        non_blank_count = sum(any(cells) for _, cells in self.rows)
        for index in range(self.width):
            matches = enumerate(map(_SERIAL_NUMBER.fullmatch, self.get_column(index)))
            numbers = {row_index: int(match[1]) for row_index, match in matches if match}
            step_count = sum(numbers.get(i + 1) == number + 1 for i, number in numbers.items())
            if step_count and 2 * step_count >= non_blank_count - 1:
                return numbers
        return {}

    def get_segment_rows(self, column_index: int) -> list[Row]:
        """Return the rows from the first segment to the last, to be read at `column_index`.

        Raises LowresError if it is unclear which row is the first.
        """
        self._check_first_segment(column_index)
        if self.sheet.keys is not None:
            return self.rows
        text_indices = [column_index, *self.find_text_columns()]
        filled_indices = [
            row_index
            for row_index, (_, cells) in enumerate(self.rows)
            if row_index in self.serial_numbers or any(cells[index] for index in text_indices)
        ]
        while len(filled_indices) > 1 and self._is_footer(*filled_indices[-2:]):
            filled_indices.pop()
        return self.rows[: filled_indices[-1] + 1] if filled_indices else []

    def _is_footer(self, previous_index: int, row_index: int) -> bool:
        """Whether the last row, at `row_index`, is a total or a closing remark."""
        follows_gap = row_index > previous_index + 1
        text = format_row(self.rows[row_index][1])
        if self.serial_numbers:
            is_total = text.casefold().startswith("total")
            return row_index not in self.serial_numbers and (follows_gap or is_total)
        return follows_gap and is_title_text(text, self.language, min_ratio=1)

    def _check_first_segment(self, column_index: int) -> None:
        if self.preamble.ambiguous_index is not None:
            raise self.make_ambiguity_error(self.preamble.ambiguous_index)
        start = self.preamble.row_count
        if not (self.is_detected and self.rows and start):
            return
        cell_above = self.all_rows[start - 1][1][column_index]
        if self.preamble.header_index is None:
            # With no blank row or header below it, a title may be the first segment: a headline.
            is_title = cell_above.startswith("# ") or (
                len(cell_above.split()) > 2 and is_title_text(cell_above, self.language, 1)
            )
            if cell_above and not is_title:
                raise self.make_ambiguity_error(start - 1)
        elif not any(map(str.strip, self.sheet.rows[start][1])):
            raise self.make_ambiguity_error(start)

    def make_ambiguity_error(self, row_index: int) -> LowresError:
        """Return the error for the sheet's row at `row_index`, which may or may not be data."""
        row_number, cells = self.all_rows[row_index]
        start = min(self.preamble.row_count, row_index)
        text = format_row(cells)
        return LowresError(
            f"{self.name}, row {row_number} ({repr(text) if text else 'blank'}) could be data or "
            f"part of the header. Give the number of rows above the data: --header-rows {start} if "
            f"it is data, --header-rows {row_index + 1} if it is not. For training data, the "
            "option is --set data.header_rows=N."
        )


def format_row(cells: list[str]) -> str:
    """Return the filled `cells` as one line for a message."""
    return " | ".join(filter(None, cells))


def _is_category_column(cells: list[str]) -> bool:
    values = set(cells)
    max_value_count = min(len(cells) // 2, _MAX_CATEGORY_COUNT)
    return len(values) <= max_value_count and all(len(value.split()) <= 3 for value in values)
