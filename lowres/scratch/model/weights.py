"""A fairseq model's parameters in the form that the forward pass reads: cast, and concatenated."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

EMBEDDING = "decoder.embed_tokens.weight"
# For each kind of attention, the projections that read the same input.
_FUSED_PROJECTIONS = {"self_attn": "qkv", "encoder_attn": "kv"}


def _cast_tensors(tensors: Sequence[Tensor], dtype: torch.dtype) -> tuple[Tensor, ...]:
    copies = [torch.empty_like(tensor, dtype=dtype) for tensor in tensors]
    torch._foreach_copy_(copies, list(tensors))
    return tuple(copies)


class _CastTensors(torch.autograd.Function):
    """`Tensor.to` for many fp32 tensors, with a few GPU kernels instead of one for each."""

    @staticmethod
    def forward(ctx: Any, dtype: torch.dtype, *tensors: Tensor) -> tuple[Tensor, ...]:
        return _cast_tensors(tensors, dtype)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        return None, *_cast_tensors(gradients, torch.float32)


def prepare_weights(parameters: Mapping[str, Tensor], dtype: torch.dtype) -> dict[str, Tensor]:
    """Return `parameters` in `dtype`, with a `qkv_proj` or a `kv_proj` for each attention module.

    The embedding matrix keeps its dtype. Gradients flow back to `parameters`.
    """
    weights = dict(parameters)
    # A gain near 1 moves in steps too small for 16 bits; only the CPU kernel mixes dtypes.
    names = [
        name
        for name, weight in weights.items()
        if weight.dtype != dtype
        and name != EMBEDDING
        and (weight.is_cuda or "layer_norm" not in name)
    ]
    if names:
        copies = _CastTensors.apply(dtype, *(weights[name] for name in names))
        weights.update(zip(names, copies, strict=True))
    for name in parameters:
        module, _, suffix = name.partition(".k_proj.")
        if suffix:
            kinds = _FUSED_PROJECTIONS[module.rpartition(".")[2]]
            parts = [weights.pop(f"{module}.{kind}_proj.{suffix}") for kind in kinds]
            weights[f"{module}.{kinds}_proj.{suffix}"] = torch.cat(parts)
    return weights
