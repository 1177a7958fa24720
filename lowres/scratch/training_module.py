"""The `TrainingModule` of a from-scratch model: the engine, with validation and tuning."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from torch import Tensor

from lowres.languages import Direction
from lowres.run.records import ModelResult, Scores
from lowres.run.run import Run
from lowres.scratch import continuation
from lowres.scratch.ct2_conversion import write_quantized_model
from lowres.scratch.decoding_tuning import tune_decoding
from lowres.scratch.engine import FairseqEngine
from lowres.scratch.pipeline import ScratchPipeline
from lowres.training.checkpoints import load_checkpoint
from lowres.training.distributed import DistributedContext
from lowres.training.jobs import TrainingJob, derive_seed, start_from_parent
from lowres.training.validation import Validator, average_scores
from lowres.utils.files import atomic_write
from lowres.utils.sampling import sample_evenly


def _get_valid_sample_size(run: Run) -> int:
    pair_count = run.summary.valid_pair_count
    return min(run.recipe.training.valid_pairs or pair_count, pair_count)


def _build_validator(run: Run, direction: Direction) -> Validator:
    sides = (run.read_text("valid", side) for side in (direction.source, direction.target))
    return Validator(*(sample_evenly(lines, _get_valid_sample_size(run)) for lines in sides))


def compute_greedy_scores(
    directions: Sequence[tuple[Run, Direction]], weights: Mapping[str, Tensor]
) -> Scores:
    """Return the mean BLEU and chrF of `weights` over `directions`, which share a vocabulary."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        model_directory = Path(temporary_directory)
        write_quantized_model(directions[0][0], weights, model_directory)
        scores = []
        for run, direction in directions:
            validator = _build_validator(run, direction)
            pipeline = ScratchPipeline(model_directory, run, direction, lambda: weights)
            scores.append(validator.evaluate_greedy(pipeline))
        return average_scores(scores)


class ScratchTrainingModule(FairseqEngine):
    """Trains `job` of `run`."""

    def __init__(self, run: Run, job: TrainingJob, distributed: DistributedContext) -> None:
        recipe = run.recipe
        if run.record.ancestors:
            job = start_from_parent(job)
            # With the parent's seed, it would repeat the batches that the parent started with.
            seed = derive_seed(recipe.seed, len(run.record.ancestors))
            recipe = recipe.model_copy(update={"seed": seed})
        super().__init__(job, recipe, run.directory, distributed)
        self._run = run
        self._job = job

    def validate(self) -> Scores:
        """Return greedy BLEU and chrF, or `valid_loss` for a pretraining job."""
        if self._run.record.is_trained_on_valid:
            return {}
        if not self._job.translates:
            fraction = _get_valid_sample_size(self._run) / self._run.summary.valid_pair_count
            return {"valid_loss": round(self.compute_valid_loss(fraction), 4)}
        directions = [(self._run, direction) for direction in self._job.directions]
        for sibling in map(self._run.open_sibling_run, self._job.companions):
            directions += [(sibling, direction) for direction in sibling.directions]
        return compute_greedy_scores(directions, self.get_weights())

    def finalize_model(self) -> ModelResult:
        """Describe the model. For a single direction, also convert it and tune its decoding."""
        description = ModelResult(
            parameter_count=sum(parameter.numel() for parameter in self.model.parameters()),
            valid_pair_count=_get_valid_sample_size(self._run),
            fairseq_arguments=self.arguments,
        )
        if len(self._job.directions) > 1:
            return description
        run = self._run
        (direction,) = self._job.directions
        layout = run.layout.get_job(self._job.name)
        weights = load_checkpoint(layout.best_checkpoint)["model"]
        with atomic_write(layout.ct2_model) as new_directory:
            write_quantized_model(run, weights, new_directory)
        if run.record.is_trained_on_valid:
            description.valid_pair_count = None
            inherited = continuation.inherit_decoding(run, direction)
            return ModelResult(**inherited.to_json(), **description.to_json())

        pipeline = ScratchPipeline(layout.ct2_model, run, direction, lambda: weights)
        validator = _build_validator(run, direction)
        tuned = tune_decoding(run, direction, pipeline, validator)
        result = ModelResult(**tuned.to_json(), **description.to_json())
        if continuation.has_parent_model(run):
            return continuation.keep_better_model(run, direction, result, validator)
        return result
