"""The training loop of one job: validation, early stopping, checkpointing and resuming."""

import logging
import math
import threading
import time
from importlib import metadata
from pathlib import Path
from typing import Any, Protocol

from lowres.run.records import HardwareRecord, ModelResult, Scores, TrainingResult
from lowres.run.run import Run
from lowres.training.distributed import DistributedContext
from lowres.training.jobs import TrainingJob
from lowres.training.state import StepResult, TrainerState
from lowres.training.tensorboard_events import TensorBoardWriter
from lowres.training.validation import compute_checkpoint_score, format_validation_scores
from lowres.utils.hardware import get_hardware_info
from lowres.utils.progress import track_progress

logger = logging.getLogger(__name__)
# fairseq's name for these records. They go to the job's `train.log`, beside fairseq's.
_update_logger = logging.getLogger("train_inner")

_MAX_LOG_ENTRIES = 200


class TrainingModule(Protocol):
    """A model with its optimizer and data. Only rank 0 validates, saves and finalizes."""

    precision: str

    @property
    def num_updates(self) -> int: ...

    @property
    def learning_rate(self) -> float: ...

    def train_step(self) -> StepResult:
        """Run one update."""

    def validate(self) -> Scores:
        """Return `bleu` and `chrf`, or `valid_loss`; {} if there is no held-out validation set."""

    def save_checkpoint(self, path: Path, trainer_state: dict[str, Any] | None = None) -> None:
        """Write the weights to `path`; with `trainer_state`, also all that resuming needs."""

    def load_last_checkpoint(self) -> dict[str, Any]:
        """Resume from the last checkpoint, and return its trainer state; {} if there is none."""

    def finalize_model(self) -> ModelResult:
        """Make the best checkpoint ready for translation, and return its description."""


def run_worker_loop(
    module: TrainingModule, distributed: DistributedContext, stop_event: threading.Event
) -> None:
    """Compute this rank's part of each update, until rank 0 finishes or any rank is stopped."""
    module.load_last_checkpoint()
    while not distributed.all_reduce_any(stop_event.is_set()):
        module.train_step()


