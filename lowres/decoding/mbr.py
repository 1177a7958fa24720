"""The expected chrF of candidate translations, for minimum Bayes risk selection."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

# sacreBLEU's defaults.
_CHARACTER_ORDER = 6
_BETA = 2


def _count_ngrams(texts: Sequence[str], order: int) -> np.ndarray:
    """Return the counts (texts, distinct n-grams) of the character n-grams of `order`."""
    counters = [
        Counter(text[start : start + order] for start in range(len(text) - order + 1))
        for text in texts
    ]
    columns = {ngram: column for column, ngram in enumerate(set().union(*counters))}
    counts = np.zeros((len(texts), len(columns)), np.int32)
    for row, counter in zip(counts, counters, strict=True):
        row[[columns[ngram] for ngram in counter]] = list(counter.values())
    return counts


def compute_expected_chrf(
    candidates: Sequence[str], weights: Sequence[float] | None = None
) -> list[float]:
    """Return each of `candidates`' mean chrF, from 0 to 1, with each of them as the reference.

    `weights` has the weight of each as a reference; by default they are equal. The values are
    sacreBLEU's, which would extract the n-grams of a candidate again for every pair.
    """
    texts = ["".join(candidate.split()) for candidate in candidates]
    # (hypotheses, references). An order counts only if both texts have an n-gram of it.
    precision_sums = np.zeros((len(texts), len(texts)))
    order_counts = np.zeros_like(precision_sums)
    for order in range(1, _CHARACTER_ORDER + 1):
        counts = _count_ngrams(texts, order)
        totals = counts.sum(1, keepdims=True)
        match_counts = np.array([np.minimum(row, counts).sum(1) for row in counts])
        precision_sums += match_counts / np.maximum(totals, 1)
        order_counts += np.minimum(totals, totals.T) > 0
    precision = precision_sums / np.maximum(order_counts, 1)
    recall = precision.T
    denominator = np.maximum(_BETA**2 * precision + recall, np.finfo(float).tiny)
    scores = (1 + _BETA**2) * precision * recall / denominator
    return np.average(scores, axis=1, weights=weights).tolist()
