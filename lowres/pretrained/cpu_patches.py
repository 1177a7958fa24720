"""Faster equivalents of the modules that dominate a Hugging Face training step on a CPU."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import MethodType
from typing import cast

import torch
import torch.nn.functional as F
from peft.tuners.lora import Linear as LoraLinear
from torch import Tensor
from transformers import PreTrainedModel
from transformers.activations import NewGELUActivation
from transformers.models.llama.modeling_llama import LlamaRMSNorm
from transformers.models.t5.modeling_t5 import T5LayerNorm

from lowres.training.torch_utils import sample_dropout_mask


def _apply_gelu(_module: NewGELUActivation, states: Tensor) -> Tensor:
    return F.gelu(states, approximate="tanh")


def _apply_rms_norm(module: T5LayerNorm | LlamaRMSNorm, states: Tensor) -> Tensor:
    """The output has the autocast dtype, so the following matrix products need no cast."""
    normalized = F.rms_norm(
        states.float(), states.shape[-1:], module.weight.float(), module.variance_epsilon
    )
    if torch.is_autocast_enabled("cpu"):
        return normalized.to(torch.get_autocast_dtype("cpu"))
    return normalized


def _apply_lora(module: LoraLinear, states: Tensor) -> Tensor:
    """peft's forward pass, without its casts to fp32 and with the addition fused into `addmm`."""
    name = module.active_adapters[0]
    output = module.base_layer(states)  # (..., out_features)
    down_projection = cast(Tensor, module.lora_A[name].weight)  # (rank, in_features)
    up_projection = cast(Tensor, module.lora_B[name].weight).T  # (rank, out_features)
    projected = F.linear(module.lora_dropout[name](states), down_projection)
    total = torch.addmm(
        output.flatten(0, -2), projected.flatten(0, -2), up_projection, alpha=module.scaling[name]
    )
    return total.view_as(output)


_FORWARD_REPLACEMENTS: dict[type, Callable[..., Tensor]] = {
    NewGELUActivation: _apply_gelu,
    LoraLinear: _apply_lora,
    T5LayerNorm: _apply_rms_norm,
    LlamaRMSNorm: _apply_rms_norm,
}


def patch_cpu_modules(model: PreTrainedModel) -> None:
    """Replace the forward methods of the modules of `model` that are slow on a CPU."""
    # On short sequences, the fused attention kernel's bf16 backward pass is far slower than eager.
    model.set_attn_implementation("eager")
    for module in model.modules():
        if replacement := _FORWARD_REPLACEMENTS.get(type(module)):
            module.forward = MethodType(replacement, module)


@contextmanager
def use_cached_dropout_masks() -> Iterator[None]:
    """Patch `F.dropout`, which the models call directly, to reuse precomputed masks on a CPU."""
    original_dropout = F.dropout

    def apply_dropout(
        input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
    ) -> Tensor:
        if input.is_cuda or not (training and p):
            return original_dropout(input, p, training, inplace)
        return input * sample_dropout_mask(input, p)

    F.dropout = apply_dropout
    try:
        yield
    finally:
        F.dropout = original_dropout
