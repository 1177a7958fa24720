"""What the report shows of one run, whether it is finished or still training."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lowres.backends import get_backend
from lowres.reporting.progress import JobProgress, is_training, read_job_progress
from lowres.reporting.status import LanguageStatus, read_language_status
from lowres.run.run import Run, has_trained_model
from lowres.stages.evaluate import BASE_SUFFIX, evaluate_run
from lowres.stages.evaluation_files import EvaluationResult, load_evaluations


@dataclass(frozen=True)
class RunReport:
    """A `run`, with its display `name`, its `evaluations` and the progress of its `jobs`."""

    name: str
    run: Run
    evaluations: list[EvaluationResult]
    jobs: list[JobProgress]
    status: LanguageStatus


def load_run_reports(runs: Sequence[Run]) -> list[RunReport]:
    """Return a report for each distinct one of `runs`. Idle, finished runs are evaluated."""
    runs_by_path = {run.directory.resolve(): run for run in runs}
    reports = []
    for name, run in zip(name_runs(list(runs_by_path)), runs_by_path.values(), strict=True):
        status = read_language_status(run)
        evaluations = _collect_evaluations(run, status)
        reports.append(RunReport(name, run, evaluations, read_job_progress(run), status))
    return reports


def name_runs(directories: Sequence[Path]) -> list[str]:
    """Return the shortest suffix of each of `directories` that no other one ends with."""
    names = []
    for directory in directories:
        others = [other.parts for other in directories if other != directory]
        depth = 1
        while any(parts[-depth:] == directory.parts[-depth:] for parts in others):
            depth += 1
        names.append(Path(*directory.parts[-depth:]).as_posix())
    return names


def _collect_evaluations(run: Run, status: LanguageStatus) -> list[EvaluationResult]:
    """Evaluate `run` if that cannot disturb training; otherwise read what it has stored."""
    # A run that has scores but is not finished has lost a file, which `evaluate_run` reports.
    has_scores = any(not name.endswith(BASE_SUFFIX) for name in status.evaluations)
    is_base_model = get_backend(run.recipe).has_base_model and not has_trained_model(run.directory)
    if not is_training(run) and (status.state == "finished" or has_scores or is_base_model):
        return evaluate_run(run)
    names = [name for name in status.evaluations if name not in status.stale_evaluations]
    return [evaluation for name in names for evaluation in load_evaluations(run, name)]
