"""Preparing and training pretrained runs in the test's process, which has imported transformers."""

import contextlib
import re
import threading
import time

import pytest

from lowres.corpus.data_paths import DataPaths
from lowres.pretrained.engine import HFEngine
from lowres.pretrained.model_loader import ModelLoader
from lowres.pretrained.training_module import PretrainedTrainingModule
from lowres.run.run import Run
from lowres.stages.prepare import PrepareRequest, prepare_run
from lowres.training.distributed import DistributedContext
from lowres.training.jobs import plan_jobs
from lowres.training.trainer import Trainer


def prepare_demo_run(directory, corpus, recipe, model_directory, settings):
    """Prepare a run of the demo language. `settings` are overrides, separated by spaces."""
    overrides = [f"model.name={model_directory}", "language.script=Bengali", *settings.split()]
    return prepare_run(directory, PrepareRequest("demo", DataPaths([corpus]), recipe, overrides))


def build_single_process_context():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RANK", "0")
        patch.setenv("WORLD_SIZE", "1")
        return DistributedContext("", None)


def build_engine(run, job, recipe=None):
    data_directory = run.layout.data.directory
    return HFEngine(job, recipe or run.recipe, data_directory, build_single_process_context())


def build_loader(run):
    return ModelLoader(run.layout.data.directory, run.recipe, run.directions[0])


def train_job(run, job, module_class=PretrainedTrainingModule):
    """Train `job` as a worker process would, and return its training module."""
    distributed = build_single_process_context()
    run.layout.get_job(job.name).directory.mkdir(parents=True, exist_ok=True)
    module = module_class(run, job, distributed)
    Trainer(run, job, distributed, module, time.monotonic()).train(threading.Event())
    return module


def train_unfinished_jobs(run, stage="finetune"):
    """An in-process equivalent of `train_stage`."""
    for job in plan_jobs(run.recipe, run.language):
        is_needed = stage == "finetune" or job.belongs_to(stage)
        if is_needed and not run.layout.get_job(job.name).result.exists():
            train_job(run, job)
    return Run(run.directory)


def load_card_translator(directory):
    """Run the code of the model card in `directory`, and return its `translate` function."""
    code = re.search(r"```python\n(.*)```", (directory / "README.md").read_text(), re.DOTALL)[1]
    namespace = {}
    with contextlib.chdir(directory):
        exec(code, namespace)
    return namespace["translate"]


def list_files_containing(directory, text):
    paths = [path for path in directory.rglob("*") if path.is_file()]
    return [path.name for path in paths if text.encode() in path.read_bytes()]
