"""The organisers' test sources: which text is to be translated in which direction."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from lowres.languages import BUILTIN_LANGUAGES, ENGLISH, Direction, Language
from lowres.readers.column_detection import read_column_segments, read_tables
from lowres.readers.corpus import MonolingualText
from lowres.readers.file_names import FileNameInfo
from lowres.readers.input_files import InputFile, list_input_files
from lowres.readers.table import Table, format_row
from lowres.readers.tables import TABLES
from lowres.text.english_detection import compute_latin_ratio, is_english, sample_lines
from lowres.utils.errors import LowresError

logger = logging.getLogger(__name__)


@dataclass
class SourceText(MonolingualText):
    """A test source, with the position of its segments in the file or sheet `name`."""

    name: str = ""
    # The numbers of the first and the last segment's rows or lines.
    first_row: int = 1
    last_row: int = 0
    # The numbers of the first and the last row with content in any column, before any detection.
    raw_first_row: int = 1
    raw_last_row: int = 0
    # The number and text of each non-blank row that is not a segment.
    skipped_rows: list[tuple[int, str]] = field(default_factory=list)
    # The row count according to the sheet's serial numbers, if it has any.
    serial_count: int | None = None


class _Candidate(NamedTuple):
    source: SourceText
    # The non-English language of the pair, if a name or a header gives it.
    paired_language: Language | None
    is_english: bool


def find_test_sources(
    path: Path, expected: Sequence[Language], header_rows: int | None = None
) -> dict[Direction, SourceText]:
    """Return each direction's source in the file, directory or zip `path`.

    A source that names no language is taken for the `expected` ones. `header_rows` is the number
    of rows above each table's first segment, or None to detect it.
    """
    built_in_names = {name for language in BUILTIN_LANGUAGES for name in language.spellings}
    custom_languages = (language for language in expected if language.code not in built_in_names)
    custom_language = next(custom_languages, ENGLISH)
    candidates = [
        candidate
        for entry, name_info in _list_source_files(path, custom_language)
        for candidate in _read_candidates(entry, name_info, custom_language, header_rows)
        if any(map(str.strip, candidate.source.lines()))
    ]
    sources: dict[Direction, SourceText] = {}
    for source, paired_language, is_english_source in candidates:
        if not (paired_language or is_english_source or len(set(expected)) == 1):
            raise LowresError(
                f"Cannot tell the language of {source.name}. Name it like lus-en.txt."
            )
        for language in [paired_language] if paired_language else expected:
            direction = (
                Direction(ENGLISH, language) if is_english_source else Direction(language, ENGLISH)
            )
            existing = sources.setdefault(direction, replace(source, language=direction.source))
            if existing.column != source.column:
                raise LowresError(
                    f"Both {existing.name} and {source.name} are sources for {direction}. "
                    "Give a path that holds only one of them."
                )
    if not sources:
        raise LowresError(
            f"Found no test sources in {path}. Name them like en-lus.txt and lus-en.txt."
        )
    return sources


def _list_source_files(path: Path, language: Language) -> Iterator[tuple[InputFile, FileNameInfo]]:
    """Yield the files that may be test sources, and log the others."""
    name_infos = {entry: FileNameInfo.of(entry, language) for entry in list_input_files(path)}
    data_infos = [info for entry, info in name_infos.items() if entry.may_be_data]
    has_test_split = any(info.split == "test" for info in data_infos)
    has_named_pair = any(info.paired for info in data_infos)
    for entry, info in name_infos.items():
        is_other_split = has_test_split or (info.split and not entry.is_named_by_user)
        is_unlabeled = not (info.paired or info.side or entry.suffix in TABLES)
        if entry.skip_reason:
            reason = entry.skip_reason
        elif info.split != "test" and is_other_split:
            reason = "not named as a test set"
        elif info.foreign and not info.paired:
            reason = "its name gives another language"
        elif has_named_pair and is_unlabeled:
            reason = "its name gives no language"
        else:
            yield entry, info
            continue
        if entry.is_named_by_user:
            raise LowresError(f"Cannot use {entry}: {reason}.")
        logger.info(f"Not used as a test source: {entry} ({reason}).")


def _read_candidates(
    entry: InputFile, name_info: FileNameInfo, language: Language, header_rows: int | None
) -> Iterator[_Candidate]:
    """Yield the text of `entry`, or each text column of its tables."""
    if entry.suffix not in TABLES:
        lines = list(entry.read_lines())
        while lines and not lines[-1].strip():
            lines.pop()
        source = SourceText(
            entry, language, lines, name=str(entry), last_row=len(lines), raw_last_row=len(lines)
        )
        is_english_source = name_info.side == ENGLISH if name_info.side else is_english(lines)
        yield _Candidate(source, name_info.paired, is_english_source)
        return
    tables, notes = read_tables(entry, language, header_rows, holds_pairs=False)
    for note in notes:
        logger.warning(note)
    for table in tables:
        title_info = FileNameInfo.of(InputFile(entry.path, (table.title,)), language)
        labels = [label for label in table.header_languages if label and label != ENGLISH]
        paired_language = title_info.paired or name_info.paired or next(iter(labels), None)
        direction_infos = [info for info in (title_info, name_info) if info.names_direction]
        indices = table.find_text_columns()
        for index in indices:
            label = table.header_languages[index]
            if table.sheet.has_language_keys and not label:
                continue
            source = _build_table_source(entry, table, index)
            named_side = direction_infos[0].side if direction_infos and len(indices) == 1 else None
            is_own_pair = label != ENGLISH and len(labels) > 1
            yield _Candidate(
                source,
                label if label and is_own_pair else paired_language,
                _is_english_column(list(source.lines()), label or named_side),
            )


def _is_english_column(segments: list[str], named_language: Language | None) -> bool:
    """Decide by the text where it is clear: a header such as `Into Khasi` names the target."""
    if compute_latin_ratio(sample_lines(segments)) < 0.5:
        return False
    if named_language is None:
        return is_english(segments)
    if named_language != ENGLISH:
        return is_english(segments, min_stopword_ratio=0.15)
    is_long_text = len(sample_lines(segments).split()) >= 40
    return not is_long_text or is_english(segments, min_stopword_ratio=0.03)


def _build_table_source(entry: InputFile, table: Table, column_index: int) -> SourceText:
    segments = read_column_segments(table, column_index)
    first_row = table.rows[0][0]
    last_row = table.rows[len(segments) - 1][0]
    raw_row_numbers = [number for number, cells in table.sheet.rows if any(map(str.strip, cells))]
    serial_numbers = list(table.serial_numbers.values())
    return SourceText(
        entry,
        table.language,
        segments,
        name=table.name,
        first_row=first_row,
        last_row=last_row,
        raw_first_row=raw_row_numbers[0],
        raw_last_row=raw_row_numbers[-1],
        skipped_rows=[
            (number, format_row(cells))
            for number, cells in table.all_rows
            if any(cells) and not first_row <= number <= last_row
        ],
        serial_count=serial_numbers[-1] - serial_numbers[0] + 1 if serial_numbers else None,
    )
