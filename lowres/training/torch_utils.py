"""Device, dtype and dropout utilities that both backends use."""

from collections.abc import Iterable
from functools import cache
from typing import cast

import torch
from torch import Tensor

from lowres.utils.hardware import detect_precision, has_gpu

_MASK_OFFSET_COUNT = 1 << 20
_DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16, "fp32": torch.float32}


def get_compute_dtype(precision: str, on_cpu: bool) -> torch.dtype:
    """Return the dtype of `precision`; for `auto`, the CPU's if `on_cpu`, else any GPU's."""
    return _DTYPES[detect_precision(on_cpu) if precision == "auto" else precision]


def get_device() -> torch.device:
    """Return this process's GPU, or the CPU if there is no usable GPU."""
    return torch.device("cuda", torch.cuda.current_device()) if has_gpu() else torch.device("cpu")


def get_gradients(parameters: Iterable[Tensor]) -> list[Tensor]:
    """Return the gradient of each of `parameters`, all of which must have one."""
    return cast(list[Tensor], [parameter.grad for parameter in parameters])


@cache
def _build_mask_bank(dropout_rate: float, dtype: torch.dtype, size: int) -> Tensor:
    generator = torch.Generator().manual_seed(0)
    is_retained = torch.rand(size + _MASK_OFFSET_COUNT, generator=generator) >= dropout_rate
    return is_retained.to(dtype) / (1 - dropout_rate)


def sample_dropout_mask(inputs: Tensor, dropout_rate: float) -> Tensor:
    """Return a scaled dropout mask for the CPU tensor `inputs`.

    It is a random window on a precomputed mask: sampling new ones takes a seventh of a step.
    """
    bank = _build_mask_bank(dropout_rate, inputs.dtype, 1 << inputs.numel().bit_length())
    offset = int(torch.randint(_MASK_OFFSET_COUNT, ()))
    return bank[offset : offset + inputs.numel()].view_as(inputs)
