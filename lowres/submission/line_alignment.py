"""Detection of output lines that are shifted against their sources, or unrelated to them.

A hidden Markov model assigns each source line a state: aligned, shifted by a few lines, or
unrelated. The evidence is the length ratio (Gale and Church 1993) and the rare tokens, such as
names and numbers, that both lines contain. Lines of similar length give no evidence either way.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter

import numpy as np
import regex
from numpy.typing import NDArray
from rapidfuzz import fuzz, process

from lowres.text.normalization import make_match_key

# How many lines after its source a translation stands. None means unrelated lines.
Offset = int | None
_OFFSETS = (0, -1, 1, -2, 2, -3, 3)
_STATES: tuple[Offset, ...] = (*_OFFSETS, None)

_TOKEN = regex.compile(r"\p{L}{4,}|\d{2,}")
_MAX_RARE_TOKEN_LINES = 3
_MIN_DISTINCT_LINES = 10
# A line repeats one of the preceding lines from this similarity, in percent.
_REPETITION_WINDOW = 30
_MIN_REPETITION_SIMILARITY = 65
# To call part of a file unrelated takes this many lines, of varied log lengths.
_MIN_UNRELATED_LINES = 100
_MIN_LENGTH_DEVIATION = 0.16
_MIN_CORRELATION = 0.2
# The model: log(hypothesis length + smoothing) is linear in log(source length + smoothing).
_LENGTH_SMOOTHING = 10.0
_LENGTH_SLOPE = 0.8
_DEGREES_OF_FREEDOM = 4
# Bounds on the spread of the log length ratio of aligned lines: absolute, and relative to the
# spread for unrelated lines.
_MIN_SCALE = 0.05
_MAX_RELATIVE_SCALE = 0.85
# In nats. Set so that human translations of the 2025 test into seven languages raise no alarm.
_SHARED_TOKEN_BONUS = 2.0
_SHIFT_PENALTY = 7.5
_UNRELATED_PENALTY = 12.0
_LINE_PENALTY = 0.08


def find_misaligned_lines(
    sources: Sequence[str], hypotheses: Sequence[str]
) -> dict[Offset, list[int]]:
    """Return the 1-based numbers of the source lines at each offset other than 0.

    `sources` and `hypotheses` are normalized, and have the same length.
    """
    indices = _list_distinct_indices(sources)
    if len(indices) < _MIN_DISTINCT_LINES:
        return {}
    source_lengths = np.log([len(line) + _LENGTH_SMOOTHING for line in sources])
    hypothesis_lengths = np.log([len(line) + _LENGTH_SMOOTHING for line in hypotheses])
    emissions = np.zeros((len(sources), len(_STATES)))  # (lines, states)
    emissions[indices] = _score_lengths(source_lengths, hypothesis_lengths, indices)
    emissions[indices] += _score_shared_tokens(sources, hypotheses)[indices]
    emissions[indices, 1:] -= _LINE_PENALTY

    line_numbers: dict[Offset, list[int]] = {}
    for state, group in groupby(enumerate(_decode_states(emissions)), itemgetter(1)):
        span = [index for index, _ in group]
        offset = _STATES[state]
        if offset is None:
            # The lengths of a weak system are noisy too, but still correlate with the source's.
            sample = np.intersect1d(span, indices)
            is_conclusive = len(sample) >= len(indices) / 2 or (
                len(sample) >= _MIN_UNRELATED_LINES
                and source_lengths[sample].std() >= _MIN_LENGTH_DEVIATION
            )
            if not is_conclusive or _are_correlated(
                source_lengths[sample], hypothesis_lengths[sample]
            ):
                continue
        if offset != 0:
            line_numbers.setdefault(offset, []).extend(index + 1 for index in span)
    return line_numbers


def _list_distinct_indices(sources: Sequence[str]) -> NDArray[np.int64]:
    """Return the indices of the lines that are not blank and do not repeat an earlier line.

    A repetition is not new evidence: counting it again would multiply a coincidence.
    """
    keys = list(map(make_match_key, sources))
    seen_keys = {""}
    indices = []
    for index, key in enumerate(keys):
        recent_keys = keys[max(index - _REPETITION_WINDOW, 0) : index]
        if key not in seen_keys and not process.extractOne(
            key, recent_keys, scorer=fuzz.ratio, score_cutoff=_MIN_REPETITION_SIMILARITY
        ):
            indices.append(index)
        seen_keys.add(key)
    return np.array(indices, np.int64)


def _are_correlated(first: NDArray[np.float64], second: NDArray[np.float64]) -> bool:
    """Return whether the Pearson correlation reaches _MIN_CORRELATION, or is undefined."""
    covariance = np.mean((first - first.mean()) * (second - second.mean()))
    return bool(covariance >= _MIN_CORRELATION * first.std() * second.std() - 1e-9)


def _score_lengths(
    source_lengths: NDArray[np.float64],
    hypothesis_lengths: NDArray[np.float64],
    indices: NDArray[np.int64],
) -> NDArray[np.float64]:
    """Return the log-likelihood of the log lengths at `indices`, as (indices, states)."""
    positions = (indices[:, None] + _OFFSETS) % len(hypothesis_lengths)  # (indices, offsets)
    residuals = hypothesis_lengths[positions] - _LENGTH_SLOPE * source_lengths[indices, None]
    residuals -= residuals[:, 0].mean()
    # The length of an unrelated line is predicted by the mean alone.
    deviations = hypothesis_lengths[indices] - hypothesis_lengths[indices].mean()
    unrelated_scale = np.abs(deviations).mean()
    scale = min(np.abs(residuals).mean(0).min(), _MAX_RELATIVE_SCALE * unrelated_scale)
    scales = np.maximum([*[scale] * len(_OFFSETS), unrelated_scale], _MIN_SCALE)  # (states,)
    standardized = np.column_stack([residuals, deviations]) / scales
    # Student's t distribution, so that one very short or long output weighs little.
    log_kernel = np.log1p(standardized**2 / _DEGREES_OF_FREEDOM)
    return -np.log(scales) - (_DEGREES_OF_FREEDOM + 1) / 2 * log_kernel


def _score_shared_tokens(sources: Sequence[str], hypotheses: Sequence[str]) -> NDArray[np.float64]:
    """Return the bonus where a source and a hypothesis share a rare token, as (lines, states)."""
    source_tokens = [set(_TOKEN.findall(line.lower())) for line in sources]
    hypothesis_tokens = [set(_TOKEN.findall(line.lower())) for line in hypotheses]
    line_counts = Counter(token for tokens in source_tokens for token in tokens)
    bonuses = np.zeros((len(sources), len(_STATES)))
    for index, tokens in enumerate(source_tokens):
        rare_tokens = {token for token in tokens if line_counts[token] <= _MAX_RARE_TOKEN_LINES}
        for state, offset in enumerate(_OFFSETS):
            if rare_tokens & hypothesis_tokens[(index + offset) % len(hypotheses)]:
                bonuses[index, state] = _SHARED_TOKEN_BONUS
    return bonuses


def _decode_states(emissions: NDArray[np.float64]) -> list[int]:
    """Return the Viterbi path through `emissions`, which starts and ends in state 0."""
    costs = np.array([0, *[_SHIFT_PENALTY] * (len(_OFFSETS) - 1), _UNRELATED_PENALTY])
    transitions = -np.maximum.outer(costs, costs)  # (from, to)
    np.fill_diagonal(transitions, 0)
    scores = transitions[0]
    backpointers = []
    for emission in emissions:
        candidates = (scores + emission)[:, None] + transitions
        backpointers.append(candidates.argmax(0))
        scores = candidates.max(0)
    path = [0]
    for pointers in reversed(backpointers):
        path.append(int(pointers[path[-1]]))
    return path[:0:-1]
