"""The trainer's state apart from the weights: totals, the best score, patience and the log."""

import json
from pathlib import Path
from typing import Annotated, NamedTuple, SupportsFloat

from pydantic import Field

from lowres.run.records import Record, Scores
from lowres.utils.files import write_lines

LogEntry = dict[str, int | float]


class StepResult(NamedTuple):
    """One update. `nll` is summed over its target tokens, in nats.

    A GPU may still be computing `nll`, and reading it waits for that. Reading it raises
    LowresError if the update has made the weights unusable.
    """

    target_tokens: int
    nll: SupportsFloat
    seconds: float


class TrainerState(Record):
    """It is saved in the checkpoint, so that the log can never run ahead of the weights."""

    target_tokens: int = 0
    step_seconds: Annotated[float, Field(alias="seconds")] = 0
    wall_seconds: float = 0
    initial_validation: Annotated[Scores | None, Field(alias="first")] = None
    best_validation: Annotated[LogEntry | None, Field(alias="best")] = None
    best_checkpoint_score: Annotated[float | None, Field(alias="best_merit")] = None
    validations_since_best: Annotated[int, Field(alias="checks_since_best")] = 0
    log_entries: Annotated[list[LogEntry], Field(alias="entries")] = []
    unlogged_nll: float = 0
    unlogged_tokens: int = 0

    def record_step(self, target_tokens: int, nll: float, seconds: float) -> None:
        """Add one update's `target_tokens`, summed `nll` and `seconds` to the totals."""
        self.target_tokens += target_tokens
        self.step_seconds += seconds
        self.unlogged_tokens += target_tokens
        self.unlogged_nll += nll

    def record_validation(self, update: int, scores: Scores, checkpoint_score: float) -> bool:
        """Record the `scores` at `update`, and return whether they are the best so far.

        A tie in `checkpoint_score` selects the later checkpoint, but does not reset patience.
        """
        best_score = self.best_checkpoint_score
        has_improved = best_score is None or checkpoint_score > best_score
        self.validations_since_best = 0 if has_improved else self.validations_since_best + 1
        if not has_improved and checkpoint_score != best_score:
            return False
        self.best_validation = {"update": update, **scores}
        self.best_checkpoint_score = checkpoint_score
        return True

    def append_log_entry(
        self, log_path: Path, update: int, learning_rate: float, scores: Scores
    ) -> LogEntry:
        """Append the mean loss since the previous entry to `log_path`, and return the entry."""
        entry = {
            "update": update,
            "target_tokens": self.target_tokens,
            "seconds": round(self.step_seconds, 3),
            "loss": round(self.unlogged_nll / self.unlogged_tokens, 4),
            "lr": learning_rate,
            **scores,
        }
        self.unlogged_nll = 0
        self.unlogged_tokens = 0
        self.log_entries.append(entry)
        with log_path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(entry) + "\n")
        return entry

    def rewrite_log(self, log_path: Path) -> None:
        """Replace `log_path` with the recorded entries, which drops any after the checkpoint."""
        write_lines(log_path, map(json.dumps, self.log_entries))
