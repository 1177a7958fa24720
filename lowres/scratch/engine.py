"""fairseq's trainer, configured by `fairseq-train` arguments and run one update at a time."""

import argparse
import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import torch
from fairseq import options, tasks, utils
from fairseq.dataclass.initialize import add_defaults
from fairseq.dataclass.utils import convert_namespace_to_omegaconf
from fairseq.logging import metrics
from omegaconf import DictConfig

from lowres.config.loader import get_resource_directory
from lowres.config.schema import Recipe
from lowres.run.layout import RunLayout
from lowres.scratch.fairseq_config import build_fairseq_arguments
from lowres.scratch.fairseq_trainer import AsynchronousTrainer
from lowres.scratch.weight_averaging import AVERAGING_INTERVAL, WeightAverage
from lowres.training.checkpoints import load_checkpoint, save_checkpoint
from lowres.training.distributed import DistributedContext
from lowres.training.jobs import TrainingJob, derive_seed
from lowres.training.state import StepResult
from lowres.utils.errors import make_non_finite_loss_error, make_out_of_memory_error
from lowres.utils.hardware import choose_precision, has_gpu
from lowres.utils.sampling import sample_evenly


def _parse_arguments(arguments: list[str]) -> DictConfig:
    user_directory = get_resource_directory("user_dir")
    utils.import_user_module(argparse.Namespace(user_dir=str(user_directory)))
    namespace = options.parse_args_and_arch(options.get_training_parser(), arguments)
    config = convert_namespace_to_omegaconf(namespace)
    add_defaults(config)
    return config


class _DeferredNLL(NamedTuple):
    """The summed negative log-likelihood of `update`, which is checked when it is read."""

    value: torch.Tensor
    update: int

    def __float__(self) -> float:
        if not math.isfinite(nll := float(self.value)):
            raise make_non_finite_loss_error(self.update)
        return nll


