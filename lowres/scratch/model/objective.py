"""The loss of a batch: label-smoothed cross-entropy, with optional R-Drop and guided alignment."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from lowres.scratch.model.guided_alignment import AlignmentPrior, compute_alignment_loss
from lowres.scratch.model.losses import compute_cross_entropy, compute_symmetric_kl
from lowres.scratch.model.packing import PackedBatch, PaddedBatch
from lowres.scratch.model.transformer import FunctionalTransformer
from lowres.scratch.model.weights import EMBEDDING
from lowres.text.special_tokens import PAD


class Objective(NamedTuple):
    """The loss of the model whose fp32 `parameters` have fairseq's names."""

    parameters: Mapping[str, Tensor]
    heads: int
    dtype: torch.dtype
    label_smoothing: float
    dropout: float = 0
    r_drop_weight: float = 0
    alignment_weight: float = 0
    alignment_prior: AlignmentPrior | None = None

    def compute_losses(self, batch: PaddedBatch, row_count: int | None = None) -> Tensor:
        """Return the summed loss and negative log-likelihood of `batch`, as a (2,) tensor.

        `row_count` fixes the number of packed rows.
        """
        model = FunctionalTransformer(self.parameters, self.heads, self.dropout, self.dtype)
        matrix = self.parameters[EMBEDDING]
        targets = PackedBatch(batch.target, 1, row_count).tokens
        passes = [
            model.compute_decoder_states(batch.source, batch.previous_tokens, row_count)
            for _ in range(2 if self.r_drop_weight and self.dropout else 1)
        ]
        losses = [compute_cross_entropy(s, matrix, targets, self.label_smoothing) for s in passes]
        loss, nll = (torch.stack(values).mean() for values in zip(*losses, strict=True))
        if len(passes) == 2:
            first, second = (states * (targets != PAD)[:, None] for states in passes)
            loss = loss + self.r_drop_weight * compute_symmetric_kl(first, second, matrix)
        if self.alignment_prior and batch.source is not None:
            alignments = self.alignment_prior.compute_alignments(batch.source, batch.target)
            alignment_loss = compute_alignment_loss(model.compute_alignment_scores(), alignments)
            loss = loss + self.alignment_weight * alignment_loss
        return torch.stack([loss, nll])
