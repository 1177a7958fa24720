"""Label-smoothed cross-entropy fused with the output projection, and R-Drop's regularizer."""

from typing import Any

import torch
from torch import Tensor

from lowres.text.special_tokens import PAD

# Few enough logits to stay in a CPU's cache from the projection to the gradient.
_CPU_BLOCK_ELEMENTS = 1 << 21


class _FusedLinearCrossEntropy(torch.autograd.Function):
    """Computes the gradient in the forward pass, a block of rows at a time, and saves no logits."""

    @staticmethod
    def forward(
        ctx: Any,
        states: Tensor,
        embedding_matrix: Tensor,
        targets: Tensor,
        smoothing: float,
    ) -> tuple[Tensor, Tensor]:
        vocabulary_size = len(embedding_matrix)
        is_filler = targets == PAD
        row_mask = (~is_filler[:, None]).to(states.dtype)
        projection = embedding_matrix.to(states.dtype)
        states = states * row_mask
        state_gradients = torch.empty_like(states)
        matrix_gradient = torch.zeros_like(embedding_matrix)
        target_logits, target_probabilities = embedding_matrix.new_empty(2, len(targets))
        block_rows = len(states)
        if states.is_cpu:
            block_rows = max(_CPU_BLOCK_ELEMENTS // vocabulary_size // 64, 1) * 64
        for start in range(0, len(states), block_rows):
            rows = slice(start, start + block_rows)
            # Indexed, since torch's scatter copies a whole 16-bit block to fp32 and back.
            indices = (torch.arange(len(targets[rows]), device=targets.device), targets[rows])
            logits = states[rows] @ projection.T  # (block_rows, vocabulary)
            gradient = logits.softmax(-1)
            target_logits[rows] = logits[indices]
            target_probabilities[rows] = gradient[indices]
            gradient[indices] = (target_probabilities[rows] - (1 - smoothing)).to(gradient.dtype)
            gradient.sub_(smoothing / vocabulary_size)
            torch.mm(gradient, projection, out=state_gradients[rows])
            matrix_gradient += gradient.T @ states[rows]
        ctx.save_for_backward(state_gradients.mul_(row_mask), matrix_gradient)

        nll = -target_probabilities.masked_fill(is_filler, 1).clamp(min=1e-30).log().sum()
        mean_logit_sum = states.sum(0, dtype=embedding_matrix.dtype) @ embedding_matrix.mean(0)
        ctx.mark_non_differentiable(nll)
        return nll + smoothing * (target_logits.sum() - mean_logit_sum), nll

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None, None]:
        state_gradients, matrix_gradient = ctx.saved_tensors
        return state_gradients * gradients[0], matrix_gradient * gradients[0], None, None


def compute_cross_entropy(
    states: Tensor, embedding_matrix: Tensor, targets: Tensor, smoothing: float
) -> tuple[Tensor, Tensor]:
    """Return the label-smoothed loss and the negative log-likelihood, summed over `targets`.

    `embedding_matrix` is the tied output projection. Rows of `states` (rows, hidden) whose
    target is `PAD` are ignored.
    """
    return _FusedLinearCrossEntropy.apply(states, embedding_matrix, targets, smoothing)


def compute_symmetric_kl(
    first_states: Tensor, second_states: Tensor, embedding_matrix: Tensor
) -> Tensor:
    """Return the mean of both KL divergences between two passes' outputs, summed over rows."""
    projection = embedding_matrix.to(first_states.dtype)
    first, second = (
        (states @ projection.T).softmax(-1) for states in (first_states, second_states)
    )
    # The normalizers cancel in sum((p - q) * (log p - log q)), which leaves the logits' difference.
    products = ((first - second) @ projection) * (first_states - second_states)
    return products.sum(dtype=embedding_matrix.dtype) / 2
