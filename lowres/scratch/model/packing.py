"""Packed batches: sentences are concatenated, so that only attention sees padding.

Once `row_count` is specified, no shape depends on tensor values, so CUDA graphs can capture it.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from lowres.text.special_tokens import PAD

# Matrix kernels are compiled for each shape; rounding the row count lets batches share them.
ROW_MULTIPLE = 64


class PaddedBatch(NamedTuple):
    """Right-padded token ids, each (sentences, length). A language model has no `source`."""

    target: Tensor
    previous_tokens: Tensor
    source: Tensor | None = None


class _PermuteRows(torch.autograd.Function):
    """A row gather whose gradient is the inverse gather, not autograd's scatter-add.

    That is exact because only filler and padding are copied twice, and neither has a gradient.
    """

    @staticmethod
    def forward(ctx: Any, values: Tensor, indices: Tensor, inverse: Tensor) -> Tensor:
        ctx.inverse = inverse
        return values.index_select(0, indices)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return gradients[0].index_select(0, ctx.inverse), None, None


class PackedBatch:
    """Converts `padded_tokens` (sentences, length) between packed rows and attention's layout.

    `row_count` must exceed the number of tokens. The remaining rows are filler, which padding
    maps to. One empty sentence is appended, so that filler always has padding to map to.
    """

    def __init__(self, padded_tokens: Tensor, heads: int, row_count: int | None = None) -> None:
        tokens = F.pad(padded_tokens, (0, 0, 0, 1), value=PAD)
        device = tokens.device
        self.is_token = tokens != PAD  # (sentences + 1, length)
        self.sentence_count, self.length = tokens.shape
        self.heads = heads
        token_counts = self.is_token.flatten().cumsum(0)
        row_count = row_count or (int(token_counts[-1]) // ROW_MULTIPLE + 1) * ROW_MULTIPLE
        ordinals = torch.arange(1, row_count + 1, device=device)
        offsets = torch.searchsorted(token_counts, ordinals).clamp(max=len(token_counts) - 1)
        self.tokens = tokens.flatten()[offsets]  # (rows,)
        self.positions = offsets % self.length  # (rows,)

        head_indices = torch.arange(heads, device=device)
        sentence_indices = offsets // self.length
        head_offsets = (sentence_indices[:, None] * heads + head_indices) * self.length
        row_indices = (token_counts - 1).view_as(tokens).masked_fill(~self.is_token, row_count - 1)
        self._row_indices = row_indices[:, None]  # (sentences + 1, 1, length)
        self._head_offsets = head_offsets + self.positions[:, None]  # (rows, heads)
        self._permutations: dict[int, tuple[Tensor, Tensor]] = {}

    def _get_permutation(self, part_count: int) -> tuple[Tensor, Tensor]:
        """Return the gather indices from rows of `part_count` projections to heads, and back."""
        if part_count not in self._permutations:
            head_count = part_count * self.heads
            head_indices = torch.arange(head_count, device=self.tokens.device)
            to_heads = self._row_indices * head_count + head_indices.view(part_count, 1, -1, 1)
            part_offsets = head_indices[:part_count, None] * to_heads[0].numel()
            to_rows = self._head_offsets[:, None] + part_offsets
            self._permutations[part_count] = (to_heads.flatten(), to_rows.flatten())
        return self._permutations[part_count]

    def split_heads(self, rows: Tensor, part_count: int = 1) -> Sequence[Tensor]:
        """Convert `rows` (rows, part_count * hidden) to attention's layout.

        Each part is (sentences + 1, heads, length, hidden / heads).
        """
        head_rows = rows.view(len(rows) * part_count * self.heads, -1)
        padded = _PermuteRows.apply(head_rows, *self._get_permutation(part_count))
        shape = (self.sentence_count, self.heads, self.length, -1)
        # The gradient of `unbind` is a copy, even of a single part.
        return padded.view(part_count, *shape).unbind() if part_count > 1 else [padded.view(shape)]

    def join_heads(self, heads: Tensor) -> Tensor:
        """Convert `heads` back to (rows, hidden): the inverse of `split_heads`."""
        to_heads, to_rows = self._get_permutation(1)
        head_rows = _PermuteRows.apply(heads.flatten(0, 2), to_rows, to_heads)
        return head_rows.view(len(self.tokens), -1)
