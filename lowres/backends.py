"""The `Backend` protocol and its registry: the only dispatch on the kind of system."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from lowres.config.schema import Recipe
    from lowres.decoding.pipeline import TranslationPipeline
    from lowres.languages import Direction, Language
    from lowres.run.records import DataSummary
    from lowres.run.run import Run
    from lowres.training.distributed import DistributedContext
    from lowres.training.jobs import Teacher, TrainingJob
    from lowres.training.state import StepResult
    from lowres.training.trainer import TrainingModule


class Engine(Protocol):
    """A model with its optimizer and data, as throughput measurement uses it."""

    def train_step(self) -> StepResult:
        """Run one update. Returns its target token count, its summed loss and its seconds."""


class Backend(Protocol):
    """One kind of system, constructed from a recipe.

    An implementation's module imports torch only inside the methods that need it.
    """

    # Whether the run starts from a released model, which `--base` translates with.
    has_base_model: bool
    # Whether prompts can include examples (`--shots`).
    supports_shots: bool
    # Whether several languages can share a vocabulary and a joint model.
    supports_multilingual: bool
    # The values that `export --format` accepts.
    export_formats: tuple[str, ...]
    # The distributions, beyond the core dependencies, whose versions `run.json` records.
    extra_packages: tuple[str, ...]
    # The key of `log.jsonl` that learning curves plot: `chrf` or `valid_loss`.
    validation_metric: str

    def check_recipe(self, language: Language) -> list[str]:
        """Verify that the models that the recipe names exist and suit `language`.

        Returns the reasons for which those models make the run contrastive.
        """

    def prepare_data(
        self, language: Language, data_directory: Path, summaries: Sequence[DataSummary]
    ) -> Recipe:
        """Add the backend's files to `data_directory`, and return the recipe with update counts.

        `summaries` has one entry for each language of the run, that of `language` first.
        """

    def build_engine(
        self,
        language: Language,
        job_name: str | None,
        data_directory: Path,
        distributed: DistributedContext,
    ) -> Engine:
        """Build an untrained engine on `data_directory`, to measure the throughput of a job."""

    def build_training_module(
        self, run: Run, job: TrainingJob, distributed: DistributedContext
    ) -> TrainingModule:
        """Build the model that `job` of `run` trains, with its validation."""

    def write_synthetic_data(self, run: Run, job: TrainingJob, teacher: Teacher | None) -> None:
        """Write the synthetic pairs of `job`, translating with `teacher` if there is one."""

    def load_pipeline(
        self,
        run: Run,
        direction: Direction,
        *,
        base: bool = False,
        shots: int | None = None,
        ensemble_runs: Sequence[Run] = (),
    ) -> TranslationPipeline:
        """Load the model of `direction`, or with `base` the released model that it started from.

        `shots` is the number of examples in a prompt. The models of `ensemble_runs`, which have
        the same vocabulary, are averaged with it at each step.
        """

    def describe_model(self, run: Run, direction: Direction) -> str:
        """Return sentences on the architecture, size, optimizer and batch size of a model."""

    def list_export_targets(self, run: Run) -> dict[str, Direction]:
        """Return each exported model's direction, by its path relative to `--out` (or `.`)."""

    def write_export(
        self, run: Run, direction: Direction, export_format: str, directory: Path
    ) -> None:
        """Write the model of `direction` and its model card to the empty `directory`."""


def get_backend(recipe: Recipe) -> Backend:
    """Return the backend that trains and runs the systems of `recipe`."""
    if recipe.model:
        from lowres.pretrained.backend import PretrainedBackend

        return PretrainedBackend(recipe)
    from lowres.scratch.backend import ScratchBackend

    return ScratchBackend(recipe)
