"""The dtypes in which a pretrained model trains and runs."""

import torch
from torch import nn
from transformers import PreTrainedModel

from lowres.config.schema import Recipe
from lowres.training.torch_utils import get_compute_dtype, get_device
from lowres.utils import hardware


def choose_model_precision(model: PreTrainedModel, setting: str) -> str:
    """Resolve `setting`, a `training.precision`. `auto` avoids fp16 for T5, which overflows."""
    precision = hardware.choose_precision(setting)
    overflows = precision == "fp16" and setting == "auto" and "t5" in model.config.model_type
    return "fp32" if overflows else precision


def cast_for_training(model: nn.Module, dtype: torch.dtype) -> None:
    """Cast the frozen matrices of `model` to `dtype`, and its remaining parameters to fp32."""
    for parameter in model.parameters():
        needs_fp32 = parameter.requires_grad or parameter.dim() < 2
        parameter.data = parameter.data.to(torch.float32 if needs_fp32 else dtype)


def prepare_for_inference(model: PreTrainedModel, recipe: Recipe) -> PreTrainedModel:
    """Move `model` to the device, in the precision of `recipe`, and return it."""
    device = get_device()
    precision = choose_model_precision(model, recipe.training.precision)
    dtype = get_compute_dtype(precision, device.type == "cpu")
    # Buffers keep their dtype: rotary frequencies need fp32.
    for parameter in model.parameters():
        parameter.data = parameter.data.to(dtype)
    return model.to(device)
