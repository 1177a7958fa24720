"""One language's data as read: parallel text, monolingual text and test sources."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from lowres.languages import ENGLISH, Language
from lowres.readers.input_files import InputFile
from lowres.readers.segments import read_file_segments


@dataclass
class ParallelText:
    """Sentence pairs from one table or two aligned `files`. A side may be blank."""

    name: str
    split: str | None
    files: list[InputFile]
    line_numbers: list[int]
    english: list[str]
    foreign: list[str]
    is_external: bool = False
    # Whether the pairs come from the parent of a continued run, which has cleaned them.
    is_inherited: bool = False
    # For each pair that is a correction, by line number: 0 if its source is English, or else 1.
    correction_source_sides: dict[int, int] = field(default_factory=dict)

    def get_complete_pairs(self) -> list[tuple[str, str]]:
        """Return the (English, foreign) pairs in which neither side is blank."""
        pairs = zip(self.english, self.foreign, strict=True)
        return [
            (english, foreign) for english, foreign in pairs if english.strip() and foreign.strip()
        ]

    def select_rows(self, indices: Iterable[int]) -> "ParallelText":
        """Return a copy that has only the pairs at `indices`."""
        rows = list(indices)
        return replace(
            self,
            line_numbers=[self.line_numbers[row] for row in rows],
            english=[self.english[row] for row in rows],
            foreign=[self.foreign[row] for row in rows],
        )


@dataclass
class MonolingualText:
    """A file in one language, which is read lazily, or one `column` of a table."""

    entry: InputFile
    language: Language
    column: list[str] | None = None
    header_rows: int | None = field(default=None, kw_only=True)

    def lines(self) -> Iterator[str]:
        """Return an iterator over the segments, as they are in the file."""
        if self.column is not None:
            return iter(self.column)
        return read_file_segments(self.entry, self.language, self.header_rows)


@dataclass
class Corpus:
    """Everything that was read for `language`. `notes` name the files that were not used."""

    language: Language
    pairs: list[ParallelText] = field(default_factory=list)
    mono: list[MonolingualText] = field(default_factory=list)
    test_sources: list[MonolingualText] = field(default_factory=list)
    domain: list[MonolingualText] = field(default_factory=list)
    words: list[ParallelText] = field(default_factory=list)
    # Held-out pairs that are not scored on, but are still removed from the training data.
    unscored_pairs: list[ParallelText] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # The match keys of further held-out text: that of the parent of a continued run.
    held_out_keys: set[str] = field(default_factory=set)
    # False if the validation pairs are trained on.
    is_valid_held_out: bool = True
    other_language_files: list[InputFile] = field(default_factory=list)

    def describe_other_language_files(self) -> str:
        """Return the note on `other_language_files`."""
        names = ", ".join("/".join(file.parts) for file in self.other_language_files)
        return f"Not used: {names} (not English-{self.language.name} data)."

    def list_files(self) -> list[InputFile]:
        """Return the files of the pairs, the monolingual text and the test sources."""
        files = [file for text in (*self.pairs, *self.unscored_pairs) for file in text.files]
        return files + [text.entry for text in (*self.mono, *self.test_sources)]

    def get_split(self, split: str) -> list[ParallelText]:
        """Return the parallel texts of `split`."""
        return [text for text in self.pairs if text.split == split]

    def get_lines(self, split: str, language: Language) -> list[str]:
        """Return the side in `language` of all pairs of `split`."""
        return [
            line
            for text in self.get_split(split)
            for line in (text.english if language == ENGLISH else text.foreign)
        ]
