"""Lexical back-translation: a monolingual sentence is the target, and its gloss the source.

It needs no trained model, so monolingual text is used from the first update. The gloss is sampled
and locally shuffled, which leaves word choice and word order for the model to learn. Words with no
translation stay on both sides, as text or as placeholders, which teaches the model to copy them.
"""

import random
from bisect import bisect
from functools import cache
from itertools import accumulate
from typing import NamedTuple

import regex

from lowres.placeholders.bilingual_lexicon import Lexicon, make_word_key
from lowres.text.patterns import FULL_STOPS, WORD
from lowres.text.protected_spans import find_protected_spans
from lowres.text.special_tokens import NUMBER_PLACEHOLDERS, WORD_PLACEHOLDERS

_WORD_SPLITTER = regex.compile(f"({WORD.pattern})")
_MIN_SAMPLED_PROBABILITY = 0.03
# The probability of masking a content word, without and with a translation.
_MASK_UNTRANSLATED = 0.65
_MASK_TRANSLATED = 0.12
_MAX_SHUFFLE_DISTANCE = 3
_MAX_INSERTION_RATE = 0.3


class _Distribution(NamedTuple):
    words: list[str]
    cumulative_weights: list[float]

    @classmethod
    def from_weights(cls, weights: dict[str, float]) -> "_Distribution":
        return cls(list(weights), list(accumulate(weights.values())))

    def sample_word(self, rng: random.Random) -> str:
        threshold = rng.random() * self.cumulative_weights[-1]
        return self.words[bisect(self.cumulative_weights, threshold, hi=len(self.words) - 1)]


class LexicalBacktranslator:
    """`lexicon` translates from the monolingual text's language into that of the synthetic source.

    `full_stop` ends the synthetic sources. A word with no translation is copied as text only if
    the languages share a script (`shares_script`), or if the vocabulary lacks placeholders.
    """

    def __init__(
        self, lexicon: Lexicon, full_stop: str, shares_script: bool, has_placeholders: bool
    ) -> None:
        self._lexicon = lexicon
        self._full_stop = full_stop
        self._shares_script = shares_script
        self._has_placeholders = has_placeholders
        self._rng = random.Random(0)
        self._get_distribution = cache(self._build_distribution)
        # The function words that translate nothing, such as articles, are inserted at random.
        words = lexicon.target
        unaligned_counts = {
            words.entries[key].form: words.get_parallel_count(key)
            * max(1 - sum(lexicon.reverse.get_translations(key).values()), 0)
            for key in sorted(words.function_words)
        }
        self._insertions = _Distribution.from_weights(unaligned_counts)
        self._insertion_rate = min(
            sum(unaligned_counts.values()) / max(words.parallel_total, 1), _MAX_INSERTION_RATE
        )

    def _build_distribution(self, word: str) -> _Distribution | None:
        """The glosses of `word`, in which the empty string deletes it. None means copying it."""
        lexicon = self._lexicon
        key = make_word_key(word)
        is_function_word = key in lexicon.source.function_words
        best = lexicon.translate_word(word)
        if not is_function_word and (best in (None, word) or lexicon.is_loanword(key)):
            return None
        weights = {
            form: probability
            for translation, probability in lexicon.get_translations(key).items()
            if (form := lexicon.target.entries[translation].form) == best
            or (
                probability >= _MIN_SAMPLED_PROBABILITY
                and (is_function_word or translation not in lexicon.target.function_words)
            )
        }
        if is_function_word:
            weights[""] = max(1 - sum(weights.values()), 0)
        return _Distribution.from_weights(weights)

    def make_pair(self, text: str) -> tuple[str, str] | None:
        """Return a synthetic source and the masked target for the normalized sentence `text`.

        Returns None if `text` has more protected spans than there are number placeholders.
        """
        rng = self._rng
        spans = find_protected_spans(text) if self._has_placeholders else []
        if len(spans) > len(NUMBER_PLACEHOLDERS):
            return None
        placeholders = rng.sample(NUMBER_PLACEHOLDERS, len(spans))
        for span, placeholder in zip(reversed(spans), placeholders, strict=True):
            text = text[: span.start] + placeholder + text[span.end :]
        # Separators are at the even indices, and words at the odd ones.
        target = _WORD_SPLITTER.split(text)
        source = self._gloss_and_mask(target)
        self._shuffle_words(source)
        source_text = " ".join("".join(source).split())
        if source_text.endswith(tuple(FULL_STOPS)):
            source_text = source_text[:-1].rstrip() + self._full_stop
        return source_text, "".join(target)

    def _gloss_and_mask(self, target: list[str]) -> list[str]:
        """Return the source's parts, and put the same placeholders into `target` in place."""
        rng = self._rng
        source = target.copy()
        placeholders = rng.sample(
            WORD_PLACEHOLDERS, len(WORD_PLACEHOLDERS) if self._has_placeholders else 0
        )
        # The index of the previous word's group, if that word was copied.
        group_index = None
        for index in range(1, len(target), 2):
            word = target[index]
            distribution = self._get_distribution(word)
            if distribution is None and group_index and target[index - 1] in (" ", "-"):
                # Adjacent copied words, such as the parts of a name, move and are masked together.
                if source[group_index] not in WORD_PLACEHOLDERS:
                    source[group_index] += target[index - 1] + word
                else:
                    target[index - 1 : index + 1] = "", ""
                source[index - 1 : index + 1] = " ", ""
                continue
            group_index = None if distribution else index
            if distribution is None:
                mask_probability = _MASK_UNTRANSLATED if self._shares_script else 1
            else:
                is_function_word = make_word_key(word) in self._lexicon.source.function_words
                mask_probability = 0 if is_function_word else _MASK_TRANSLATED
            if placeholders and rng.random() < mask_probability:
                source[index] = target[index] = placeholders.pop()
            elif distribution:
                source[index] = distribution.sample_word(rng)
                if rng.random() < self._insertion_rate:
                    source[index] = f"{self._insertions.sample_word(rng)} {source[index]}"
        return source

    def _shuffle_words(self, parts: list[str]) -> None:
        """Move each word of `parts` a short distance, but never across punctuation."""
        keys = []
        offset = 0
        for index in range(1, len(parts), 2):
            offset += 1 if parts[index - 1] == " " else _MAX_SHUFFLE_DISTANCE
            keys.append((offset + self._rng.random() * _MAX_SHUFFLE_DISTANCE, parts[index]))
        parts[1::2] = [word for _, word in sorted(keys)]
