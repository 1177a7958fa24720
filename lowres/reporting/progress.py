"""The progress of a run's jobs, read from their files with no lock."""

import json
from pathlib import Path
from typing import NamedTuple

from lowres.run.layout import JobLayout
from lowres.run.records import TrainingResult
from lowres.run.run import Run
from lowres.training.jobs import TrainingJob, plan_jobs
from lowres.utils.errors import make_corrupted_file_error
from lowres.utils.heartbeat import has_heartbeat


class JobProgress(NamedTuple):
    """A planned `job`, its log `entries` so far, and its `result` if it is finished."""

    job: TrainingJob
    entries: list[dict[str, float]]
    result: TrainingResult | None
    is_started: bool

    @property
    def update_count(self) -> int:
        """The number of updates that are complete."""
        if self.result:
            return self.result.update_count
        return int(self.entries[-1]["update"]) if self.entries else 0


def read_job_progress(run: Run) -> list[JobProgress]:
    """Return the progress of each job of `run`, in training order. An ensemble has none."""
    if run.ensemble_members:
        return []
    progress = []
    for job in plan_jobs(run.recipe, run.language, run.companions):
        layout = _locate_job(run, job)
        result = TrainingResult.load(layout.result) if layout.result.is_file() else None
        progress.append(JobProgress(job, _read_log(layout.log), result, layout.directory.is_dir()))
    return progress


def is_training(run: Run) -> bool:
    """Return whether a process is training `run`, or the multilingual run that contains it."""
    is_group_training = bool(run.companions) and has_heartbeat(run.directory.resolve().parent)
    return is_group_training or has_heartbeat(run.directory)


def _locate_job(run: Run, job: TrainingJob) -> JobLayout:
    """Return the files of `job`. Until it is finished, a shared job is in the first language."""
    layout = run.layout.get_job(job.name)
    if job.companions and not layout.result.is_file():
        return run.layout.get_sibling(run.record.group_codes[0]).get_job(job.name)
    return layout


def _read_log(path: Path) -> list[dict[str, float]]:
    """Return the entries in `path`, except a last line that is still being written."""
    try:
        *lines, _ = path.read_bytes().split(b"\n")
        return [json.loads(line) for line in lines]
    except FileNotFoundError:
        return []
    except ValueError as error:
        raise make_corrupted_file_error(path, str(error)) from None
