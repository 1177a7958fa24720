"""The training step of a pretrained model: batches, mixed precision, AdamW and checkpoints."""

import math
import time
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import torch
from numpy.typing import NDArray
from torch import Tensor

from lowres.config.schema import Recipe
from lowres.pretrained import cpu_patches, fsdp
from lowres.pretrained.dataset import TokenizedDataset, collate_examples
from lowres.pretrained.loss import compute_smoothed_loss, forward_labeled_positions
from lowres.pretrained.model_loader import ModelLoader
from lowres.pretrained.precision import cast_for_training, choose_model_precision
from lowres.training.checkpoints import load_checkpoint, save_checkpoint
from lowres.training.distributed import DistributedContext
from lowres.training.jobs import TrainingJob, derive_seed
from lowres.training.lr_schedule import ADAM_BETAS, get_lr_multiplier
from lowres.training.state import StepResult
from lowres.training.torch_utils import get_compute_dtype, get_device
from lowres.utils import hardware
from lowres.utils.errors import make_non_finite_loss_error, make_out_of_memory_error

# Above this size, activation checkpointing is on by default.
_CHECKPOINTING_PARAMETER_COUNT = 500_000_000


class HFEngine:
    """Trains the model of `job` on the examples in `data_directory`.

    An update has the same batches and the same dropout masks at every world size.
    """

    def __init__(
        self,
        job: TrainingJob,
        recipe: Recipe,
        data_directory: Path,
        distributed: DistributedContext,
    ) -> None:
        self.job = job
        self.recipe = recipe
        self.loader = ModelLoader(data_directory, recipe, job.directions[0])
        self.num_updates = 0
        self.peak_bytes = 0
        self._distributed = distributed
        self._seed = derive_seed(recipe.seed, job.name)
        self._device = get_device()
        self._dataset = TokenizedDataset(self.loader.data.get_examples_stem(job.name))
        self._get_epoch_batches = lru_cache(1)(self._build_epoch_batches)

        torch.manual_seed(self._seed)
        self.model = self.loader.build_trainable_model(job).train()
        self.parameter_count = sum(weight.numel() for weight in self.model.network.parameters())
        self.precision = choose_model_precision(self.model.network, recipe.training.precision)
        self._dtype = get_compute_dtype(self.precision, self._device.type == "cpu")
        self._is_sharded = (
            bool(job.phase.updates) and recipe.adapted.shard and distributed.world_size > 1
        )
        self._configure_model()
        self.trainable_parameters = self.model.get_trainable_parameters()
        self._optimizer = self._build_optimizer()
        self._scaler = torch.GradScaler(self._device.type, enabled=self.precision == "fp16")

    def _configure_model(self) -> None:
        """Apply CPU patches and activation checkpointing, and move the model to its device."""
        if self._device.type == "cpu":
            cpu_patches.patch_cpu_modules(self.model.network)
        uses_checkpointing = self.recipe.adapted.checkpointing
        if uses_checkpointing is None:
            uses_checkpointing = self.parameter_count > _CHECKPOINTING_PARAMETER_COUNT
        if uses_checkpointing:
            self.model.network.activation_checkpointing_enable({"use_reentrant": False})
        if self._is_sharded:
            fsdp.shard_model(self.model, self._device, self._dtype)
            self._distributed.collective_callbacks = [
                self._gather_weights,
                self._gather_optimizer_state,
            ]
        elif self.job.phase.updates:  # With no updates, the model need not fit on the device.
            cast_for_training(self.model, self._dtype)
            self.model.to(self._device)

    def _build_optimizer(self) -> torch.optim.AdamW:
        parameters = self.trainable_parameters.values()
        matrices = [parameter for parameter in parameters if parameter.dim() > 1]
        vectors = [parameter for parameter in parameters if parameter.dim() <= 1]
        groups = [
            {"params": matrices, "weight_decay": self.recipe.training.weight_decay},
            {"params": vectors, "weight_decay": 0.0},
        ]
        return torch.optim.AdamW(groups, betas=ADAM_BETAS, fused=True)

    def _build_epoch_batches(self, epoch: int) -> list[NDArray[np.intp]]:
        batch_size = self.recipe.adapted.batch_size
        return self._dataset.build_epoch_batches(batch_size, (self._seed, epoch))

    def _get_batch(self, batch_index: int) -> NDArray[np.intp]:
        """`batch_index` counts from the start of training, across epochs."""
        batches_per_epoch = math.ceil(len(self._dataset) / self.recipe.adapted.batch_size)
        epoch, offset = divmod(batch_index, batches_per_epoch)
        return self._get_epoch_batches(epoch)[offset]

    @property
    def learning_rate(self) -> float:
        """The learning rate of the next update."""
        phase = self.job.phase
        return phase.learning_rate * get_lr_multiplier(self.num_updates, phase.updates or 1)

    def train_step(self) -> StepResult:
        """Run one update. Returns its target token count, summed NLL and duration."""
        start_time = time.perf_counter()
        world_size = self._distributed.world_size
        batch_count = self.recipe.adapted.accumulation * self.recipe.training.workers
        batch_indices = range(self.num_updates * batch_count, (self.num_updates + 1) * batch_count)
        batches = {index: self._get_batch(index) for index in batch_indices}
        token_count = sum(int(self._dataset.target_lengths[ids].sum()) for ids in batches.values())
        nll = torch.zeros((), device=self._device)
        try:
            for index in batch_indices[self._distributed.rank :: world_size]:
                nll += self._accumulate_gradients(batches[index], index, world_size / token_count)
            self._apply_gradients()
        except torch.OutOfMemoryError:
            raise make_out_of_memory_error(
                "model.batch_size, or model.checkpointing=true"
            ) from None
        self.num_updates += 1
        self.peak_bytes = max(self.peak_bytes, _get_memory_usage())
        if world_size > 1:
            torch.distributed.all_reduce(nll)
        return StepResult(token_count, float(nll), time.perf_counter() - start_time)

    def _accumulate_gradients(
        self, example_indices: NDArray[np.intp], batch_index: int, loss_weight: float
    ) -> Tensor:
        """Run the forward and backward pass of one batch, and return its summed NLL."""
        torch.manual_seed(derive_seed(self._seed, batch_index))
        examples = [self._dataset[index] for index in example_indices]
        batch = collate_examples(examples, self.loader.metadata.pad_id)
        output_layer = self.model.network.get_output_embeddings()
        with cpu_patches.use_cached_dropout_masks():
            with torch.autocast(self._device.type, self._dtype, self._dtype != torch.float32):
                logits, labels = forward_labeled_positions(
                    self.model, output_layer, batch, self._device
                )
            loss, nll = compute_smoothed_loss(logits, labels, self.recipe.training.label_smoothing)
            self._scaler.scale(loss * loss_weight).backward()
        return nll

    def _apply_gradients(self) -> None:
        parameters = list(self.trainable_parameters.values())
        if self._distributed.world_size > 1 and not self._is_sharded:
            fsdp.average_gradients(parameters)
        self._scaler.unscale_(self._optimizer)
        norm = torch.nn.utils.clip_grad_norm_(parameters, 1, foreach=True)
        norm = fsdp.gather_full_tensor(norm)
        if not (self._scaler.is_enabled() or norm.isfinite()):
            raise make_non_finite_loss_error(self.num_updates + 1)
        for group in self._optimizer.param_groups:
            group["lr"] = self.learning_rate
        self._scaler.step(self._optimizer)
        self._scaler.update()
        self._optimizer.zero_grad()

    def _gather_to_rank_zero(self, shards: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Return full CPU tensors on rank 0, and an empty dictionary on the remaining ranks."""
        tensors = {}
        for name, shard in shards.items():
            tensor = fsdp.gather_full_tensor(shard)
            if self._distributed.rank == 0:
                tensors[name] = tensor.cpu()
        return tensors

    def _gather_weights(self) -> dict[str, Tensor]:
        return self._gather_to_rank_zero(self.trainable_parameters) if self.num_updates else {}

    def _gather_optimizer_state(self) -> dict[str, dict[str, Tensor]]:
        if not self.num_updates:
            return {}
        return {
            name: self._gather_to_rank_zero(self._optimizer.state[parameter])
            for name, parameter in self.trainable_parameters.items()
        }

    def get_trained_weights(self) -> dict[str, Tensor]:
        """Return the trainable parameters on the CPU; nothing before the first update."""
        return self._distributed.run_collective(self._gather_weights)

    def save_checkpoint(self, path: Path, trainer_state: dict[str, Any] | None = None) -> None:
        """Save the trained weights to `path`; with a `trainer_state`, all that resuming needs."""
        checkpoint: dict[str, object] = {
            "model": self.get_trained_weights(),
            "update": self.num_updates,
            "scaler": self._scaler.state_dict(),
            "history": trainer_state,
        }
        if trainer_state is not None:
            checkpoint["optimiser"] = self._distributed.run_collective(self._gather_optimizer_state)
        save_checkpoint(checkpoint, path)

    @torch.no_grad()
    def load_last_checkpoint(self) -> dict[str, Any]:
        """Resume from the job's last checkpoint, if any, and return its trainer state."""
        path = self.loader.get_job_layout(self.job).last_checkpoint
        if not path.exists():
            return {}
        checkpoint = load_checkpoint(path)
        for name, weight in checkpoint["model"].items():
            parameter = self.trainable_parameters[name]
            parameter.copy_(fsdp.distribute_like(weight, parameter))
            self._optimizer.state[parameter] = {
                key: fsdp.distribute_like(value.to(self._device), parameter)
                for key, value in checkpoint["optimiser"][name].items()
            }
        if checkpoint["scaler"]:
            self._scaler.load_state_dict(checkpoint["scaler"])
        self.num_updates = checkpoint["update"]
        return checkpoint["history"]


def _get_memory_usage() -> int:
    """Return the peak GPU allocation, or on a CPU the resident set size, in bytes."""
    if hardware.has_gpu():
        return torch.cuda.max_memory_allocated()
    return psutil.Process().memory_info().rss
