"""Cross-entropy for any Hugging Face model, with no logits for padding or for the prompt."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lowres.pretrained.dataset import IGNORE_INDEX, Batch

# Matrix kernels are compiled for each shape; rounding the row count lets batches share them.
_ROW_MULTIPLE = 32


class _InPlaceCrossEntropy(torch.autograd.Function):
    """Converts the probabilities to the gradient in place, in the dtype of the logits."""

    @staticmethod
    def forward(
        ctx: Any, logits: Tensor, labels: Tensor, smoothing: float
    ) -> tuple[Tensor, Tensor]:
        label_indices = (torch.arange(len(labels), device=labels.device), labels)
        with torch.autocast(logits.device.type, enabled=False):
            gradient = logits.softmax(-1)  # (rows, vocabulary)
        label_probabilities = gradient[label_indices].float()  # (labels,)
        gradient[label_indices] = (label_probabilities - (1 - smoothing)).to(gradient.dtype)
        if smoothing:
            gradient.sub_(smoothing / logits.shape[1])
        gradient[len(labels) :] = 0
        ctx.save_for_backward(gradient)
        nll = -label_probabilities.clamp(min=1e-30).log().sum()
        ctx.mark_non_differentiable(nll)
        return nll.clone(), nll

    @staticmethod
    def backward(ctx: Any, *output_gradients: Tensor) -> tuple[Tensor, None, None]:
        return ctx.saved_tensors[0].mul_(output_gradients[0]), None, None


def forward_labeled_positions(
    model: nn.Module, output_layer: nn.Module, batch: Batch, device: torch.device
) -> tuple[Tensor, Tensor]:
    """Run `model` on `batch`, applying its `output_layer` only at the positions that have labels.

    Returns the logits, (rows, vocabulary), and the labels, (labels,). The rows past the last label
    are padding. Any scaling or soft-capping that `model` applies to its logits is preserved.
    """
    labels = batch.labels.flatten().to(device)
    positions = (labels != IGNORE_INDEX).nonzero()[:, 0]
    padded_positions = F.pad(positions, (0, -len(positions) % _ROW_MULTIPLE))

    def select_positions(_module: nn.Module, arguments: tuple[Tensor, ...]) -> Tensor:
        return arguments[0].flatten(0, 1)[padded_positions]  # (rows, hidden)

    with output_layer.register_forward_pre_hook(select_positions):
        output = model(**{key: value.to(device) for key, value in batch.inputs.items()})
    logits = output if isinstance(output, Tensor) else output.logits
    return logits, labels[positions]


def compute_smoothed_loss(
    logits: Tensor, labels: Tensor, smoothing: float
) -> tuple[Tensor, Tensor]:
    """Return the loss and the detached NLL, for the output of `forward_labeled_positions`.

    Both have the value of the summed NLL. The loss has the gradient of cross-entropy with label
    smoothing `smoothing`.
    """
    if logits.dtype == torch.float16:
        # fp16 flushes probabilities below 6e-8 to zero, in the NLL and in the gradient.
        logits = logits.float()
    return _InPlaceCrossEntropy.apply(logits, labels, smoothing)
