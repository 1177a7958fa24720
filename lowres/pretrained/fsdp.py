"""Multi-process training: gradient averaging for replicas, and FSDP for sharded models."""

from collections.abc import Sequence

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.distributed.tensor import DTensor, distribute_tensor, init_device_mesh

from lowres.pretrained.adaptation import TrainableModel


def shard_model(model: TrainableModel, device: torch.device, dtype: torch.dtype) -> None:
    """Shard `model` block by block, so that no device holds all of it. It computes in `dtype`."""
    mesh = init_device_mesh(device.type, (dist.get_world_size(),))
    policy = MixedPrecisionPolicy(dtype, reduce_dtype=torch.float32)
    block_class_names = model.network._no_split_modules or ()
    blocks = [module for module in model.modules() if type(module).__name__ in block_class_names]
    for module in [*blocks, model]:
        for parameter in module.parameters():
            if not isinstance(parameter, DTensor):
                parameter.data = parameter.data.float()
        fully_shard(module, mesh=mesh, mp_policy=policy)


def gather_full_tensor(tensor: Tensor) -> Tensor:
    """Return `tensor` unsharded. For a sharded tensor, every rank must make the same call."""
    return (tensor.full_tensor() if isinstance(tensor, DTensor) else tensor).detach()


def distribute_like(tensor: Tensor, parameter: Tensor) -> Tensor:
    """Return a copy of `tensor` with the device and sharding of `parameter`, unless a scalar."""
    if not tensor.dim():
        return tensor.clone()
    if isinstance(parameter, DTensor):
        return distribute_tensor(
            tensor, parameter.device_mesh, parameter.placements, src_data_rank=None
        )
    return tensor.to(parameter.device, copy=True)


def average_gradients(parameters: Sequence[nn.Parameter]) -> None:
    """Replace the gradients of `parameters` with their means over all ranks, in one all-reduce."""
    gradients = [
        torch.zeros_like(parameter) if parameter.grad is None else parameter.grad
        for parameter in parameters
    ]
    flattened = torch.cat([gradient.flatten() for gradient in gradients])
    dist.all_reduce(flattened.div_(dist.get_world_size()))
    sizes = [parameter.numel() for parameter in parameters]
    for parameter, gradient in zip(parameters, flattened.split(sizes), strict=True):
        parameter.grad = gradient.view_as(parameter)
