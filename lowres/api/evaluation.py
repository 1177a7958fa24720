"""`lowres.evaluate`, and the scores that it and `lowres.train` return."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from lowres.api.keywords import (
    NamedPaths,
    PathArgument,
    list_strings,
    parse_named_tests,
    run_as_command,
)
from lowres.metrics.result import ScoreResult
from lowres.run.run import format_language_heading, open_runs
from lowres.stages.evaluate import evaluate_run, format_evaluations
from lowres.stages.evaluation_files import EvaluationResult
from lowres.utils.errors import LowresError

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True, repr=False)
class RunScores:
    """The `evaluations` of the run in `directory`. It is accepted wherever the run's path is."""

    directory: Path
    evaluations: list[EvaluationResult]
    # The text that `lowres evaluate` prints.
    text: str

    def __fspath__(self) -> str:
        return os.fspath(self.directory)

    def __iter__(self) -> Iterator[EvaluationResult]:
        return iter(self.evaluations)

    def __repr__(self) -> str:
        return self.text

    def get_scores(self, direction: str, set_name: str = "valid") -> ScoreResult:
        """Return the scores of `direction`, such as `en-lus`, on the set `set_name`."""
        for evaluation in self.evaluations:
            if (evaluation.name, str(evaluation.direction)) == (set_name, direction):
                return evaluation.scores
        titles = "; ".join(evaluation.title for evaluation in self.evaluations) or "none"
        raise LowresError(f"No scores for {set_name}, {direction}. Evaluated: {titles}.")

    def to_records(self) -> list[dict[str, object]]:
        """Return the objects that `lowres evaluate --json` prints."""
        return [
            {"set": item.name, "direction": str(item.direction), **item.scores.to_dict()}
            for item in self.evaluations
        ]

    def to_dataframe(self) -> "pandas.DataFrame":
        """Return a row for each set and direction, with a column for each metric."""
        import pandas

        return pandas.DataFrame(
            {"set": item.name, "direction": str(item.direction), **item.scores.values}
            for item in self.evaluations
        )


@run_as_command
def evaluate(
    run: PathArgument,
    *,
    test: NamedPaths = None,
    neural: str | Iterable[str] | None = None,
    base: bool = False,
    header_rows: int | None = None,
) -> RunScores:
    """Score `run` on its validation set and on the sets of `test`, as `lowres evaluate` does.

    `neural` is `--with`. Returns every evaluation that the run holds, stored or new.
    """
    tests = parse_named_tests(test)
    evaluations = []
    lines = []
    for member in open_runs(Path(run)):
        results = evaluate_run(member, tests, list_strings(neural), base, header_rows)
        evaluations += results
        if member.companions:
            lines.append(format_language_heading(member.language))
        lines += format_evaluations(results)
    return RunScores(Path(run), evaluations, "\n".join(lines))