class Trainer:
    """Rank 0's loop. `start_time` is the `time.monotonic()` at which this job's setup started."""

    def __init__(
        self,
        run: Run,
        job: TrainingJob,
        distributed: DistributedContext,
        module: TrainingModule,
        start_time: float,
    ) -> None:
        self._job = job
        self._settings = run.recipe.training
        self._layout = run.layout.get_job(job.name)
        self._distributed = distributed
        self._module = module
        self._max_updates = job.phase.updates or 0
        self._wall_clock_time = start_time
        self._latest_scores = ""
        self._pending_steps: list[StepResult] = []
        self._state = TrainerState.model_validate(module.load_last_checkpoint())
        if module.num_updates:
            logger.info(f"{job.name}: resuming at update {module.num_updates:,}")
        self._state.rewrite_log(self._layout.log)
        self._tensorboard = TensorBoardWriter(self._layout.directory, self._state.log_entries)

    def train(self, stop_event: threading.Event) -> None:
        """Train to the end, or save a checkpoint once any rank's `stop_event` is set."""
        # A model that already translates must not be replaced by a worse one.
        validates_first = self._job.starts_as_translator or not self._max_updates
        if validates_first and self._state.best_validation is None:
            self._state.initial_validation = self._validate()
        self._run_updates(stop_event)
        if self._is_finished():
            self._write_result()
        else:
            self._save_last_checkpoint()
            logger.info(f"{self._job.name}: saved. The same command resumes it.")

    def _is_finished(self) -> bool:
        return (
            self._module.num_updates >= self._max_updates
            or self._state.validations_since_best >= self._settings.patience
        )

    def _run_updates(self, stop_event: threading.Event) -> None:
        count = self._job.phase.validations
        validation_updates = {math.ceil(self._max_updates * n / count) for n in range(1, count + 1)}
        log_interval = self._max_updates // _MAX_LOG_ENTRIES + 1
        save_time = time.monotonic()
        with track_progress(self._job.name, self._max_updates, self._module.num_updates) as report:
            while not self._distributed.all_reduce_any(self._is_finished() or stop_event.is_set()):
                learning_rate = self._module.learning_rate
                self._pending_steps.append(self._module.train_step())
                update = self._module.num_updates
                if update in validation_updates or update == 1 or update % log_interval == 0:
                    self._record_pending_steps()
                    scores = self._validate() if update in validation_updates else {}
                    self._log_update(learning_rate, scores)
                report(update, self._format_status())
                if time.monotonic() - save_time > self._settings.checkpoint_seconds:
                    self._save_last_checkpoint()
                    save_time = time.monotonic()

    def _record_pending_steps(self) -> None:
        """Read the losses of the latest updates. That must precede any checkpoint."""
        for step in self._pending_steps:
            self._state.record_step(step.target_tokens, float(step.nll), step.seconds)
        self._pending_steps.clear()

    def _log_update(self, learning_rate: float, scores: Scores) -> None:
        update = self._module.num_updates
        entry = self._state.append_log_entry(self._layout.log, update, learning_rate, scores)
        self._tensorboard.write_entry(entry)
        bits = entry["loss"] / math.log(2)
        metrics = {"num_updates": update, "nll_loss": bits, "ppl": 2 ** min(bits, 1000)}
        metrics |= {"lr": learning_rate, **scores}
        _update_logger.info(", ".join(f"{name}={value:.7g}" for name, value in metrics.items()))

    def _format_status(self) -> str:
        tokens_per_second = self._state.target_tokens / self._state.step_seconds
        loss = self._state.log_entries[-1]["loss"]
        return f"{tokens_per_second:,.0f} tokens/s, loss {loss:.2f}{self._latest_scores}"

    def _save_last_checkpoint(self) -> None:
        self._record_pending_steps()
        self._record_wall_time()
        self._module.save_checkpoint(self._layout.last_checkpoint, self._state.model_dump())

    def _validate(self) -> Scores:
        scores = self._module.validate()
        if not scores:
            self._module.save_checkpoint(self._layout.best_checkpoint)
            return scores
        self._latest_scores = f", {format_validation_scores(scores)}"
        checkpoint_score = compute_checkpoint_score(scores)
        if self._state.record_validation(self._module.num_updates, scores, checkpoint_score):
            self._module.save_checkpoint(self._layout.best_checkpoint)
        return scores

    def _record_wall_time(self) -> None:
        now = time.monotonic()
        self._state.wall_seconds += now - self._wall_clock_time
        self._wall_clock_time = now

    def _write_result(self) -> None:
        name = self._job.name
        update_count = self._module.num_updates
        if update_count < self._max_updates:
            logger.info(f"{name}: stopped early, at update {update_count:,}")
        model = self._module.finalize_model()
        if model.valid_scores:
            scores = format_validation_scores(model.valid_scores)
            logger.info(f"{name}: at beam {model.beam_size}, valid {scores}")
        if bits := model.bits_per_byte:
            for code, before in bits.before.items():
                logger.info(f"{name}: {code} bits per byte {before:.3f} -> {bits.after[code]:.3f}")
        self._record_wall_time()
        TrainingResult(
            **model.to_json(),
            task=self._job.task,
            best_validation=self._state.best_validation,
            initial_validation=self._state.initial_validation,
            update_count=update_count,
            target_token_count=self._state.target_tokens,
            step_seconds=round(self._state.step_seconds, 1),
            wall_seconds=round(self._state.wall_seconds, 1),
            hardware=HardwareRecord(
                **get_hardware_info()._asdict(),
                precision=self._module.precision,
                process_count=self._distributed.world_size,
            ),
            torch_version=metadata.version("torch"),
        ).save(self._layout.result)
        self._layout.last_checkpoint.unlink(missing_ok=True)
