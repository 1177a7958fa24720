"""The backend for pretrained translators and language models.

Describing a finished run needs neither torch nor the `pretrained` extra, so each method imports
what it needs.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from lowres.config.schema import Recipe
from lowres.languages import Direction, Language
from lowres.pretrained.model_names import get_public_name
from lowres.run.records import DataSummary
from lowres.run.run import Run
from lowres.training.jobs import Teacher, TrainingJob, plan_jobs
from lowres.utils.errors import LowresError

if TYPE_CHECKING:
    from lowres.decoding.pipeline import TranslationPipeline
    from lowres.pretrained.engine import HFEngine
    from lowres.pretrained.training_module import PretrainedTrainingModule
    from lowres.training.distributed import DistributedContext

_REQUIRED_MODULES = ("transformers", "peft", "sacremoses")
_ADAPTATION_METHOD_NAMES = {
    "all": "all weights",
    "lora": "LoRA",
    "ia3": "(IA)3",
    "interface": "the interface layers",
    "reasoning": "the reasoning layers",
}


def require_pretrained_extra() -> None:
    """Raise LowresError unless the packages of the `pretrained` extra are installed."""
    missing_modules = [name for name in _REQUIRED_MODULES if not find_spec(name)]
    if missing_modules:
        raise LowresError(
            f"Pretrained models need {', '.join(missing_modules)}. Run `make setup-pretrained`, "
            "or: pip install '.[pretrained]'"
        )


class PretrainedBackend:
    """Implements `lowres.backends.Backend`, which documents each member."""

    has_base_model = True
    supports_multilingual = False
    export_formats: tuple[str, ...] = ("huggingface", "ctranslate2")
    extra_packages: tuple[str, ...] = ("transformers", "peft")

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self.supports_shots = recipe.adapts_language_model
        self.validation_metric = "valid_loss" if recipe.adapts_language_model else "chrf"

    def check_recipe(self, language: Language) -> list[str]:
        require_pretrained_extra()
        from lowres.pretrained.hub import check_models

        return [f"it adapts the pretrained {' and '.join(check_models(self._recipe, language))}"]

    def prepare_data(
        self, language: Language, data_directory: Path, summaries: Sequence[DataSummary]
    ) -> Recipe:
        require_pretrained_extra()
        from lowres.pretrained.preparation import prepare_adaptation

        return prepare_adaptation(self._recipe, language, data_directory)

    def build_engine(
        self,
        language: Language,
        job_name: str | None,
        data_directory: Path,
        distributed: DistributedContext,
    ) -> HFEngine:
        require_pretrained_extra()
        from lowres.pretrained.engine import HFEngine

        jobs = plan_jobs(self._recipe, language)
        job = next(job for job in jobs if job_name in (None, job.name))
        return HFEngine(replace(job, start=None), self._recipe, data_directory, distributed)

    def build_training_module(
        self, run: Run, job: TrainingJob, distributed: DistributedContext
    ) -> PretrainedTrainingModule:
        require_pretrained_extra()
        from lowres.pretrained.training_module import PretrainedTrainingModule

        return PretrainedTrainingModule(run, job, distributed)

    def write_synthetic_data(self, run: Run, job: TrainingJob, teacher: Teacher | None) -> None:
        raise LowresError("Back-translation applies only to systems trained from scratch.")

    def load_pipeline(
        self,
        run: Run,
        direction: Direction,
        *,
        base: bool = False,
        shots: int | None = None,
        ensemble_runs: Sequence[Run] = (),
    ) -> TranslationPipeline:
        require_pretrained_extra()
        if self._recipe.adapts_language_model:
            from lowres.pretrained.llm.pipeline import load_llm_pipeline

            return load_llm_pipeline(run, direction, base, shots)
        from lowres.pretrained.seq2seq.pipeline import load_seq2seq_pipeline

        return load_seq2seq_pipeline(run, direction, base)

    def describe_model(self, run: Run, direction: Direction) -> str:
        results = run.load_training_results().values()
        final_result = run.load_training_result(direction)
        base_names = dict.fromkeys(
            get_public_name(result.base_model.name) for result in results if result.base_model
        )
        methods = dict.fromkeys(
            f"{_ADAPTATION_METHOD_NAMES[result.adaptation_method]} "
            f"({result.trained_parameter_count / 1e6:.1f}M)"
            for result in results
            if result.adaptation_method and result.trained_parameter_count
        )
        shot_count = final_result.shot_count
        prompting = f", prompted with {shot_count} examples" if shot_count else ""
        return (
            f"The pretrained {' and '.join(base_names)}, "
            f"{final_result.parameter_count / 1e6:.0f}M parameters{prompting}. "
            f"Trained with AdamW: {', then '.join(methods) or 'nothing'}. "
            f"Updates of {self._recipe.update_examples:,} sequences."
        )

    def list_export_targets(self, run: Run) -> dict[str, Direction]:
        if self._recipe.adapts_language_model:
            return {".": run.directions[-1]}
        return {str(direction): direction for direction in run.directions}

    def write_export(
        self, run: Run, direction: Direction, export_format: str, directory: Path
    ) -> None:
        require_pretrained_extra()
        from lowres.pretrained.export import write_export

        write_export(run, direction, export_format, directory)
