"""Bootstrap resampling of segments, for confidence intervals and paired significance tests."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from lowres.metrics.lexical import Metric, Statistics

RESAMPLES = 1000
SEED = 12345


def resample_scores(
    systems: Sequence[Mapping[str, Statistics]], metrics: Mapping[str, Metric]
) -> list[dict[str, NDArray[np.float64]]]:
    """Return the scores of each of `systems`, by metric name, on the same RESAMPLES resamples."""
    rng = np.random.default_rng(SEED)
    segment_count = len(systems[0]["bleu"])
    samples = [{name: np.empty(RESAMPLES) for name in metrics} for _ in systems]
    for index in range(RESAMPLES):
        draws = rng.integers(segment_count, size=segment_count)
        weights = np.bincount(draws, minlength=segment_count).astype(np.float64)  # (segments,)
        for statistics, scores in zip(systems, samples, strict=True):
            for name, metric in metrics.items():
                totals = weights @ statistics[metric.statistics_key]
                scores[name][index] = metric.compute_score(totals.tolist())
    return samples


def compute_p_value(resampled_differences: NDArray[np.float64], difference: float) -> float:
    """Return the two-sided p-value of the observed score `difference` between two systems."""
    deviations = np.abs(resampled_differences - resampled_differences.mean())
    return float(np.count_nonzero(deviations >= abs(difference)) + 1) / (RESAMPLES + 1)
