"""Tuning a from-scratch model's decoding options, on the tuning set or the validation set."""

from dataclasses import replace

from lowres.config.sections import DecodingConfig
from lowres.decoding.options import DecodingOptions, compute_tuning_score
from lowres.decoding.pipeline import TranslationPipeline
from lowres.languages import Direction
from lowres.placeholders.lexicon import MAX_RARE_COUNT
from lowres.run.records import DecodingResult
from lowres.run.run import Run
from lowres.scratch.tuning_set import TUNING_SPLIT
from lowres.text.normalization import normalize_text
from lowres.text.vocabulary import Vocabulary
from lowres.training.validation import Validator
from lowres.utils.sampling import sample_evenly

_RARE_WORD_THRESHOLDS = (MAX_RARE_COUNT // 16, MAX_RARE_COUNT // 4, MAX_RARE_COUNT)
# The minimum length ratios to try, as multiples of the references' ratio.
_LENGTH_RATIO_FACTORS = (0.9, 1.0, 1.1)
# Output with this fraction of the references' length needs no higher minimum.
_SUFFICIENT_LENGTH_RATIO = 0.97
_MAX_TUNING_PAIRS = 1000


def tune_decoding(
    run: Run, direction: Direction, pipeline: TranslationPipeline, validator: Validator
) -> DecodingResult:
    """Return the tuned options of `pipeline`, and its scores with them on `validator`'s pairs.

    The options are tuned on those pairs too, unless the recipe of `run` names a tuning set.
    """
    config = run.recipe.decoding
    sides = (direction.source, direction.target)
    tuner = validator
    token_counts = [run.summary.token_counts[f"valid.{side.code}"] for side in sides]
    if config.tuning_set:
        texts = [
            sample_evenly(run.read_text(TUNING_SPLIT, side), _MAX_TUNING_PAIRS) for side in sides
        ]
        tuner = Validator(*texts)
        vocabulary = Vocabulary(run.layout.data.directory)
        token_counts = [
            sum(len(vocabulary.encode(normalize_text(line))) for line in lines) for lines in texts
        ]
    options = DecodingOptions(
        rare_word_threshold=config.rare_words or 0,
        repetition_penalty=config.repetition_penalty,
        adequacy=run.recipe.uses_adequacy,
    )
    if config.rare_words is None and run.layout.data.get_lexicon_path("rare", direction).exists():
        threshold = tune_rare_word_threshold(tuner, pipeline, options)
        options = replace(options, rare_word_threshold=threshold)
    result = tune_output_length(tuner, pipeline, config, options, token_counts[1] / token_counts[0])
    if tuner is validator:
        return result
    fixed = config.model_copy(
        update={"length_penalty": result.length_penalty, "length_floor": result.min_length_ratio}
    )
    return tune_output_length(validator, pipeline, fixed, options)


def tune_rare_word_threshold(
    validator: Validator, pipeline: TranslationPipeline, options: DecodingOptions
) -> int:
    """Return the training count up to which lookup beats greedy translation under `options`."""

    def score_threshold(threshold: int) -> float:
        trial_options = replace(options, rare_word_threshold=threshold)
        return compute_tuning_score(validator.evaluate_greedy(pipeline, trial_options))

    best_threshold = 0
    best_score = score_threshold(0)
    for threshold in _RARE_WORD_THRESHOLDS:
        score = score_threshold(threshold)
        if score < best_score:
            break
        if score > best_score:
            best_threshold = threshold
            best_score = score
    return best_threshold


def tune_output_length(
    validator: Validator,
    pipeline: TranslationPipeline,
    config: DecodingConfig,
    options: DecodingOptions,
    reference_length_ratio: float = 1,
) -> DecodingResult:
    """Tune the length penalty, and raise the minimum length ratio while that helps short output.

    Values that `config` fixes are not tuned, and the rest of `options` is unchanged.
    `reference_length_ratio` is the ratio of reference pieces to source pieces.
    """

    def evaluate_ratio(min_length_ratio: float) -> DecodingResult:
        trial_options = replace(options, min_length_ratio=min_length_ratio)
        return DecodingResult(
            **validator.tune_length_penalty(pipeline, config, trial_options),
            rare_word_threshold=options.rare_word_threshold,
            min_length_ratio=min_length_ratio,
        )

    best = evaluate_ratio(config.length_floor or 0)
    if config.length_floor is not None or config.beam == 1:
        return best
    for factor in _LENGTH_RATIO_FACTORS:
        if (best.length_ratio or 0) >= _SUFFICIENT_LENGTH_RATIO:
            break
        result = evaluate_ratio(round(factor * reference_length_ratio, 2))
        if compute_tuning_score(result.valid_scores) <= compute_tuning_score(best.valid_scores):
            break
        best = result
    return best
