"""`make bench-gpu`: the GPU tests, training speed, and a short `gpu` recipe with back-translation.

A step that fails is reported, and the remaining steps still run.
"""

import logging
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from benchmarks import training
from benchmarks.config import BenchmarkConfig
from lowres.experiments.demo_corpus import write_demo_corpus
from lowres.stages.train import train_stage
from lowres.training.validation import format_validation_scores
from lowres.utils.errors import LowresError
from lowres.utils.hardware import get_cpu_count, has_gpu

logger = logging.getLogger(__name__)

_TESTS_DIRECTORY = Path(__file__).parent.parent / "tests" / "gpu"
_MAX_TEST_PROCESSES = 8
_DEMO_PAIR_COUNT = 30_000
_SHORT_RECIPE_SETTINGS = (
    *("pretrain.updates=200", "joint.updates=600", "finetune.updates=100"),
    *("pretrain.validations=1", "joint.validations=1", "finetune.validations=1"),
    *("backtranslate.rounds=1", "backtranslate.updates=200", "backtranslate.validations=1"),
    # `diversify` translates the training pairs, so this needs no monolingual text.
    *("backtranslate.methods=[back,diversify]", "backtranslate.sentences=100000"),
)


def _run_tests(config: BenchmarkConfig) -> Iterator[str]:
    command = [sys.executable, "-m", "pytest", str(_TESTS_DIRECTORY), "--gpu", "-q", "--tb=short"]
    if find_spec("xdist"):
        command.append(f"--numprocesses={min(get_cpu_count(), _MAX_TEST_PROCESSES)}")
    process = subprocess.run(
        command, env=os.environ | {"OMP_NUM_THREADS": "2"}, capture_output=True, encoding="utf-8"
    )
    yield f"\nGPU tests\n{process.stdout}{process.stderr}"
    if process.returncode:
        raise LowresError(f"pytest exited with status {process.returncode}.")


def _measure_training(config: BenchmarkConfig) -> Iterator[str]:
    cases = config.cases or ["fine-tuning", "gpu-recipe"]
    yield from training.run_benchmark(replace(config, cases=cases))


def _train_short_recipe(config: BenchmarkConfig) -> Iterator[str]:
    run = config.prepare_run("short-recipe", "gpu", *_SHORT_RECIPE_SETTINGS)
    start_time = time.monotonic()
    train_stage(run, "finetune")
    yield f"\nshort gpu recipe: {time.monotonic() - start_time:.0f} s"
    for name, result in run.load_training_results().items():
        scores = format_validation_scores(result.valid_scores or result.best_validation or {})
        yield (
            f"  {name:20}{result.update_count:6} updates in {result.step_seconds:5.1f} s, "
            f"{result.wall_seconds:5.1f} s in all; {scores}"
        )
    for name, synthetic in run.load_backtranslation_results().items():
        sentence_count = sum(
            counts.kept_count + sum(counts.drop_counts.values())
            for counts in synthetic.pairs.values()
        )
        minutes_per_million = 1e6 * synthetic.wall_seconds / sentence_count / 60
        yield (
            f"  {name}: {sentence_count:,} sentences in {synthetic.wall_seconds:.0f} s, "
            f"or {minutes_per_million:.1f} minutes per million"
        )


def run_benchmark(config: BenchmarkConfig) -> Iterator[str]:
    """Yield each step's results. Without `config.data_paths`, the corpus is the demo language."""
    if not has_gpu():
        raise LowresError("torch finds no usable GPU. `make bench` measures a CPU.")
    if not config.data_paths:
        corpus_directory = config.work_directory / "corpus"
        write_demo_corpus(corpus_directory, _DEMO_PAIR_COUNT)
        language_settings = ("language.code=demo", "language.name=Demo", "language.script=Bengali")
        config = replace(
            config, language="demo", data_paths=[corpus_directory], settings=language_settings
        )
    failure_count = 0
    for run_step in (_run_tests, _measure_training, _train_short_recipe):
        try:
            yield from run_step(config)
        except LowresError as error:
            failure_count += 1
            logger.error(f"Failed: {error}")
    if failure_count:
        raise LowresError(f"{failure_count} of the steps above failed.")
