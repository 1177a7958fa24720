"""Word translation probabilities and word frequencies for one translation direction."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property, lru_cache
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from lowres.languages import ENGLISH, Direction
from lowres.placeholders.spelling_variants import strip_accents
from lowres.text.patterns import WORD
from lowres.utils.files import read_json, write_json

# Added to a word's count, so that the translations of a rare word have low probabilities.
_SMOOTHING_COUNT = 5
# A word whose best translation is less probable than this has no usable translation.
MIN_TRANSLATION_PROBABILITY = 0.11
# Either conditional probability above this makes two words plausible translations.
_MIN_PLAUSIBLE_PROBABILITY = 0.015
# A word with a translation this probable is rarely written unless the source calls for it.
_RELIABLE_PROBABILITY = 0.35
_MIN_LOANWORD_FREQUENCY_RATIO = 0.2
_MIN_FALSE_FRIEND_COUNT = 50
_MIN_COPY_SHARE = 0.01
_FUNCTION_WORD_FREQUENCY = 0.0015
_MAX_FUNCTION_WORD_RANK_SHARE = 0.05


@lru_cache(maxsize=1 << 18)
def make_word_key(word: str) -> str:
    """Return `word` in lower case and without Latin accents."""
    return word.lower() if word.isascii() else strip_accents(word.lower())


class WordEntry(NamedTuple):
    """A word's most frequent spelling, and its counts in the pairs and in monolingual text."""

    form: str
    parallel_count: int
    monolingual_count: int


class WordTable:
    """One language's words, indexed by `make_word_key`."""

    def __init__(self, entries: Mapping[str, WordEntry]) -> None:
        self.entries = entries

    @cached_property
    def parallel_total(self) -> int:
        return sum(map(attrgetter("parallel_count"), self.entries.values()))

    @cached_property
    def _monolingual_total(self) -> int:
        return sum(map(attrgetter("monolingual_count"), self.entries.values()))

    def get_parallel_count(self, key: str) -> int:
        return self.entries[key].parallel_count if key in self.entries else 0

    def get_frequency(self, key: str) -> float:
        """The relative frequency of `key` in the monolingual text, or in the pairs without any."""
        if key not in self.entries:
            return 0
        if self._monolingual_total:
            return self.entries[key].monolingual_count / self._monolingual_total
        return self.entries[key].parallel_count / self.parallel_total

    @cached_property
    def function_words(self) -> frozenset[str]:
        """The lower-case words that are frequent both in the pairs and in monolingual text."""
        min_count = _FUNCTION_WORD_FREQUENCY * self.parallel_total
        frequent = [
            key
            for key, entry in self.entries.items()
            if entry.parallel_count > min_count / 3
            and self.get_frequency(key) > _FUNCTION_WORD_FREQUENCY
            and (len(key) == 1 or not entry.form[0].isupper())
        ]
        frequent.sort(key=self.get_frequency, reverse=True)
        return frozenset(frequent[: int(_MAX_FUNCTION_WORD_RANK_SHARE * len(self.entries))])


