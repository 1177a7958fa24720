"""The backend for Transformers trained from scratch with fairseq.

Translating on a CPU needs neither torch nor fairseq, so training code is imported on first use.
"""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from lowres.config.schema import Recipe
from lowres.config.sections import PhaseConfig
from lowres.languages import Direction, Language, get_directions
from lowres.run.layout import DataLayout, JobLayout
from lowres.run.records import DataSummary
from lowres.run.run import Run
from lowres.training.jobs import Teacher, TrainingJob
from lowres.utils.errors import LowresError

if TYPE_CHECKING:
    from torch import Tensor

    from lowres.scratch.engine import FairseqEngine
    from lowres.scratch.pipeline import ScratchPipeline
    from lowres.scratch.training_module import ScratchTrainingModule
    from lowres.training.distributed import DistributedContext

logger = logging.getLogger(__name__)


def _load_best_weights(job: JobLayout) -> Mapping[str, Tensor]:
    from lowres.training.checkpoints import load_checkpoint

    weights: Mapping[str, Tensor] = load_checkpoint(job.best_checkpoint)["model"]
    return weights


class ScratchBackend:
    """Implements `lowres.backends.Backend`, which documents each member."""

    has_base_model = False
    supports_shots = False
    supports_multilingual = True
    export_formats: tuple[str, ...] = ("ctranslate2", "fairseq")
    extra_packages: tuple[str, ...] = ()
    validation_metric = "chrf"

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe

    def check_recipe(self, language: Language) -> list[str]:
        if self._recipe.decoding.tuning_set:
            from lowres.scratch.tuning_set import read_tuning_set

            read_tuning_set(self._recipe.decoding.tuning_set, language)
        settings = self._recipe.backtranslate
        if not (settings.teacher and settings.is_enabled):
            return []
        teacher = Run(settings.teacher)
        if teacher.language.code != language.code:
            raise LowresError(
                f"The teacher {teacher.directory} does not translate {language.name}."
            )
        for direction in teacher.directions:
            teacher.get_trained_model(direction)
        reasons = teacher.list_contrastive_reasons()
        return [f"its teacher is contrastive, as {reason}" for reason in reasons]

    def prepare_data(
        self, language: Language, data_directory: Path, summaries: Sequence[DataSummary]
    ) -> Recipe:
        from lowres.scratch.budget import plan_updates
        from lowres.scratch.tuning_set import store_tuning_set
        from lowres.training.launcher import launch_workers

        def measure_throughput(recipe: Recipe) -> Mapping[str, float]:
            logger.info("Timing this machine")
            request = {
                "measure": str(data_directory),
                "recipe": recipe.model_dump(),
                "code": language.code,
            }
            return launch_workers(request, recipe.training.workers)

        if tuning_set := self._recipe.decoding.tuning_set:
            if len(summaries) > 1:
                raise LowresError("decoding.tuning_set is for a run with one language.")
            store_tuning_set(tuning_set, language, DataLayout(data_directory))
        return plan_updates(self._recipe, summaries, measure_throughput)

    def build_engine(
        self,
        language: Language,
        job_name: str | None,
        data_directory: Path,
        distributed: DistributedContext,
    ) -> FairseqEngine:
        from lowres.scratch.engine import FairseqEngine

        phase = PhaseConfig(updates=10**6)
        job = TrainingJob("timing", "translation", phase, get_directions(language), None)
        return FairseqEngine(job, self._recipe, data_directory.parent, distributed, data_directory)

    def build_training_module(
        self, run: Run, job: TrainingJob, distributed: DistributedContext
    ) -> ScratchTrainingModule:
        from lowres.scratch.training_module import ScratchTrainingModule

        return ScratchTrainingModule(run, job, distributed)

    def write_synthetic_data(self, run: Run, job: TrainingJob, teacher: Teacher | None) -> None:
        from lowres.scratch.backtranslation import BacktranslationRound

        BacktranslationRound(run, job, teacher).write()

    def load_pipeline(
        self,
        run: Run,
        direction: Direction,
        *,
        base: bool = False,
        shots: int | None = None,
        ensemble_runs: Sequence[Run] = (),
    ) -> ScratchPipeline:
        from lowres.scratch.pipeline import ScratchPipeline

        job = run.get_trained_model(direction)
        return ScratchPipeline(
            job.ct2_model,
            run,
            direction,
            partial(_load_best_weights, job),
            [member.get_trained_model(direction).ct2_model for member in ensemble_runs],
        )

    def describe_model(self, run: Run, direction: Direction) -> str:
        size = self._recipe.network
        parameter_count = run.load_training_result(direction).parameter_count
        sharing = f" Trained together with {', '.join(run.companions)}." if run.companions else ""
        return (
            f"A Transformer trained from scratch on fairseq, with Muon and AdamW; "
            f"{size.layers}+{size.layers} layers, width {size.width}, feed-forward {size.ffn}, "
            f"{size.heads} heads, {run.summary.vocabulary_size:,} joint SentencePiece pieces, "
            f"{parameter_count / 1e6:.1f}M parameters.{sharing} "
            f"Updates of {self._recipe.training.update_tokens:,} tokens."
        )

    def list_export_targets(self, run: Run) -> dict[str, Direction]:
        return {str(direction): direction for direction in run.directions}

    def write_export(
        self, run: Run, direction: Direction, export_format: str, directory: Path
    ) -> None:
        from lowres.scratch.export import write_export

        write_export(run, direction, export_format, directory)
