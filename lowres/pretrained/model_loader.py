"""Loading a run's pretrained model: as released, ready to train, or with its training merged in."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from lowres.config.schema import Recipe
from lowres.languages import Direction
from lowres.pretrained.model_names import get_public_name
from lowres.pretrained.records import ModelMetadata, ProbeResult
from lowres.run.layout import DataLayout, JobLayout, RunLayout
from lowres.training.jobs import TrainingJob

if TYPE_CHECKING:
    from torch import Tensor
    from transformers import PreTrainedModel

    from lowres.pretrained.adaptation import TrainableModel


class ModelLoader:
    """Loads the model of `direction` from the files that `prepare` wrote to `data_directory`.

    torch and transformers are imported only by the methods that load weights.
    """

    def __init__(self, data_directory: Path, recipe: Recipe, direction: Direction) -> None:
        self.data = DataLayout(data_directory)
        self._recipe = recipe
        self.tokenizer_directory = self.data.get_tokenizer_directory(
            None if recipe.adapts_language_model else direction
        )
        self.metadata_path = self.tokenizer_directory / "model.json"

    @cached_property
    def metadata(self) -> ModelMetadata:
        """The base model's identity, and the embedding rows that the run adds and trains."""
        return ModelMetadata.load(self.metadata_path)

    @cached_property
    def base_directory(self) -> Path:
        """The directory of the released model, which must be unchanged since `prepare`."""
        from lowres.pretrained.hub import locate_model, verify_model

        verify_model(self.metadata.base_model)
        return locate_model(self.metadata.base_model)

    def get_job_layout(self, job: TrainingJob) -> JobLayout:
        """Return the paths of `job` in the run that owns the data directory."""
        return RunLayout(self.data.directory.parent).get_job(job.name)

    def load_base_model(self, with_new_rows: bool = True) -> PreTrainedModel:
        """Load the released model; if `with_new_rows`, with embeddings for the added tokens."""
        from lowres.pretrained.base_model import add_embedding_rows, load_released_model

        model = load_released_model(self.base_directory, self._recipe.adapts_language_model)
        if with_new_rows:
            add_embedding_rows(model, self.metadata.row_initializers)
        return model

    def build_trainable_model(self, job: TrainingJob) -> TrainableModel:
        """Return the initial model of `job`, which includes any continued pretraining."""
        from lowres.pretrained.adaptation import TrainableModel

        if job.start:
            pretraining_job = TrainingJob(
                job.start, "causal_lm", self._recipe.pretrain, job.directions, None
            )
            model = self.load_merged_model(pretraining_job).requires_grad_(True)
        else:
            model = self.load_base_model()
        has_probe = self.data.probe.exists()
        interface_blocks = ProbeResult.load(self.data.probe).blocks if has_probe else []
        return TrainableModel(
            model,
            job.phase.weights,
            self._recipe.adapted.lora,
            self.metadata.trained_token_ids,
            interface_blocks,
        )

    def load_merged_model(
        self,
        job: TrainingJob,
        weights: Mapping[str, Tensor] | None = None,
        adapter_directory: Path | None = None,
    ) -> PreTrainedModel:
        """Return the plain model of `job`, with `weights` or else its best checkpoint merged in.

        An adapter is also saved to `adapter_directory`, if that is set.
        """
        from lowres.training.checkpoints import load_checkpoint

        model = self.build_trainable_model(job)
        if weights is None:
            weights = load_checkpoint(self.get_job_layout(job).best_checkpoint)["model"]
        if weights:  # A job with no updates stores no weights.
            model.load_trained_weights(weights)
        base_model = self.metadata.base_model
        model.set_base_reference(get_public_name(base_model.name), base_model.revision)
        return model.merge_weights(adapter_directory)