class Lexicon:
    """`link_counts[source_key][target_key]` is how often the two words were aligned."""

    def __init__(
        self,
        source_words: Mapping[str, WordEntry],
        target_words: Mapping[str, WordEntry],
        link_counts: Mapping[str, Mapping[str, float]],
    ) -> None:
        self.source = WordTable(source_words)
        self.target = WordTable(target_words)
        self._link_counts = link_counts
        self._best_translations: dict[str, str | None] = {}

    @classmethod
    def load(cls, path: Path, direction: Direction) -> "Lexicon":
        """Read the lexicon that `save` wrote to `path`, oriented along `direction`."""
        stored = read_json(path)
        english, foreign = (
            dict(zip(stored[side], map(WordEntry._make, stored[side].values()), strict=True))
            for side in ("english", "foreign")
        )
        lexicon = cls(english, foreign, stored["links"])
        return lexicon if direction.source == ENGLISH else lexicon.reverse

    def save(self, path: Path) -> None:
        """Write this English-to-foreign lexicon to `path`."""
        stored = {
            "english": self.source.entries,
            "foreign": self.target.entries,
            "links": self._link_counts,
        }
        write_json(path, stored)

    @cached_property
    def reverse(self) -> "Lexicon":
        """The lexicon of the opposite direction."""
        transposed: dict[str, dict[str, float]] = defaultdict(dict)
        for source_key, row in self._link_counts.items():
            for target_key, count in row.items():
                transposed[target_key][source_key] = count
        opposite = Lexicon(self.target.entries, self.source.entries, dict(transposed))
        opposite.reverse = self
        return opposite

    def get_translations(self, key: str) -> dict[str, float]:
        """Return P(target key | source `key`). The missing mass is that of no translation."""
        row = self._link_counts.get(key, {})
        total = max(self.source.get_parallel_count(key), sum(row.values())) + _SMOOTHING_COUNT
        return {target_key: count / total for target_key, count in row.items()}

    def translate_word(self, word: str) -> str | None:
        """Return the most probable translation of `word`, or None if it has no usable one."""
        key = make_word_key(word)
        if key not in self._best_translations:
            translations = self.get_translations(key)
            candidate = max(translations, key=translations.__getitem__, default=key)
            is_usable = translations.get(candidate, 0) >= MIN_TRANSLATION_PROBABILITY
            self._best_translations[key] = candidate if is_usable else None
        if (best := self._best_translations[key]) is None:
            return None
        return word if best == key else self.target.entries[best].form

    def is_loanword(self, key: str) -> bool:
        """Whether the target language uses source word `key` often enough to leave it unchanged."""
        copy_count = self._link_counts.get(key, {}).get(key, 0)
        count = min(self.source.get_parallel_count(key), self.target.get_parallel_count(key))
        if count >= _MIN_FALSE_FRIEND_COUNT and copy_count < _MIN_COPY_SHARE * count:
            return False  # An unrelated target word with the same spelling, such as Khasi "long".
        frequency = self.target.get_frequency(key)
        return frequency > _MIN_LOANWORD_FREQUENCY_RATIO * self.source.get_frequency(key)

    def gloss_text(self, text: str) -> str:
        """Translate `text` word for word. A word with no usable translation is copied."""
        return WORD.sub(lambda match: self.translate_word(match[0]) or match[0], text)

    def is_plausible_translation(self, source_key: str, target_key: str) -> bool:
        """Whether the two words are equal, or were aligned in a fair share of either's uses."""
        count = self._link_counts.get(source_key, {}).get(target_key, 0)
        uses = min(
            self.source.get_parallel_count(source_key), self.target.get_parallel_count(target_key)
        )
        threshold = _MIN_PLAUSIBLE_PROBABILITY * (uses + _SMOOTHING_COUNT)
        return source_key == target_key or count > threshold

    def compute_coverage(self, source: str, output: str) -> float:
        """Return the fraction of the translatable content words of `source` that `output` has."""
        output_keys = set(map(make_word_key, WORD.findall(output)))
        keys = [
            key
            for word in WORD.findall(source)
            if (key := make_word_key(word)) not in self.source.function_words
            and self.translate_word(word)
        ]
        covered = [
            key
            for key in keys
            if any(
                self.is_plausible_translation(key, candidate)
                for candidate in output_keys.intersection([key, *self._link_counts[key]])
            )
        ]
        return len(covered) / len(keys) if keys else 1

    def find_unsupported_words(self, source: str, output: str) -> list[str]:
        """Return the content words of `output` that no word of `source` accounts for.

        Only words with a reliable translation are considered, since the absence of a rare or
        freely translated word's counterpart is no evidence of hallucination.
        """
        source_keys = set(map(make_word_key, WORD.findall(source)))

        def is_unsupported(key: str) -> bool:
            probabilities = self.reverse.get_translations(key).values()
            return (
                key not in self.target.function_words
                and max(probabilities, default=0) >= _RELIABLE_PROBABILITY
                and not any(self.is_plausible_translation(word, key) for word in source_keys)
            )

        return [word for word in WORD.findall(output) if is_unsupported(make_word_key(word))]
