"""Telling English from the other language of a pair, by script and stopword frequency."""

import re
from collections.abc import Sequence

from lowres.languages import ENGLISH

# English stopwords, without those that Mizo, Khasi or Irish also use (a, an, in, is, do).
_STOPWORDS = frozenset(
    """the of and to that was were are been for with his they this from have has had not you your
    what which will would there their by it be at we she he my me or but on can how who""".split()
)
_SAMPLE_LINES = 2000
_MAX_PARALLEL_LENGTH_RATIO = 2.2


def sample_lines(lines: Sequence[str]) -> str:
    """Return a few thousand evenly spaced `lines`, joined by spaces."""
    return " ".join(lines[:: max(len(lines) // _SAMPLE_LINES, 1)])


def compute_latin_ratio(text: str) -> float:
    """Return the share of the letters of `text` that are in the Latin script."""
    return ENGLISH.count_script_characters(text) / max(sum(map(str.isalpha, text)), 1)


def compute_stopword_ratio(text: str) -> float:
    """Return the share of the words of `text` that are English stopwords."""
    words = re.findall(r"[^\W\d_]+", text.lower())
    return sum(word in _STOPWORDS for word in words) / max(len(words), 1)


def is_english(lines: Sequence[str], min_stopword_ratio: float = 0.1) -> bool:
    """Whether `lines` reach `min_stopword_ratio`. English has about 0.3, others under 0.05."""
    return compute_stopword_ratio(sample_lines(lines)) >= min_stopword_ratio


def find_english_column(columns: Sequence[Sequence[str]]) -> int | None:
    """Return the index of the English one of `columns`, or None if the text does not tell."""
    texts = [sample_lines(column) for column in columns]
    latin_indices = [index for index, text in enumerate(texts) if compute_latin_ratio(text) > 0.6]
    if len(latin_indices) < 2:
        return latin_indices[0] if latin_indices else None
    ratios = {index: compute_stopword_ratio(texts[index]) for index in latin_indices}
    best_index, second_index = sorted(ratios, key=ratios.__getitem__, reverse=True)[:2]
    is_clear = ratios[best_index] >= max(0.03, 2 * ratios[second_index])
    return best_index if is_clear else None


def is_parallel_text(columns: Sequence[Sequence[str]]) -> bool:
    """Whether `columns` read as English and a translation, and not as keys and values."""
    if len(columns) < 2 or find_english_column(columns) is None:
        return False
    longest, second_longest = sorted((len("".join(column)) for column in columns), reverse=True)[:2]
    return longest <= _MAX_PARALLEL_LENGTH_RATIO * second_longest
