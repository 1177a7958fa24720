"""The word tables that `prepare` stores for one direction."""

from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Protocol

from lowres.languages import Direction
from lowres.placeholders.spelling_variants import SpellingNormalizer
from lowres.placeholders.transliteration import Transliterator
from lowres.utils.files import read_json, read_lines

TableKind = Literal["words", "rare", "forms", "sounds"]


class TablePaths(Protocol):
    """The part of `lowres.run.layout.DataLayout` that locates the tables."""

    def get_known_words_path(self, code: str) -> Path: ...

    def get_lexicon_path(self, kind: TableKind, direction: Direction) -> Path: ...


class WordTables:
    """Tables by lower-case source word. A table that the run does not have is empty.

    `lowres.run.integrity` verifies that none of a run's tables is missing.
    """

    def __init__(self, paths: TablePaths, direction: Direction) -> None:
        self._paths = paths
        self.direction = direction
        words_path = paths.get_known_words_path(direction.source.code)
        # Only a run that was trained with placeholders has this file.
        self.has_placeholders = words_path.exists()
        self.training_words = frozenset(read_lines(words_path) if self.has_placeholders else ())
        self.word_list: dict[str, str] = self._read_table("words")
        self.spelling_normalizer = SpellingNormalizer(**self._read_table("forms"))

    @cached_property
    def rare_words(self) -> dict[str, tuple[int, str]]:
        """Each rare word's training count and translation."""
        return self._read_table("rare")

    @cached_property
    def transliterator(self) -> Transliterator | None:
        fields = self._read_table("sounds")
        return Transliterator(**fields) if fields else None

    def _read_table(self, kind: TableKind) -> dict[str, Any]:
        path = self._paths.get_lexicon_path(kind, self.direction)
        return read_json(path) if path.exists() else {}
