"""Identifying which of the served languages a text is in."""

from collections.abc import Mapping, Set
from typing import NamedTuple

from lowres.languages import ENGLISH, Language
from lowres.text.english_detection import compute_stopword_ratio
from lowres.text.normalization import normalize_text
from lowres.text.patterns import WORD

_SAMPLE_CHARACTERS = 2000
# About this fraction of English words are stopwords.
_ENGLISH_STOPWORD_RATIO = 0.3
# The coverage that is assumed for a language without a word list.
_PRIOR_COVERAGE = 0.25
_SMOOTHING = 0.01


class Detection(NamedTuple):
    """A language, and its share of the total score in percent."""

    language: Language
    confidence: float


def _score_language(text: str, language: Language, vocabulary: Set[str]) -> float:
    """Return the fraction of words in the language's script, times its coverage of them."""
    words = WORD.findall(text.lower())
    script_words = [word for word in words if language.count_script_characters(word)]
    if not script_words:
        return 0
    if vocabulary:
        coverage = sum(word in vocabulary for word in script_words) / len(script_words)
    elif language == ENGLISH:
        coverage = min(compute_stopword_ratio(text) / _ENGLISH_STOPWORD_RATIO, 1)
    else:
        coverage = _PRIOR_COVERAGE
    return len(script_words) / len(words) * (coverage + _SMOOTHING)


def detect_language(text: str, vocabularies: Mapping[Language, Set[str]]) -> list[Detection]:
    """Rank the languages of `vocabularies` for `text`. A language's word set may be empty."""
    sample = normalize_text(text[:_SAMPLE_CHARACTERS])
    scores = {
        language: _score_language(sample, language, vocabulary)
        for language, vocabulary in vocabularies.items()
    }
    total = sum(scores.values()) or 1
    detections = [
        Detection(language, round(100 * score / total, 1)) for language, score in scores.items()
    ]
    return sorted(detections, key=lambda detection: -detection.confidence)
