"""The loss, computed on packed batches instead of through the model's forward pass."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from fairseq import utils
from fairseq.criterions import FairseqCriterion, register_criterion
from fairseq.dataclass import FairseqDataclass
from fairseq.logging import metrics
from fairseq.models import BaseFairseqModel
from fairseq.optim import FairseqOptimizer
from fairseq.tasks import FairseqTask
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

from lowres.scratch.model.cuda_graphs import CUDAGraphCache
from lowres.scratch.model.objective import Objective
from lowres.scratch.model.packing import PaddedBatch
from lowres.text.special_tokens import PAD
from lowres.training.torch_utils import get_compute_dtype
from lowres.utils.errors import LowresError

Sample = dict[str, Any]
# fairseq's loss, sample size and logging output.
CriterionOutput = tuple[Tensor, int, dict[str, Tensor | int]]


@dataclass
class LossConfig(FairseqDataclass):
    label_smoothing: float = field(default=0.1, metadata={"help": "label smoothing epsilon"})
    r_drop: float = field(default=0, metadata={"help": "weight of R-Drop's symmetric KL loss"})
    guidance: float = field(default=0, metadata={"help": "weight of the guided alignment loss"})


@register_criterion("lowres_loss", dataclass=LossConfig)
class Loss(FairseqCriterion):
    """Checkpoints store this class's name, and fairseq compares it when it resumes."""

    def __init__(
        self, task: FairseqTask, label_smoothing: float, r_drop: float, guidance: float
    ) -> None:
        super().__init__(task)
        if guidance and not hasattr(type(task), "guide"):
            raise LowresError("--guidance needs sentence pairs: use --task lowres_translation.")
        self._label_smoothing = label_smoothing
        self._r_drop_weight = r_drop
        self._alignment_weight = guidance
        self._dtype = get_compute_dtype(task.cfg.precision, task.cfg.cpu)
        self._graphs: CUDAGraphCache | None = None

    def forward(
        self, model: BaseFairseqModel, sample: Sample, reduce: bool = True
    ) -> CriterionOutput:
        losses = self._build_objective(model).compute_losses(PaddedBatch(*_get_token_ids(sample)))
        return _build_output(losses, sample)

    def accumulate_gradients(
        self,
        model: BaseFairseqModel,
        sample: Sample,
        optimizer: FairseqOptimizer,
        ignore_grad: bool,
    ) -> CriterionOutput:
        """Run `forward` on `sample`, and add to the gradients unless `ignore_grad`."""
        if isinstance(getattr(model, "module", None), DistributedDataParallel):
            raise LowresError(
                "Pass --ddp-backend legacy_ddp, or the workers would not share gradients."
            )

        def run_pass(row_count: int | None, token_ids: Sequence[Tensor]) -> Tensor:
            losses = self._build_objective(model).compute_losses(PaddedBatch(*token_ids), row_count)
            optimizer.backward(losses[0])
            return losses.detach()

        batch = _get_token_ids(sample)
        if ignore_grad:  # A dummy batch, on a rank that has no batch in this update.
            batch = [torch.full_like(ids, PAD) for ids in batch]
        # Seeded by the batch, so that its dropout is the same on every rank.
        torch.manual_seed(sample["seed"])
        if batch[0].is_cpu:
            return _build_output(run_pass(None, batch), sample)
        self._graphs = self._graphs or CUDAGraphCache(model.parameters())
        return _build_output(
            self._graphs.replay_pass(run_pass, batch, sample["most_tokens"]), sample
        )

    def _build_objective(self, model: BaseFairseqModel) -> Objective:
        parameters = dict(model.decoder.named_parameters("decoder"))
        if hasattr(model, "encoder"):
            parameters |= dict(model.encoder.named_parameters("encoder"))
        heads = model.decoder.layers[0].self_attn.num_heads
        objective = Objective(parameters, heads, self._dtype, self._label_smoothing)
        if not model.training:
            return objective
        return objective._replace(
            dropout=model.decoder.dropout_module.p,
            r_drop_weight=self._r_drop_weight,
            alignment_weight=self._alignment_weight,
            alignment_prior=self.task.guide if self._alignment_weight else None,
        )

    @classmethod
    def reduce_metrics(cls, logging_outputs: list[dict[str, Any]]) -> None:
        loss, nll, token_count = (
            float(sum(output.get(key, 0) for output in logging_outputs))
            for key in ("loss", "nll", "ntokens")
        )
        metrics.log_scalar("loss", loss / token_count / math.log(2), token_count, round=3)
        metrics.log_scalar("nll_loss", nll / token_count / math.log(2), token_count, round=3)
        metrics.log_derived("ppl", lambda meters: utils.get_perplexity(meters["nll_loss"].avg))

    @staticmethod
    def logging_outputs_can_be_summed() -> bool:
        return True


def _get_token_ids(sample: Sample) -> list[Tensor]:
    """Return the fields of `PaddedBatch` that `sample` has."""
    inputs = sample["net_input"]
    names = ("prev_output_tokens", "src_tokens")
    return [sample["target"], *(inputs[name] for name in names if name in inputs)]


def _build_output(losses: Tensor, sample: Sample) -> CriterionOutput:
    loss, nll = losses.detach()
    counts = {key: sample[key] for key in ("ntokens", "nsentences")}
    return losses[0], sample["ntokens"], {"loss": loss, "nll": nll, **counts}
