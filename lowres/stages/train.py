"""The `pretrain`, `backtranslate` and `finetune` stages."""

import logging
import shutil
from collections.abc import Sequence
from pathlib import Path

from lowres.backends import get_backend
from lowres.run.integrity import verify_token_files
from lowres.run.layout import LOCK_FILE
from lowres.run.run import Run, format_language_heading, lock_directory, open_runs, reject_ensemble
from lowres.training.jobs import TrainingJob, plan_jobs
from lowres.training.launcher import WorkerPool, get_rank_and_world_size
from lowres.utils.errors import LowresError
from lowres.utils.files import atomic_write, link_file, require_empty
from lowres.utils.heartbeat import keep_heartbeat

logger = logging.getLogger(__name__)


def train_runs(directory: Path, stage: str) -> None:
    """Run `stage` for the run in `directory`, or for each language of a multilingual run."""
    reject_ensemble(directory)
    runs = open_runs(directory)
    with keep_heartbeat(directory), WorkerPool(runs[0].recipe.training.workers) as pool:
        for run in runs:
            if run.companions and not get_rank_and_world_size()[0]:
                logger.info(format_language_heading(run.language))
            _train_pending_jobs(run, stage, pool)


def train_stage(run: Run, stage: str) -> None:
    """Train the unfinished jobs of `stage` in `run`, after those of the stages before it."""
    with WorkerPool(run.recipe.training.workers) as pool:
        _train_pending_jobs(run, stage, pool)


def _train_pending_jobs(run: Run, stage: str, pool: WorkerPool) -> None:
    all_jobs = plan_jobs(run.recipe, run.language, run.companions)
    positions = [position for position, job in enumerate(all_jobs, 1) if job.belongs_to(stage)]
    jobs = all_jobs[: max(positions, default=0)]
    pending_jobs = [job for job in jobs if not _is_finished(run, job)]
    rank, _ = get_rank_and_world_size()
    if rank:
        for job in pending_jobs:
            _launch_job(_get_training_run(run, job), job, pool)
        return
    with lock_directory(run.directory):
        run.record_command()
        _require_results_of_finished_jobs(run, all_jobs)
        _verify_inputs(run, pending_jobs)
        _record_finished_jobs(run, all_jobs)
        if not jobs:
            logger.info(f"This recipe has no {stage} stage. docs/recipes.md says how to add one.")
        for job in jobs:
            if job not in pending_jobs and job.belongs_to(stage):
                logger.info(f"{job.name}: already trained")
        _log_missing_monolingual_text(run, pending_jobs)
        for job in pending_jobs:
            _train_job(run, job, pool)
            _record_finished_jobs(run, all_jobs)


def _is_finished(run: Run, job: TrainingJob) -> bool:
    return run.layout.get_job(job.name).result.exists()


def _record_finished_jobs(run: Run, jobs: Sequence[TrainingJob]) -> None:
    names = [job.name for job in jobs if _is_finished(run, job)]
    if names != run.record.finished_jobs:
        run.record.finished_jobs = names
        run.record.save(run.layout.record)


def _require_results_of_finished_jobs(run: Run, jobs: Sequence[TrainingJob]) -> None:
    """Raise LowresError if a finished job has lost its result: training would replace its model."""
    finished_names = run.record.finished_jobs
    if finished_names is None:
        # Without that record, an evaluation or a later job shows that a job had finished.
        is_evaluated = any("+" not in name for name in run.layout.list_evaluation_names())
        finished_names = [
            job.name
            for index, job in enumerate(jobs)
            if is_evaluated or any(_is_finished(run, later) for later in jobs[index:])
        ]
    for name in finished_names:
        job = run.layout.get_job(name)
        if job.has_model and not (job.result.exists() or job.last_checkpoint.exists()):
            raise LowresError(
                f"{job.result} is missing. Restore it from a copy, or delete {job.directory} to "
                "train that model again."
            )


def _verify_inputs(run: Run, pending_jobs: Sequence[TrainingJob]) -> None:
    """Raise LowresError if a file that `pending_jobs` read is missing or corrupted."""
    run.load_training_results()
    if not pending_jobs:
        return
    run.verify_training_files()
    shared_jobs = [job for job in pending_jobs if job.companions]
    if not all(_is_finished(_get_training_run(run, job), job) for job in shared_jobs):
        for code in run.companions:
            run.open_sibling_run(code).verify_training_files()
    rounds = run.load_backtranslation_results()
    for name in rounds.keys() & {job.synthetic for job in pending_jobs}:
        for direction in run.directions:
            if line_count := rounds[name].pairs[str(direction)].kept_count:
                for side in (direction.source, direction.target):
                    stem = run.layout.get_backtranslation(name).get_token_stem(direction, side.code)
                    verify_token_files(stem, line_count=line_count)


def _log_missing_monolingual_text(run: Run, pending_jobs: Sequence[TrainingJob]) -> None:
    if get_backend(run.recipe).has_base_model or all(job.translates for job in pending_jobs):
        return
    for direction in run.directions:
        if not run.summary.monolingual[direction.target.code].sentence_count:
            logger.info(
                f"No monolingual {direction.target.name}: pretraining on its side of the "
                "training pairs."
            )


def _train_job(run: Run, job: TrainingJob, pool: WorkerPool) -> None:
    training_run = _get_training_run(run, job)
    if training_run is run:
        _launch_job(run, job, pool)
        return
    destination = run.layout.get_job(job.name).directory
    require_empty([destination], remedy="Move or delete it to link the shared model again.")
    with lock_directory(training_run.directory):
        shared_jobs = plan_jobs(training_run.recipe, training_run.language, training_run.companions)
        _require_results_of_finished_jobs(training_run, shared_jobs)
        _record_finished_jobs(training_run, shared_jobs)
        _launch_job(training_run, job, pool)
    source = training_run.layout.get_job(job.name).directory
    # With hard links, the model is stored once, and each language's directory is still a whole run.
    with atomic_write(destination) as new_directory:
        ignore_lock = shutil.ignore_patterns(LOCK_FILE)
        shutil.copytree(source, new_directory, ignore=ignore_lock, copy_function=link_file)


def _get_training_run(run: Run, job: TrainingJob) -> Run:
    """Return the run in which `job` trains: for a multilingual model, the first language's."""
    code = run.record.group_codes[0] if job.companions else run.language.code
    return run if code == run.language.code else run.open_sibling_run(code)


def _launch_job(run: Run, job: TrainingJob, pool: WorkerPool) -> None:
    _, world_size = get_rank_and_world_size()
    # Under torchrun every rank must join the process group, even if rank 0 has finished.
    if world_size > 1 or not _is_finished(run, job):
        pool.run_request({"run": str(run.directory), "job": job.name})
        if get_backend(run.recipe).has_base_model:
            pool.stop_workers()  # Only a new process releases all of a large model's memory.
