"""Telling the sheets of notes in a workbook from its sheets of data."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from lowres.text.english_detection import compute_latin_ratio, is_parallel_text, sample_lines

_NOTES_TITLE = re.compile(
    r"\b(notes?|read ?me|instructions?|guidelines?|info(rmation)?|about|legend|cover|summary|"
    r"overview|change ?log|meta(data)?|licen[cs]e|credits|authors|schema|features|stat(istic)?s)\b"
)
_MAX_NOTES_ROWS = 25


@dataclass(frozen=True)
class SheetProfile:
    """What distinguishes one sheet from the others in its file."""

    title: str
    title_names_data: bool  # The title names a language or a split.
    header_names_language: bool
    text_labels: list[str]  # The header cells above `text_columns`; "" without a header.
    text_columns: list[list[str]]
    row_count: int

    @property
    def has_notes_title(self) -> bool:
        return bool(_NOTES_TITLE.search(self.title.casefold().replace("_", " ")))


def find_notes_sheets(profiles: Sequence[SheetProfile]) -> set[int]:
    """Return the indices of the `profiles` that are notes. The main sheet never is."""
    main = max(profiles, key=_rank_as_main_sheet)
    return {
        index
        for index, profile in enumerate(profiles)
        if profile is not main and _is_notes_sheet(profile, main)
    }


def _rank_as_main_sheet(profile: SheetProfile) -> tuple[int, ...]:
    return (
        bool(profile.text_columns),
        profile.header_names_language,
        not profile.has_notes_title,
        profile.row_count > _MAX_NOTES_ROWS,
        any(profile.text_labels),
        profile.title_names_data,
        profile.row_count,
    )


def _is_notes_sheet(profile: SheetProfile, main: SheetProfile) -> bool:
    has_same_labels = profile.text_labels == main.text_labels
    if profile.header_names_language or (has_same_labels and any(main.text_labels)):
        return False
    if profile.has_notes_title or not profile.text_columns:
        return True
    if profile.title_names_data or profile.row_count > _MAX_NOTES_ROWS:
        return False
    if any(compute_latin_ratio(sample_lines(column)) < 0.5 for column in profile.text_columns):
        return False
    if len(main.text_columns) > 1:
        return not is_parallel_text(profile.text_columns)
    return not has_same_labels or 2 * profile.row_count <= main.row_count
