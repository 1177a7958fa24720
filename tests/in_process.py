"""Running stages in the test's process, which saves a worker's start-up time."""

import io
import logging
import threading
import time
from contextlib import contextmanager

import pytest

from lowres.backends import get_backend
from lowres.corpus.data_paths import DataPaths
from lowres.run.run import Run
from lowres.stages import train
from lowres.stages.prepare import PrepareRequest, prepare_run
from lowres.training.jobs import plan_jobs
from lowres.training.launcher import WorkerPool
from lowres.utils.hardware import get_cpu_count


class InProcessPool(WorkerPool):
    def run_request(self, request):
        import torch

        from lowres.training.distributed import DistributedContext
        from lowres.training.trainer import Trainer

        run = Run(request["run"])
        jobs = plan_jobs(run.recipe, run.language, run.companions)
        job = next(job for job in jobs if job.name == request["job"])
        run.layout.get_job(job.name).directory.mkdir(parents=True, exist_ok=True)
        thread_count = torch.get_num_threads()
        torch.set_num_threads(get_cpu_count())
        try:
            distributed = DistributedContext(job.name, None)
            module = get_backend(run.recipe).build_training_module(run, job, distributed)
            Trainer(run, job, distributed, module, time.monotonic()).train(threading.Event())
        finally:
            torch.set_num_threads(thread_count)


def prepare_demo_run(directory, corpus, recipe, *overrides):
    request = PrepareRequest("demo", DataPaths([corpus]), str(recipe), overrides)
    return prepare_run(directory, request)


def train_in_process(directory):
    """Train every job of the run in `directory`, and return the messages that were logged."""
    with pytest.MonkeyPatch.context() as patch, capture_log() as log:
        patch.setenv("RANK", "0")
        patch.setenv("WORLD_SIZE", "1")
        patch.setattr(train, "WorkerPool", InProcessPool)
        train.train_runs(directory, "finetune")
    return log.getvalue()


@contextmanager
def capture_log():
    logger = logging.getLogger("lowres")
    level = logger.level
    handler = logging.StreamHandler(io.StringIO())
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield handler.stream
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


def read_tree(directory):
    """Return the content of each file under `directory` but lock files, by path."""
    paths = (path for path in directory.rglob("*") if path.is_file() and path.name != ".lock")
    return {path: path.read_bytes() for path in paths}
