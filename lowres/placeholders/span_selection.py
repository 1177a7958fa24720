"""Choosing the spans of a source sentence to mask, and their replacements."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import regex

from lowres.languages import ENGLISH, get_script_pattern
from lowres.placeholders.tables import WordTables
from lowres.text.patterns import WORD

# Letters attached to a number, as in 802.11n, but not the endings of 4th or 1960s.
_SUFFIX = regex.compile(r"(?!(?i:st|nd|rd|th)|s\b)([A-Za-z]{1,4}+)(?:/[a-z]++)?(?![\d\p{Latin}])")
# An unknown word is taken for an inflection if it adds a short ending to a long training word.
_MAX_ENDING_LENGTH = 3
_MIN_STEM_LENGTH = 4

# Returns the replacement for a word, or None to apply the run's tables. The match's `string` is
# the sentence.
WordLookup = Callable[["regex.Match[str]"], str | None]


class Span(NamedTuple):
    """Character offsets in a sentence, and the text that they become in the translation."""

    start: int
    end: int
    replacement: str
    is_protected: bool

    def overlaps(self, span: "Span") -> bool:
        """Return whether this span and `span` share a character."""
        return self.start < span.end and span.start < self.end


@dataclass(frozen=True)
class SpanSelector:
    """Selects protected spans, unknown words, listed words and rare words.

    A word is rare if its training count is at most `rare_word_threshold`.
    """

    tables: WordTables
    rare_word_threshold: int = 0
    lookup: WordLookup | None = None

    def select_spans(self, text: str, protected: Sequence[tuple[int, int]]) -> list[Span]:
        """Return the spans of `text` to mask, given the bounds of its `protected` spans.

        Adjacent copied words, such as the parts of a name, form one span.
        """

        def is_copied_word(span: Span) -> bool:
            return not span.is_protected and span.replacement == text[span.start : span.end]

        spans: list[Span] = []
        for span in self._find_spans(text, protected):
            is_adjacent = spans and text[spans[-1].end : span.start] in (" ", "-")
            if is_adjacent and is_copied_word(spans[-1]) and is_copied_word(span):
                start = spans[-1].start
                spans[-1] = Span(start, span.end, text[start : span.end], False)
            else:
                spans.append(span)
        return spans

    def _find_spans(self, text: str, protected: Sequence[tuple[int, int]]) -> Iterator[Span]:
        offset = 0
        for index, (start, end) in enumerate(protected, 1):
            yield from self._find_word_spans(text, offset, start)
            limit = protected[index][0] if index < len(protected) else len(text)
            offset = min(self._skip_suffix(text, end), limit)
            yield Span(start, offset, text[start:offset], True)
        yield from self._find_word_spans(text, offset, len(text))

    def _find_word_spans(self, text: str, start: int, end: int) -> Iterator[Span]:
        has_own_script = self.tables.direction.source.has_own_script
        for match in WORD.finditer(text, start, end):
            offset = match.start()
            follows_digit = text[offset - 1 : offset].isdigit()
            if has_own_script and not follows_digit and (name := self._find_latin_stem(match[0])):
                yield Span(offset, offset + len(name), name, False)
            elif replacement := self._find_replacement(match, follows_digit):
                yield Span(offset, match.end(), replacement, False)

    def _find_replacement(self, match: "regex.Match[str]", follows_digit: bool) -> str | None:
        """Return the replacement for the word in `match`, or None to leave it to the model."""
        word = match[0]
        key = word.lower()
        is_in_training = key in self.tables.training_words
        if not is_in_training and key in self.tables.word_list:
            is_name = match.start() > 0 and not word.islower() and self._is_in_target_script(word)
            if not is_name:
                return self.tables.word_list[key]
        if self.lookup and (replacement := self.lookup(match)) is not None:
            return replacement
        if not is_in_training:
            return None if follows_digit else self._convert_to_target_script(word)
        if not self.rare_word_threshold:
            return None
        count, translation = self.tables.rare_words.get(key, (0, ""))
        return translation if 0 < count <= self.rare_word_threshold else None

    def _skip_suffix(self, text: str, number_end: int) -> int:
        """Return the end of a number's suffix. A training word is none: Mizo 2016a is "in 2016"."""
        suffix = _SUFFIX.match(text, number_end)
        if not suffix:
            return number_end
        is_letter = len(suffix[1]) == 1 and self.tables.direction.source == ENGLISH
        if is_letter or suffix[1].lower() not in self.tables.training_words:
            return suffix.end()
        return number_end

    def _find_latin_stem(self, word: str) -> str | None:
        """Return the Latin letters of a word such as NASAগী, whose ending the model translates."""
        stem = get_script_pattern(ENGLISH.script).match(word)
        if not stem or stem[0] == word or word.lower() in self.tables.word_list:
            return None
        return stem[0]

    def _convert_to_target_script(self, word: str) -> str | None:
        """Copy or transliterate an unknown `word`. Returns None to leave it to the model."""
        if self._is_in_target_script(word):
            return word if len(word) > 1 else None
        stem_lengths = range(max(len(word) - _MAX_ENDING_LENGTH, _MIN_STEM_LENGTH), len(word))
        if any(word[:length] in self.tables.training_words for length in stem_lengths):
            return None
        transliterator = self.tables.transliterator
        if not transliterator:
            return None
        if self.tables.direction.target.is_latin:
            return transliterator.back_transliterate(word)
        # An acronym is read letter by letter, which the rules do not cover.
        if word.isascii() and not word.isupper():
            return transliterator.transliterate(word)
        return None

    def _is_in_target_script(self, word: str) -> bool:
        return 2 * self.tables.direction.target.count_script_characters(word) > len(word)
