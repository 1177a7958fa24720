"""`lowres status`: the state of a run and of each of its jobs."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from pydantic import BaseModel
from tabulate import tabulate

from lowres.reporting.progress import JobProgress, is_training, read_job_progress
from lowres.run.layout import RunLayout
from lowres.run.run import Run, load_run_record
from lowres.utils.errors import LowresError
from lowres.utils.progress import format_duration

State = Literal["unprepared", "pending", "training", "interrupted", "finished"]
_METRIC_LABELS = {"bleu": "BLEU", "chrf": "chrF", "valid_loss": "loss"}


class JobStatus(BaseModel):
    """One job. The field names are the keys of `--json`."""

    name: str
    state: State
    updates: int
    max_updates: int
    loss: float | None
    tokens_per_second: float | None
    # At the job's speed so far, excluding validation and early stopping.
    remaining_seconds: float | None
    # The latest validation scores; for a finished job, those of its selected checkpoint.
    validation: dict[str, float]


class LanguageStatus(BaseModel):
    """The jobs of one language, and the names of its evaluated sets."""

    language: str
    state: State
    jobs: list[JobStatus] = []
    # For an ensemble, which has no jobs: the names of the runs that it combines.
    ensemble_members: list[str] = []
    evaluations: list[str] = []
    # Those of `evaluations` that predate a change of decoding settings.
    stale_evaluations: list[str] = []


class RunStatus(BaseModel):
    """A run, with one entry in `languages` unless it is multilingual or unprepared."""

    run: str
    state: State
    languages: list[LanguageStatus]


def read_status(directory: Path) -> RunStatus:
    """Return the status of the run in `directory`. It takes no lock and writes nothing."""
    record = load_run_record(directory)
    if not RunLayout(directory).record.is_file():
        raise LowresError(f"{directory} is not a run.")
    languages = [read_language_status(Run(directory))] if record.language else []
    for code in record.member_codes:
        if load_run_record(directory / code).language:
            languages.append(read_language_status(Run(directory / code)))
        else:
            languages.append(LanguageStatus(language=code, state="unprepared"))
    state = _combine_states([language.state for language in languages])
    return RunStatus(run=str(directory), state=state, languages=languages)


def read_language_status(run: Run) -> LanguageStatus:
    """Return the status of the single-language `run`."""
    is_active = is_training(run)
    jobs = [_summarize_job(run, progress, is_active) for progress in read_job_progress(run)]
    state = _combine_states([job.state for job in jobs]) if jobs else "finished"
    return LanguageStatus(
        language=run.language.code,
        state="training" if is_active and state != "finished" else state,
        jobs=jobs,
        ensemble_members=[member.name for member in run.record.ensemble_members],
        evaluations=run.layout.list_evaluation_names(),
        stale_evaluations=run.record.stale_evaluations,
    )


def _combine_states(states: Sequence[State]) -> State:
    if not states or "unprepared" in states:
        return "unprepared"
    if "training" in states:
        return "training"
    return states[0] if len(set(states)) == 1 else "interrupted"


def _summarize_job(run: Run, progress: JobProgress, is_active: bool) -> JobStatus:
    job, entries, result, is_started = progress
    validations = [entry for entry in entries if entry.keys() & _METRIC_LABELS]
    validation = validations[-1] if validations else {}
    state: State = "pending"
    if result:
        state = "finished"
        # The scores with tuned decoding no longer hold once the decoding settings have changed.
        beam_scores = {} if run.record.initial_decoding else result.valid_scores
        validation = beam_scores or result.best_validation or {}
    elif is_started:
        state = "training" if is_active else "interrupted"
    max_updates = job.phase.updates or 0
    tokens_per_second = None
    remaining_seconds = None
    if entries and (seconds := entries[-1]["seconds"]):
        tokens_per_second = round(entries[-1]["target_tokens"] / seconds)
        if not result:
            remaining_seconds = round(seconds * (max_updates / progress.update_count - 1))
    return JobStatus(
        name=job.name,
        state=state,
        updates=progress.update_count,
        max_updates=max_updates,
        loss=entries[-1]["loss"] if entries else None,
        tokens_per_second=tokens_per_second,
        remaining_seconds=remaining_seconds,
        validation={key: validation[key] for key in _METRIC_LABELS if key in validation},
    )


def tabulate_jobs(jobs: Sequence[JobStatus], table_format: str = "plain") -> str:
    """Return a table of `jobs`, in tabulate's `table_format`."""
    rows = [
        [
            job.name,
            job.state,
            f"{job.updates:,}/{job.max_updates:,}",
            "" if job.loss is None else f"{job.loss:.2f}",
            "" if job.tokens_per_second is None else f"{job.tokens_per_second:,.0f}",
            "" if job.remaining_seconds is None else format_duration(job.remaining_seconds),
            ", ".join(
                f"{_METRIC_LABELS[key]} {value:.2f}" for key, value in job.validation.items()
            ),
        ]
        for job in jobs
    ]
    headers = ["job", "state", "updates", "loss", "tokens/s", "remaining", "validation"]
    return tabulate(rows, headers, table_format, disable_numparse=True)


def format_status(status: RunStatus) -> Iterator[str]:
    """Yield the lines that describe `status`."""
    yield f"{status.run}: {status.state}"
    for language in status.languages:
        if len(status.languages) > 1:
            yield f"{language.language}: {language.state}"
        if language.jobs:
            yield from (f"  {line}" for line in tabulate_jobs(language.jobs).splitlines())
        if language.ensemble_members:
            yield f"  Ensemble of: {', '.join(language.ensemble_members)}"
        if language.evaluations:
            yield f"  Evaluated on: {', '.join(language.evaluations)}"
        if language.stale_evaluations:
            yield f"  Stale, since decoding changed: {', '.join(language.stale_evaluations)}"
    if status.state in ("pending", "interrupted"):
        yield f"To train the remaining jobs: lowres finetune {shlex.quote(status.run)}"
