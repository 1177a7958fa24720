"""Denoising noise: span masking, and word deletion, insertion and shuffling."""

import numpy as np
from numpy.typing import NDArray

from lowres.config.sections import NoiseConfig
from lowres.text.special_tokens import MASK

Ids = NDArray[np.int64]


def add_noise(
    tokens: Ids,
    rows: Ids,
    starts_word: NDArray[np.bool_],
    noise: NoiseConfig,
    rng: np.random.Generator,
) -> tuple[Ids, Ids]:
    """Return a batch's corrupted `tokens` and the row of each, still ordered by row.

    `tokens` and `rows` have the shape (tokens,). `starts_word` is indexed by token id.
    """
    if not len(tokens):
        return tokens, rows
    is_word_start = starts_word[tokens] | (np.diff(rows, prepend=-1) != 0)
    word_of_token = np.cumsum(is_word_start) - 1
    row_of_word = rows[is_word_start]
    word_count = len(row_of_word)
    positions = np.arange(word_count)

    # Spans start at the rate that leaves each word masked with probability `noise.mask`.
    start_rate = noise.mask / (noise.mean_span * (1 - noise.mask) + noise.mask)
    span_lengths = rng.geometric(1 / noise.mean_span, word_count)
    span_lengths[rng.random(word_count) >= start_rate] = 0
    row_ends = np.searchsorted(row_of_word, row_of_word, side="right")
    is_masked = np.maximum.accumulate(np.minimum(positions + span_lengths, row_ends)) > positions
    continues_span = np.r_[False, is_masked[:-1] & (np.diff(row_of_word) == 0)]
    is_retained = ~is_masked & (rng.random(word_count) >= noise.delete)
    sort_keys = positions + rng.random(word_count) * (noise.shuffle_distance + 1)

    is_token_retained = is_retained[word_of_token]
    mask_words = np.flatnonzero(is_masked & ~continues_span)
    insertion_words = np.flatnonzero(rng.random(word_count) < noise.insert)
    ids = np.r_[
        tokens[is_token_retained],
        np.full(len(mask_words), MASK),
        rng.choice(tokens[is_word_start], len(insertion_words)),
    ]
    words = np.r_[word_of_token[is_token_retained], mask_words, insertion_words]
    order = np.lexsort((sort_keys[words], row_of_word[words]))
    return ids[order], row_of_word[words][order]
