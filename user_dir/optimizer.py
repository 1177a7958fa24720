"""Muon with AdamW, and its learning-rate schedule."""

from dataclasses import dataclass, field

import torch
from fairseq.dataclass import FairseqDataclass
from fairseq.optim import FairseqOptimizer, register_optimizer
from fairseq.optim.lr_scheduler import FairseqLRScheduler, register_lr_scheduler
from omegaconf import II
from torch import Tensor

from lowres.scratch.model.cuda_graphs import OptimizerGraph
from lowres.scratch.model.muon import MuonAdamW
from lowres.training.lr_schedule import get_lr_multiplier
from lowres.training.torch_utils import get_compute_dtype, get_gradients


@dataclass
class MuonConfig(FairseqDataclass):
    weight_decay: float = field(default=0.1, metadata={"help": "weight decay of matrices"})
    lr: list[float] = II("optimization.lr")
    precision: str = II("task.precision")


@register_optimizer("lowres_muon", dataclass=MuonConfig)
class Muon(FairseqOptimizer):
    """Checkpoints store this class's name, and fairseq compares it when it resumes."""

    def __init__(self, cfg: MuonConfig, params: list[Tensor]) -> None:
        super().__init__(cfg)
        matrices = dict.fromkeys(
            p for p in params if p.dim() == 2 and not hasattr(p, "is_embedding")
        )
        adamw_parameters = [parameter for parameter in params if parameter not in matrices]
        # Small momenta would underflow in fp16.
        is_bf16 = get_compute_dtype(cfg.precision, params[0].is_cpu) == torch.bfloat16
        dtype = torch.bfloat16 if is_bf16 else torch.float32
        self._optimizer = MuonAdamW(matrices, adamw_parameters, cfg.lr[0], cfg.weight_decay, dtype)
        self._graph = OptimizerGraph(self._optimizer.update_parameters, params)

    def step(self, closure: None = None, scale: float = 1, groups: None = None) -> None:
        if scale != 1:
            self.multiply_grads(1 / scale)
        self._optimizer.load_learning_rate()
        self._graph.run_update()

    def clip_grad_norm(self, max_norm: float, aggregate_norm_fn: object = None) -> Tensor:
        """fairseq's version launches a kernel for each parameter, and scales even by 1."""
        parameters = list(self.params)
        norm = torch.nn.utils.get_total_norm(get_gradients(parameters), foreach=True)
        # On a GPU, reading `norm` would wait for the backward pass.
        if max_norm > 0 and (norm.is_cuda or norm > max_norm):
            torch.nn.utils.clip_grads_with_norm_(parameters, max_norm, norm, foreach=True)
        return norm


@dataclass
class SchedulerConfig(FairseqDataclass):
    lr: list[float] = II("optimization.lr")
    max_update: int = II("optimization.max_update")


@register_lr_scheduler("lowres_linear", dataclass=SchedulerConfig)
class WarmupStableDecayScheduler(FairseqLRScheduler):
    """Warmup and decay are fractions of --max-update; without it the learning rate is constant."""

    def step(self, epoch: int, val_loss: float | None = None) -> float:
        return self.optimizer.get_lr()

    def step_update(self, num_updates: int) -> float:
        max_updates = self.cfg.max_update
        multiplier = get_lr_multiplier(num_updates, max_updates) if max_updates else 1
        self.optimizer.set_lr(self.cfg.lr[0] * multiplier)
        return self.optimizer.get_lr()
