"""Detecting pairs whose sides do not translate each other, with the corpus's own IBM Model 1.

Every pairing is scored leave-one-out, since its rare words would otherwise support any pairing.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from lowres.corpus.word_alignment import (
    MAX_ALIGNED_PAIRS,
    Floats,
    IBMModel1,
    IndexedSentences,
    Indices,
    extract_stems,
    split_rows,
)

# With fewer pairs than this, the translation table is too noisy to score any of them.
_MIN_PAIRS = 500
_NEIGHBOR_OFFSETS = (-3, -2, -1, 1, 2, 3)
# Log odds are in nats; a correctly aligned pair typically has 40 to 60.
_MIN_LOG_ODDS = -6
_NEIGHBOR_MARGIN = 8
_SUSPECT_QUANTILE = 0.35


def find_misaligned(english: Sequence[str], foreign: Sequence[str]) -> list[int]:
    """Return the indices at which normalized `english` and `foreign`, in file order, mismatch."""
    if len(english) < _MIN_PAIRS:
        return []
    indices: list[int] = []
    for block in np.array_split(np.arange(len(english)), len(english) // MAX_ALIGNED_PAIRS + 1):
        lines = slice(int(block[0]), int(block[-1]) + 1)
        indices += block[_flag_misaligned(english[lines], foreign[lines])].tolist()
    return indices


def _flag_misaligned(english: Sequence[str], foreign: Sequence[str]) -> NDArray[np.bool_]:
    english_stems = list(map(extract_stems, english))
    foreign_stems = list(map(extract_stems, foreign))
    english_side = IndexedSentences(english_stems)
    foreign_side = IndexedSentences(foreign_stems)
    forward = IBMModel1(english_side, foreign_side)
    backward = IBMModel1(foreign_side, english_side)

    def score_pairs(english_rows: Indices, foreign_rows: Indices) -> Floats:
        chunks = zip(split_rows(english_rows), split_rows(foreign_rows), strict=True)
        return np.concatenate(
            [
                forward.compute_log_odds(english_chunk, foreign_chunk)
                + backward.compute_log_odds(foreign_chunk, english_chunk)
                for english_chunk, foreign_chunk in chunks
            ]
        )

    # Rows that share a side, as synonyms in a word list do, recombine into other training pairs.
    # Such a pairing scores well, but is no evidence of a shift.
    training_pairs = {
        (*english_line, "", *foreign_line)
        for english_line, foreign_line in zip(english_stems, foreign_stems, strict=True)
    }

    def score_recombinations(english_rows: Indices, foreign_rows: Indices) -> Floats:
        is_training_pair = [
            (*english_stems[english_row], "", *foreign_stems[foreign_row]) in training_pairs
            for english_row, foreign_row in zip(english_rows, foreign_rows, strict=True)
        ]
        return np.where(is_training_pair, -np.inf, score_pairs(english_rows, foreign_rows))

    rows = np.arange(len(english))
    scores = score_pairs(rows, rows)
    is_misaligned = scores < _MIN_LOG_ODDS
    # Neighboring lines share a topic, so a shifted pair can score fairly well. It is detected by
    # each of its sides scoring clearly better with another line nearby.
    suspects = rows[scores < np.quantile(scores, _SUSPECT_QUANTILE)]
    thresholds = np.maximum(scores, 0) + _NEIGHBOR_MARGIN
    for shifts_english in (False, True):
        neighbor_scores = []
        for offset in _NEIGHBOR_OFFSETS:
            shifted = (suspects + offset) % len(rows)
            candidates = (shifted, suspects) if shifts_english else (suspects, shifted)
            neighbor_scores.append(score_recombinations(*candidates))
        suspects = suspects[np.max(neighbor_scores, axis=0) > thresholds[suspects]]
    is_misaligned[suspects] = True
    return is_misaligned
