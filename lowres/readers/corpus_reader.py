"""Assigning each of the user's files a role in one language's corpus."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from lowres.languages import ENGLISH, Language
from lowres.readers.column_detection import find_pair_columns, read_tables
from lowres.readers.corpus import Corpus, MonolingualText, ParallelText
from lowres.readers.corrections import read_corrections
from lowres.readers.escapes import unescape_text
from lowres.readers.file_grouping import (
    NamedFile,
    are_aligned_sides,
    group_files,
    list_corpus_files,
    may_be_table,
)
from lowres.readers.file_names import (
    HELD_OUT_SPLITS,
    FileNameInfo,
    get_root_path,
    is_in_external_directory,
)
from lowres.readers.input_files import InputFile
from lowres.readers.segments import read_file_segments
from lowres.readers.split_column import add_monolingual_text, find_row_splits
from lowres.readers.table import Table
from lowres.readers.tables import TABLES
from lowres.text.english_detection import find_english_column, is_english
from lowres.utils.errors import LowresError

_LANGUAGE_SAMPLE_LINES = 2000


def read_corpus(
    paths: Sequence[Path],
    language: Language,
    columns: tuple[int, int] | None = None,
    unnamed_split: str = "train",
    header_rows: int | None = None,
) -> Corpus:
    """Read everything in `paths` that belongs to `language`.

    Args:
        paths: Files, directories, archives, or stems of aligned files.
        language: The non-English language.
        columns: The 1-based English and foreign columns of tables. Default: detected.
        unnamed_split: The split of pairs whose name gives none. With `test`, such a file in one
            language is a test source.
        header_rows: The number of rows above a table's data. Default: detected.

    Returns:
        The corpus, whose `notes` name each file that is not used. If such a file is itself one of
        `paths`, LowresError is raised instead.
    """
    reader = _CorpusReader(Corpus(language), columns, unnamed_split, header_rows)
    reader.read_files(list_corpus_files(paths, language))
    return reader.corpus


@dataclass
class _CorpusReader:
    corpus: Corpus
    columns: tuple[int, int] | None
    unnamed_split: str
    header_rows: int | None

    def read_files(self, files: list[InputFile]) -> None:
        for file in files:
            if file.skip_reason:
                self.skip_file(file, file.skip_reason)
        data_files = []
        correction_texts = []
        for file in files:
            if file.skip_reason:
                continue
            if (corrections := read_corrections(file, self.corpus.language)) is None:
                data_files.append(file)
            elif corrections.english:
                correction_texts.append(corrections)
            else:
                self.skip_file(file, f"it has no {self.corpus.language.name} corrections")
        groups, sidecars = group_files(data_files, self.corpus.language)
        for file in sidecars:
            self.skip_file(file, "a sidecar, or another language's file")
        for group in groups:
            self.read_group(group)
        self.assign_unnamed_splits()
        self.corpus.pairs += correction_texts
        if self.corpus.other_language_files:
            self.corpus.notes.append(self.corpus.describe_other_language_files())

    def skip_file(self, file: InputFile, reason: str) -> None:
        if file.is_named_by_user:
            raise LowresError(f"Cannot use {file}: {reason}.")
        self.corpus.notes.append(f"Not used: {file} ({reason}).")

    def read_group(self, group: list[NamedFile]) -> None:
        """Read files named alike but for their language: two aligned sides, or separate files."""
        language = self.corpus.language
        members = [member for member in group if not member.info.foreign]
        sides = [member.info.side for member in members]
        split = members[0].info.split if members else None
        if len(members) < len(group) and split != "mono" and language not in sides:
            members = []  # The English side of another language's corpus.
        for file, info in group:
            if (file, info) in members:
                continue
            if file.is_named_by_user and info.foreign:
                self.skip_file(file, f"its name says it is not {language.name}; check --lang")
            self.corpus.other_language_files.append(file)

        if split != "mono" and are_aligned_sides(members, language):
            self.read_aligned_files(sorted(members, key=lambda m: m.info.side == language))
        elif len(set(sides)) < len(sides) and language in sides and ENGLISH in sides:
            names = ", ".join(str(member.file) for member in members)
            raise LowresError(f"Cannot tell which files pair up: {names}. Keep one per language.")
        else:
            for file, info in members:
                self.read_single_file(file, info)

    def read_aligned_files(self, members: list[NamedFile]) -> None:
        files = [member.file for member in members]
        info = members[0].info
        sides = [
            list(read_file_segments(file, language, self.header_rows))
            for file, language in zip(files, (ENGLISH, self.corpus.language), strict=True)
        ]
        shorter, longer = sorted(sides, key=len)
        if any(map(str.strip, longer[len(shorter) :])):
            raise LowresError(
                f"{files[0]} has {len(sides[0]):,} lines and {files[1]} has {len(sides[1]):,}. "
                "The two sides must match line for line."
            )
        del longer[len(shorter) :]
        english_index = find_english_column(sides)
        if english_index is None and not info.side:
            raise LowresError(
                f"Cannot tell whether {files[0]} or {files[1]} is English. "
                f"End their names in .en and .{self.corpus.language.code}."
            )
        if english_index == 1:
            sides.reverse()
            if info.side:
                self.corpus.notes.append(f"{files[1]} holds the English, despite its name.")
        line_numbers = list(range(1, len(shorter) + 1))
        name = " + ".join(map(str, files))
        self.add_pairs(
            ParallelText(name, info.split, files, line_numbers, sides[0], sides[1]), info
        )

    def add_pairs(self, text: ParallelText, info: FileNameInfo | None) -> None:
        """Add `text`, unless `info`, which gave it its split, is ambiguous."""
        if info and info.is_split_ambiguous and self.unnamed_split == "train":
            reason = "its name may mean held-out text; name it train, valid or test"
            for file in text.files:
                self.skip_file(file, reason)
            return
        text.english = list(map(unescape_text, text.english))
        text.foreign = list(map(unescape_text, text.foreign))
        text.is_external = any(map(is_in_external_directory, text.files))
        self.corpus.pairs.append(text)

    def read_single_file(self, file: InputFile, info: FileNameInfo) -> None:
        language = self.corpus.language
        code = language.code
        notes: list[str] = []
        has_one_language = info.split == "mono" and info.side and not info.names_direction
        if not has_one_language and may_be_table(file) and self.read_table_file(file, info, notes):
            self.corpus.notes += notes
        elif info.split in ("mono", "test") or self.unnamed_split == "test":
            side = info.side
            if side is None or (info.split == "mono" and info.names_direction):
                segments = read_file_segments(file, None, self.header_rows)
                sample = list(islice(segments, _LANGUAGE_SAMPLE_LINES))
                side = ENGLISH if is_english(sample) else language
            text = MonolingualText(file, side, header_rows=self.header_rows)
            if info.split == "mono":
                add_monolingual_text(self.corpus, text)
            else:
                self.corpus.test_sources.append(text)
        elif file.suffix in TABLES:
            self.skip_file(file, f"it has no pair of English and {language.name} columns")
        elif info.split and info.side:
            raise LowresError(
                f"{file} has no other side. Name the two {info.split}.en and {info.split}.{code}, "
                f"or name monolingual text mono.{info.side.code}."
            )
        else:
            self.skip_file(file, f"name pairs train.en and train.{code}, other text mono.{code}")

    def read_table_file(self, file: InputFile, info: FileNameInfo, notes: list[str]) -> bool:
        """Read the pairs of `file`, adding to `notes`. Return False if it may be monolingual."""
        language = self.corpus.language
        tables, skipped_notes = read_tables(file, language, self.header_rows)
        notes += skipped_notes
        is_parallel = not tables
        for table in tables:
            title = FileNameInfo.of(InputFile(file.path, (table.title,)), language)
            # No title or column moves the rows of a held-out file into the training data.
            is_title_ignored = not title.split or (title.split == "train" and info.is_held_out)
            split_info = info if is_title_ignored else title
            if table.find_foreign_language() or (
                title.foreign and not table.find_labeled_columns(language)
            ):
                reason = "it is headed with another language"
            elif not (columns := self.select_columns(table, split_info.split)):
                notes.append(f"Not used: {table.name} (no two columns of sentences).")
                continue
            elif split_info.split == "mono":
                reason = "it has pairs but is named as monolingual text; rename it to train on it"
            else:
                reason = ""
                self.read_table(table, file, columns, split_info)
            is_parallel = True
            if reason:
                notes.append(f"Not used: {table.name} ({reason}).")
        return is_parallel

    def select_columns(self, table: Table, split: str | None) -> tuple[int, int] | None:
        if not table.rows:
            return None
        if split != "mono":
            return find_pair_columns(table, self.columns)
        try:
            return find_pair_columns(table, None)
        except LowresError:
            return None  # Several columns in one language, such as a title and a text.

    def read_table(
        self, table: Table, file: InputFile, columns: tuple[int, int], info: FileNameInfo
    ) -> None:
        english, foreign = map(table.get_column, columns)
        line_numbers = [number for number, _ in table.rows]
        text = ParallelText(table.name, info.split, [file], line_numbers, english, foreign)
        filled_rows = [row for row in range(len(english)) if english[row] or foreign[row]]
        row_splits = find_row_splits(table, columns, self.corpus.language)
        if row_splits is None:
            self.add_pairs(text.select_rows(filled_rows), info)
            return
        rows_by_split = defaultdict(list)
        for row in filled_rows:
            keeps_file_split = info.is_held_out and row_splits[row] not in HELD_OUT_SPLITS
            rows_by_split[info.split if keeps_file_split else row_splits[row]].append(row)
        for split, rows in rows_by_split.items():
            if split in ("train", *HELD_OUT_SPLITS):
                part = replace(text, name=f"{table.name} ({split} rows)", split=split)
                self.add_pairs(part.select_rows(rows), None)
            else:
                self.corpus.notes.append(
                    f"Not used: {len(rows):,} row(s) of {table.name}, from row "
                    f"{line_numbers[rows[0]]} (the split column is not train, valid or test)."
                )

    def assign_unnamed_splits(self) -> None:
        """Give `unnamed_split` to pairs without a split, unless named ones are beside them."""
        split = self.unnamed_split
        named_roots = {
            (get_root_path(text.files[0]), text.is_external)
            for text in self.corpus.get_split(split)
        }
        for text in [text for text in self.corpus.pairs if text.split is None]:
            file = text.files[0]
            root = get_root_path(file)
            has_named_sibling = named_roots & {(root, False), (root, text.is_external)}
            if has_named_sibling and not file.is_named_by_user:
                self.corpus.pairs.remove(text)
                self.skip_file(file, "its name gives no split; to train on it, give it as --data")
            elif split == "train" and len(self.corpus.pairs) > 1 and not file.is_named_by_user:
                self.corpus.notes.append(f"Training on {text.name}, whose name gives no split.")
            text.split = split
