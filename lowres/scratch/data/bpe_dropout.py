"""BPE-dropout (Provilkov et al. 2020) on a batch of token ids, by undoing merges at random."""

import numpy as np

from lowres.scratch.data.noise import Ids
from lowres.text.vocabulary import Vocabulary


class BPEDropout:
    """Splits each token of `vocabulary` in two with probability `rate`, and each half again."""

    def __init__(self, vocabulary: Vocabulary, rate: float) -> None:
        self._rate = rate
        ids = vocabulary.ids
        special = {*vocabulary.get_suppressed_tokens(), "</s>"}
        # (vocabulary, 2): the ids that each token was merged from, or zeros.
        self._halves = np.zeros((len(vocabulary), 2), np.int64)
        for index, piece in enumerate(vocabulary.pieces):
            if piece not in special and not vocabulary.processor.is_byte(index):
                splits = ((piece[:offset], piece[offset:]) for offset in range(1, len(piece)))
                merges = [
                    (ids[left], ids[right]) for left, right in splits if {left, right} <= ids.keys()
                ]
                self._halves[index] = min(merges, key=max, default=(0, 0))

    def split_tokens(self, tokens: Ids, rows: Ids, rng: np.random.Generator) -> tuple[Ids, Ids]:
        """Return the text of `tokens` in smaller pieces, and the entry of `rows` for each."""
        may_split = np.ones(len(tokens), bool)
        while may_split.any():
            halves = self._halves[tokens]
            is_split = may_split & (halves[:, 0] > 0) & (rng.random(len(tokens)) < self._rate)
            repeats = np.where(is_split, 2, 1)
            tokens = tokens.repeat(repeats)
            rows = rows.repeat(repeats)
            may_split = is_split.repeat(repeats)
            tokens[may_split] = halves[is_split].ravel()
        return tokens, rows
