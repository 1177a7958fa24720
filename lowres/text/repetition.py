"""Detecting degenerate repetition, which is common in the output of small models."""

import re
from collections import Counter
from functools import lru_cache
from itertools import pairwise

from lowres.text.normalization import make_match_key

_MAX_WORDS = 1000
_MAX_PERIOD_WORDS = 8
_MIN_FOURGRAM_COUNT = 4
_REPEATED_SYLLABLE = re.compile(r"([^\W\d]\S{0,5}?)\1{7,}")
_make_cached_key = lru_cache(maxsize=1 << 16)(make_match_key)


def has_repetition(text: str) -> bool:
    """Return whether `text` repeats itself.

    That is a word 4 times in a row, a phrase 3 times in a row, a 4-gram 4 times anywhere, or a
    syllable 8 times in a row.
    """
    words = [word for word in map(_make_cached_key, text.split()[:_MAX_WORDS]) if word]
    return _has_repeated_words(words) or _REPEATED_SYLLABLE.search(text) is not None


def _has_repeated_words(words: list[str]) -> bool:
    # Every kind of repetition has at least two bigrams that occurred before, and most text has not.
    if len(words) - 1 - len(set(pairwise(words))) < 2:
        return False
    for period in range(1, _MAX_PERIOD_WORDS + 1):
        min_run_length = 3 if period == 1 else 2 * period
        run_length = 0
        for word, later_word in zip(words, words[period:], strict=False):
            run_length = run_length + 1 if word == later_word else 0
            if run_length >= min_run_length:
                return True
    fourgram_counts = Counter(zip(words, words[1:], words[2:], words[3:], strict=False))
    return max(fourgram_counts.values(), default=0) >= _MIN_FOURGRAM_COUNT
