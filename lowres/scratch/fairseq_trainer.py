"""fairseq's trainer, without the points at which an update waits for the GPU."""

import math
from typing import Any

import torch
from fairseq import utils
from fairseq.trainer import Trainer
from torch import Tensor


class AsynchronousTrainer(Trainer):
    """The host prepares an update while a GPU still computes the previous one.

    `train_step` returns the `sample_size`, and the summed `nll` as a tensor on the device. That is
    NaN if the gradient is not finite, so the caller must read it before it saves the weights.
    """

    _gradient_norm: Tensor
    _previous_update: torch.cuda.Event | None = None

    def train_step(self, samples: list[dict[str, Any]], raise_oom: bool = False) -> Any:
        if not self.cuda:
            return super().train_step(samples, raise_oom)
        # A copy from pageable memory would wait for the stream.
        samples = [utils.apply_to_sample(Tensor.pin_memory, sample) for sample in samples]
        statistics = super().train_step(samples, raise_oom)
        # With at most one update in flight, the host's time per update is the GPU's.
        if self._previous_update:
            self._previous_update.synchronize()
        self._previous_update = torch.cuda.current_stream().record_event()
        return statistics

    def clip_grad_norm(self, clip_norm: float) -> Tensor:
        """Clip, and return the norm only if loss scaling or the other ranks depend on it."""
        self._gradient_norm = super().clip_grad_norm(clip_norm)
        is_needed = self.cfg.common.amp or self.data_parallel_world_size > 1
        return self._gradient_norm if is_needed else torch.zeros(())

    def _reduce_and_log_stats(
        self, logging_outputs: list[dict[str, Any]], sample_size: float, grad_norm: object = None
    ) -> dict[str, Any]:
        nll = sum(output["nll"] for output in logging_outputs)
        is_finite = self._gradient_norm.isfinite()
        return {"sample_size": sample_size, "nll": torch.where(is_finite, nll, math.nan)}
