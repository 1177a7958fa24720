"""The options that every benchmark receives, and the runs that benchmarks prepare from them."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from lowres.corpus.data_paths import DataPaths
from lowres.run.run import Run
from lowres.stages.prepare import PrepareRequest, prepare_run
from lowres.stages.train import train_stage

QUICK_RUN_MINUTES = 3
# The baselines train on the original pairs only, so lowres must too.
NO_AUGMENTATION = ("extra.carry=0", "extra.short=0", "extra.gloss=0", "extra.loans=0")
# The `cpu` recipe's full-size model, whatever this machine's speed.
CPU_MODEL_SETTINGS = ("network.width=256", "network.ffn=1024", "training.batch_tokens=2048")


@dataclass
class BenchmarkConfig:
    work_directory: Path
    language: str
    data_paths: list[Path]
    run_directory: Path | None
    eole_command: Path
    round_count: int
    cases: list[str] | None
    update_count: int | None = None
    # Recipe overrides for every prepared run.
    settings: tuple[str, ...] = ()

    def prepare_run(self, name: str, recipe: str, *settings: str) -> Run:
        """Prepare `recipe` with `settings` in the subdirectory `name` of `work_directory`."""
        overrides = (*self.settings, *settings)
        request = PrepareRequest(self.language, DataPaths(self.data_paths), recipe, overrides)
        return prepare_run(self.work_directory / name, request)

    @cached_property
    def quick_run(self) -> Run:
        """The default recipe, trained for `QUICK_RUN_MINUTES`."""
        run = self.prepare_run("quick", "auto", f"minutes={QUICK_RUN_MINUTES}")
        train_stage(run, "finetune")
        return run

    def get_trained_run(self) -> Run:
        """Return the run in `run_directory`, or else `quick_run`."""
        return Run(self.run_directory) if self.run_directory else self.quick_run