class FairseqEngine:
    """Trains `job` of `recipe`. `data_directory` replaces that of `run_directory`."""

    def __init__(
        self,
        job: TrainingJob,
        recipe: Recipe,
        run_directory: Path,
        distributed: DistributedContext,
        data_directory: Path | None = None,
    ) -> None:
        self.precision = choose_precision(recipe.training.precision)
        seed = derive_seed(recipe.seed, job.name)
        world_size = distributed.world_size
        self.arguments = build_fairseq_arguments(job, recipe, run_directory, world_size)
        self.arguments += [f"--seed={seed}", f"--distributed-world-size={world_size}"]
        if data_directory:
            self.arguments[0] = str(data_directory)
        if world_size > 1:
            # torch's DistributedDataParallel hooks the model's forward pass, which is never called.
            self.arguments += ["--ddp-backend=legacy_ddp", "--load-checkpoint-on-all-dp-ranks"]
        if self.precision == "fp16":
            self.arguments.append("--amp")
        if torch.cuda.is_available() and not has_gpu():
            self.arguments.append("--cpu")

        config = _parse_arguments(self.arguments)
        metrics.reset()
        utils.set_torch_seed(seed)
        self.task = tasks.setup_task(config.task)
        self.model = self.task.build_model(config.model)
        criterion = self.task.build_criterion(config.criterion)
        self.trainer = AsynchronousTrainer(config, self.task, self.model, criterion)
        self._phase = job.phase
        self._average = WeightAverage()
        self._last_checkpoint = RunLayout(run_directory).get_job(job.name).last_checkpoint
        self._iterator_state = {"epoch": 1, "iterations_in_epoch": 0}
        self._batches_per_update = recipe.training.workers
        self._local_batches = slice(distributed.rank, None, world_size)
        self.task.load_dataset("train")
        self._batches = self._iterate_batches()

    @property
    def num_updates(self) -> int:
        return self.trainer.get_num_updates()

    @property
    def learning_rate(self) -> float:
        return self.trainer.get_lr()

    def _iterate_batches(self) -> Iterator[Callable[[], dict[str, Any]]]:
        """Yield a collate function for each batch. Every rank calls only those of its batches."""
        dataset = self.task.dataset("train")
        while True:
            epoch = self._iterator_state["epoch"]
            offset = self._iterator_state["iterations_in_epoch"]
            batches = self.trainer.get_train_iterator(
                epoch, load_dataset=False, shard_batch_itr=False
            ).ordered_batches(epoch, fix_batches_to_gpus=False, shuffle=True)
            for iteration, batch in enumerate(batches[offset:], offset + 1):
                self._iterator_state = {"epoch": epoch, "iterations_in_epoch": iteration}
                yield partial(dataset.examples.collate, batch, (dataset.seed, epoch))
            self._iterator_state = {"epoch": epoch + 1, "iterations_in_epoch": 0}

    def train_step(self) -> StepResult:
        """Run one update, and return its token count, loss and duration."""
        start_time = time.perf_counter()
        update = self.num_updates + 1
        while self.num_updates < update:  # fp16 skips a batch when its loss scale overflows.
            batches = list(islice(self._batches, self._batches_per_update))
            samples = [collate() for collate in batches[self._local_batches]]
            try:
                statistics = self.trainer.train_step(samples, raise_oom=True)
            except torch.OutOfMemoryError:
                raise make_out_of_memory_error("training.batch_tokens") from None
            except FloatingPointError:
                Path(self.trainer.cfg.checkpoint.save_dir, "crash.pt").unlink(missing_ok=True)
                raise make_non_finite_loss_error(update) from None
        max_updates = self._phase.updates or 0
        remaining = max_updates - update
        if remaining < self._phase.average * max_updates and remaining % AVERAGING_INTERVAL == 0:
            self._average.add(dict(self.model.named_parameters()))
        token_count = int(statistics["sample_size"])
        nll = _DeferredNLL(statistics["nll"], update)
        return StepResult(token_count, nll, time.perf_counter() - start_time)

    def get_weights(self) -> dict[str, torch.Tensor]:
        """Return the weights to validate and export: their average, once averaging has started."""
        current = self.model.state_dict(keep_vars=True)
        means = {
            id(current[name]): mean.to(current[name].device)
            for name, mean in self._average.weights.items()
        }
        return {name: means.get(id(weight), weight).detach() for name, weight in current.items()}

    def compute_valid_loss(self, fraction: float) -> float:
        """Return the nats per token on `fraction` of the validation batches, on this rank alone."""
        examples = self.task.examples("valid")
        seed = (self.task.cfg.seed, 1)
        batches = examples.batches(self.trainer.cfg.dataset.max_tokens, seed)
        nll = 0.0
        token_count = 0
        for batch in sample_evenly(batches, math.ceil(fraction * len(batches))):
            sample = examples.collate(batch, seed)
            if self.trainer.cuda:
                sample = utils.move_to_cuda(sample)
            _, sample_size, statistics = self.task.valid_step(
                sample, self.model, self.trainer.get_criterion()
            )
            nll += statistics["nll"].item()
            token_count += sample_size
        return nll / token_count

    def save_checkpoint(self, path: Path, trainer_state: dict[str, Any] | None = None) -> None:
        """Write the weights to `path`; with `trainer_state`, also all that resuming needs."""
        self.trainer.consolidate_optimizer()
        state = self.trainer.state_dict()
        state["extra_state"] |= {"train_iterator": self._iterator_state, "history": trainer_state}
        if trainer_state is None:
            del state["last_optimizer_state"]
            state["model"].update(self.get_weights())
        else:
            state["extra_state"]["average"] = vars(self._average)
        save_checkpoint(state, path)

    def load_last_checkpoint(self) -> dict[str, Any]:
        """Resume from the last checkpoint, and return its trainer state; {} if there is none."""
        if not self._last_checkpoint.exists():
            return {}
        load_checkpoint(self._last_checkpoint)  # Reports a corrupted file as a LowresError.
        extra_state = self.trainer.load_checkpoint(str(self._last_checkpoint), reset_meters=True)
        self._iterator_state = extra_state["train_iterator"]
        self._average = WeightAverage(**extra_state.get("average", {}))
        return extra_state["history"]
