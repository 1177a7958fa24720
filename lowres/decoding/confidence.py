"""Reference-free quality estimation, from the search's scores and the output's coverage."""

import math
from collections.abc import Sequence

from lowres.decoding.search import Hypothesis
from lowres.text.normalization import make_match_key
from lowres.text.patterns import WORD

# Lines below this confidence are flagged for review.
LOW_CONFIDENCE = 0.35


def estimate_confidence(source: str, translation: str, hypotheses: Sequence[Hypothesis]) -> float:
    """Return a value from 0 to 1 for `translation`, whose segments' outputs are `hypotheses`.

    It is the model's probability per output character, times a coverage penalty for an output
    with less distinct text than `source`. A line that needed no model has 1, an untranslated one 0.
    """
    if not hypotheses:
        return 1.0
    if make_match_key(translation) in ("", make_match_key(source)):
        return 0.0
    log_probability = min(sum(hypothesis.log_probability for hypothesis in hypotheses), 0)
    coverage = _count_distinct_letters(translation) / max(_count_distinct_letters(source), 1)
    return min(coverage, 1) * math.exp(log_probability / len(translation))


def _count_distinct_letters(text: str) -> int:
    """Return the total length of the distinct words of `text`, so that repetition adds nothing."""
    return sum(map(len, set(WORD.findall(text.lower()))))
