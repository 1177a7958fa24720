"""Guided alignment: head 0 of each cross-attention layer is trained toward IBM Model 1.

A small corpus teaches alignment slowly through the translation loss alone (Garg et al. 2019).
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from lowres.corpus.token_file import TokenFile
from lowres.corpus.word_alignment import BLOCK_PAIRS, compute_translation_table
from lowres.text.special_tokens import PLACEHOLDERS

# A target token with this total affinity to its source is guided at half strength.
_NULL_ALIGNMENT_MASS = 0.0005
# In nats. The limit keeps the loss finite at padding, whose attention is zero.
_MAX_NEGATIVE_LOG_ATTENTION = 30


class AlignmentPrior:
    """A symmetric table of affinities between `pieces`, estimated from `corpora`.

    Each corpus is its English token file, then its foreign one.
    """

    def __init__(self, corpora: Sequence[Sequence[TokenFile]], pieces: Sequence[str]) -> None:
        stride = sum(len(english) for english, _ in corpora) // BLOCK_PAIRS + 1
        english_lines, foreign_lines = (
            [line for corpus in corpora for line in _read_pieces(corpus[side], pieces, stride)]
            for side in (0, 1)
        )
        english, foreign, affinities = compute_translation_table(english_lines, foreign_lines)
        # Entry 0 is empty, and serves every piece that is too rare to have an entry.
        entries = dict.fromkeys(["", *sorted(PLACEHOLDERS), *english, *foreign])
        indices = {piece: index for index, piece in enumerate(entries)}
        table = np.zeros((len(indices), len(indices)), np.float32)
        cells = np.ix_(*([indices[piece] for piece in side[1:]] for side in (english, foreign)))
        table[cells] = affinities[1:, 1:]
        placeholder_indices = [indices[placeholder] for placeholder in PLACEHOLDERS]
        table[placeholder_indices, placeholder_indices] = 0.5
        self._table = torch.from_numpy(table + table.T)  # (entries, entries)
        self._indices = torch.tensor([indices.get(piece, 0) for piece in pieces])

    def compute_alignments(self, source: Tensor, target: Tensor) -> Tensor:
        """Return P(source position | target token): (sentences, target_length, source_length)."""
        self._table = self._table.to(source.device)
        self._indices = self._indices.to(source.device)
        source_indices = self._indices[source]
        target_indices = self._indices[target]
        affinities = self._table[target_indices[:, :, None], source_indices[:, None, :]]
        return affinities / (affinities.sum(-1, keepdim=True) + _NULL_ALIGNMENT_MASS)


def _read_pieces(file: TokenFile, pieces: Sequence[str], stride: int) -> list[list[str]]:
    line_indices = np.arange(0, len(file), stride)
    lines = np.split(file.take(line_indices)[0], np.cumsum(file.lengths[line_indices])[:-1])
    return [[pieces[token] for token in line.tolist()] for line in lines]


def compute_alignment_loss(scores: Sequence[Tensor], alignments: Tensor) -> Tensor:
    """Return the cross-entropy of each layer's attention `scores` against `alignments`.

    It is summed over target tokens and averaged over layers.
    """
    log_attention = torch.stack(list(scores)).log_softmax(-1, alignments.dtype)
    return -(log_attention.clamp(min=-_MAX_NEGATIVE_LOG_ATTENTION).mean(0) * alignments).sum()
