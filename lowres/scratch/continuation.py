"""Finalizing a model of a continued run, against the parent's model of the same direction."""

import logging
import tempfile
from pathlib import Path

from lowres.decoding.options import DecodingOptions, compute_tuning_score
from lowres.languages import Direction
from lowres.run.records import DecodingResult, ModelResult
from lowres.run.run import Run
from lowres.scratch.ct2_conversion import write_quantized_model
from lowres.scratch.pipeline import ScratchPipeline
from lowres.training.checkpoints import load_checkpoint, save_checkpoint
from lowres.training.validation import Validator, format_validation_scores
from lowres.utils.files import atomic_write

logger = logging.getLogger(__name__)


def has_parent_model(run: Run) -> bool:
    """Return whether `run` continues a run that translates the same directions."""
    languages = [ancestor.record.language for ancestor in run.record.ancestors[-1:]]
    return any(language and language.code == run.language.code for language in languages)


def inherit_decoding(run: Run, direction: Direction) -> DecodingResult:
    """Return the decoding values that the parent of `run` tuned, unless the recipe sets them."""
    tuned = run.record.ancestors[-1].results[run.get_final_job_name(direction)]
    values = {key: value for key, value in run.recipe.decoding if value is not None}
    return DecodingResult(
        beam_size=run.recipe.decoding.beam,
        length_penalty=values.get("length_penalty", tuned.length_penalty),
        rare_word_threshold=values.get("rare_words", tuned.rare_word_threshold),
        min_length_ratio=values.get("length_floor", tuned.min_length_ratio),
    )


def keep_better_model(
    run: Run, direction: Direction, result: ModelResult, validator: Validator
) -> ModelResult:
    """Replace the finalized model of `direction` by the parent's if `validator` prefers that.

    Returns `result`, or that of the parent's model. The parent has not learned new corrections,
    so a run with any keeps its own model.
    """
    name = run.get_final_job_name(direction)
    weights = load_checkpoint(run.layout.data.get_parent_checkpoint(direction))["model"]
    inherited = inherit_decoding(run, direction)
    options = DecodingOptions(
        rare_word_threshold=inherited.rare_word_threshold,
        min_length_ratio=inherited.min_length_ratio,
        repetition_penalty=run.recipe.decoding.repetition_penalty,
        adequacy=run.recipe.uses_adequacy,
    )
    config = run.recipe.decoding.model_copy(update={"length_penalty": inherited.length_penalty})
    with tempfile.TemporaryDirectory() as temporary_directory:
        write_quantized_model(run, weights, Path(temporary_directory))
        pipeline = ScratchPipeline(Path(temporary_directory), run, direction, lambda: weights)
        scored = inherited.to_json() | validator.tune_length_penalty(pipeline, config, options)
    parent_result = ModelResult.model_validate(result.to_json() | scored | {"parent_model": True})
    scores = format_validation_scores(parent_result.valid_scores)
    logger.info(f"{name}: the parent's model has valid {scores}")
    if _rank_result(result) >= _rank_result(parent_result):
        return result
    if run.summary.new_correction_count:
        logger.warning(f"{name}: keeping a model with a lower score, since it has the corrections.")
        return result

    logger.info(f"{name}: training did not improve on the parent's model, so that is kept.")
    layout = run.layout.get_job(name)
    checkpoint = load_checkpoint(layout.best_checkpoint)
    checkpoint["model"].update(weights)
    save_checkpoint(checkpoint, layout.best_checkpoint)
    with atomic_write(layout.ct2_model) as directory:
        write_quantized_model(run, weights, directory)
    return parent_result


def _rank_result(result: ModelResult) -> tuple[float, float]:
    return compute_tuning_score(result.valid_scores), result.valid_scores["chrf"]
