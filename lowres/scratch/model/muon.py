"""Muon for the layers' matrices and AdamW for the remaining parameters, as one optimizer."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from inspect import unwrap

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from lowres.training.lr_schedule import ADAM_BETAS
from lowres.training.torch_utils import get_gradients

MOMENTUM = 0.9
# The typical root mean square of an AdamW update.
_ADAMW_UPDATE_RMS = 0.2
# Orthogonalization costs in proportion to a matrix's short side, so a CPU splits matrices into
# strips of at most this width. A width of 128 costs the `cpu` recipe's model 0.2 BLEU.
MAX_STRIP_WIDTH = 256
# Few enough weights to stay in a CPU's cache through a whole step.
_CPU_BLOCK_ELEMENTS = 1 << 19
# The first three Polar Express steps (Amsel et al. 2025), damped by 2% against rounding.
_NEWTON_SCHULZ = ((8.124, -22.235, 15.669), (4.026, -2.778, 0.4936), (3.872, -2.741, 0.500))


def _evaluate_polynomial(gram: Tensor, coefficients: tuple[float, float, float]) -> Tensor:
    constant, linear, quadratic = coefficients
    factor = torch.baddbmm(gram, gram, gram, beta=linear, alpha=quadratic)
    factor.diagonal(dim1=1, dim2=2).add_(constant)
    return factor


def orthogonalize_matrices(stack: Tensor) -> Tensor:
    """Return `stack` (matrices, rows, columns) with all singular values on the order of 1."""
    is_wide = stack.shape[1] <= stack.shape[2]
    gram = stack @ stack.mT if is_wide else stack.mT @ stack
    squared_norm = gram.diagonal(dim1=1, dim2=2).sum(1).clamp(min=1e-30)[:, None, None]
    gram /= squared_norm
    factor = _evaluate_polynomial(gram, _NEWTON_SCHULZ[0])
    product = factor * squared_norm.rsqrt()
    if stack.shape[1] == stack.shape[2]:
        # Iterating on a square matrix itself takes 9 products, and on its Gram matrix 11.
        stack = product @ stack
        for coefficients in _NEWTON_SCHULZ[1:]:
            stack = _evaluate_polynomial(stack @ stack.mT, coefficients) @ stack
        return stack
    # Iterating on the small Gram matrix multiplies the large matrix only twice.
    for coefficients in _NEWTON_SCHULZ[1:]:
        gram = factor @ gram @ factor
        factor = _evaluate_polynomial(gram, coefficients)
        product = factor @ product if is_wide else product @ factor
    return product @ stack if is_wide else stack @ product


def _split_into_strips(stack: Tensor) -> Tensor:
    """Return a view of each matrix in `stack` as strips that span its long side."""
    row_count, column_count = stack.shape[1:]
    short_side = min(row_count, column_count)
    min_count = math.ceil(short_side / MAX_STRIP_WIDTH) if stack.is_cpu else 1
    strip_count = next(n for n in range(min_count, short_side + 1) if short_side % n == 0)
    if row_count <= column_count:
        return stack.unflatten(1, (strip_count, -1))
    return stack.unflatten(2, (strip_count, -1)).transpose(1, 2)


class MuonAdamW(torch.optim.Optimizer):
    """Muon's updates are scaled to AdamW's size, so one learning rate serves both.

    `matrices` are orthogonalized in `dtype`, which overwrites their gradients. Among
    `adamw_parameters`, only the embedding matrix has weight decay.
    """

    # torch wraps these in a decorator that imports its compiler, which takes seconds.
    add_param_group = unwrap(torch.optim.Optimizer.add_param_group)
    zero_grad = unwrap(torch.optim.Optimizer.zero_grad)
    state_dict = unwrap(torch.optim.Optimizer.state_dict)
    load_state_dict = unwrap(torch.optim.Optimizer.load_state_dict)

    def __init__(
        self,
        matrices: Iterable[Tensor],
        adamw_parameters: Iterable[Tensor],
        lr: float,
        weight_decay: float,
        dtype: torch.dtype,
    ) -> None:
        groups = [{"params": list(matrices)}, {"params": list(adamw_parameters)}]
        super().__init__(groups, {"lr": lr, "weight_decay": weight_decay})
        self.dtype = dtype
        # A tensor, so that a CUDA graph of the step reads each update's value.
        self._lr = self.param_groups[0]["params"][0].new_zeros(())

    def step(self, closure: None = None) -> None:  # type: ignore[override]
        self.load_learning_rate()
        self.update_parameters()

    def load_learning_rate(self) -> None:
        """Copy the parameter groups' learning rate to the parameters' device."""
        self._lr.fill_(self.param_groups[0]["lr"])

    @torch.no_grad()
    def update_parameters(self) -> None:
        """Run a step at the loaded learning rate. Its kernels are the same at every update."""
        muon_group, adamw_group = self.param_groups
        decay = 1 - self._lr * muon_group["weight_decay"]
        matrices_by_shape = defaultdict(list)
        for matrix in muon_group["params"]:
            matrices_by_shape[matrix.shape].append(matrix)
        for shape, matrices in matrices_by_shape.items():
            block_size = len(matrices)
            if matrices[0].is_cpu:
                block_size = max(_CPU_BLOCK_ELEMENTS // shape.numel(), 1)
            for start in range(0, len(matrices), block_size):
                self._apply_muon(matrices[start : start + block_size], decay)
        # Without decay, the token embeddings would outgrow the positions that are added to them.
        for parameter in adamw_group["params"]:
            if parameter.dim() == 2:
                parameter.mul_(decay)
        self._apply_adamw(adamw_group["params"])

    def _get_state(
        self, parameters: Sequence[Tensor], key: str, is_scalar: bool = False
    ) -> list[Tensor]:
        for parameter in parameters:
            if key not in self.state[parameter]:
                self.state[parameter][key] = parameter.new_zeros(
                    () if is_scalar else parameter.shape
                )
        return [self.state[parameter][key] for parameter in parameters]

    def _apply_muon(self, matrices: list[Tensor], decay: Tensor) -> None:
        gradients = get_gradients(matrices)
        momenta = self._get_state(matrices, "momentum")
        torch._foreach_lerp_(momenta, gradients, 1 - MOMENTUM)
        torch._foreach_lerp_(gradients, momenta, MOMENTUM)
        stack = gradients[0].new_empty((len(gradients), *gradients[0].shape), dtype=self.dtype)
        torch._foreach_copy_(stack.unbind(), gradients)
        strips = _split_into_strips(stack)
        directions = orthogonalize_matrices(strips.flatten(0, 1)).view_as(strips)
        step_size = self._lr[None] * (_ADAMW_UPDATE_RMS * max(gradients[0].shape) ** 0.5)
        updates = torch.empty_like(stack, dtype=step_size.dtype)
        torch.mul(directions, step_size, out=_split_into_strips(updates))
        torch._foreach_mul_(matrices, decay)
        torch._foreach_sub_(matrices, updates.unbind())

    def _apply_adamw(self, parameters: list[Tensor]) -> None:
        adamw(
            parameters,
            get_gradients(parameters),
            self._get_state(parameters, "mean"),
            self._get_state(parameters, "square"),
            [],
            # Not "step": torch would leave that key on the CPU when it loads a checkpoint.
            self._get_state(parameters, "count", is_scalar=True),
            fused=True,
            amsgrad=False,
            beta1=ADAM_BETAS[0],
            beta2=ADAM_BETAS[1],
            lr=self._lr,
            weight_decay=0,
            eps=1e-8,
            maximize=False,
        )
