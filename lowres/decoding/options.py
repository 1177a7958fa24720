"""The options of one translation request."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from lowres.config.sections import Rerank
from lowres.languages import Direction
from lowres.run.records import Scores, TrainingResult
from lowres.run.run import Run
from lowres.text.glossary import Glossary
from lowres.text.orthography import Orthography


@dataclass(frozen=True)
class DecodingOptions:
    """Everything that a pipeline reads at translation time. The defaults are greedy search."""

    beam_size: int = 1
    # The exponent of the length by which a hypothesis's log-probability is divided.
    length_penalty: float = 1.0
    # Whether to draw one hypothesis by top-k sampling. It requires a `beam_size` of 1.
    sample: bool = False
    rerank: Rerank = "none"
    # None means the orthography of the validation references.
    orthography: Orthography | None = None
    glossary: Glossary | None = None

    # The remaining options apply only to models trained from scratch.
    # The maximum training count of a word that is masked and looked up.
    rare_word_threshold: int = 0
    # The minimum ratio of target to source length, in pieces. Beam search only.
    min_length_ratio: float = 0
    # The divisor of the logits of pieces that a hypothesis already has. Beam search only.
    repetition_penalty: float = 1
    # Whether the bilingual lexicon guides masking, and reranks and repairs the hypotheses.
    adequacy: bool = False


GREEDY_OPTIONS = DecodingOptions()


def compute_tuning_score(scores: Scores) -> float:
    """Return the value of `scores` that decoding is tuned by.

    chrF rewards overlong output; in a product, BLEU has equal weight.
    """
    return scores["bleu"] * scores["chrf"]


def load_decoding_options(run: Run, direction: Direction, base: bool = False) -> DecodingOptions:
    """Return the defaults for `direction` of `run`: its recipe's, with the tuned values.

    With `base`, the options are for the released model, for which nothing was tuned.
    """
    config = run.recipe.decoding
    if base:
        return DecodingOptions(beam_size=config.beam, rerank=config.rerank)
    result = run.load_training_result(direction)
    return DecodingOptions(
        beam_size=result.beam_size or config.beam,
        length_penalty=result.length_penalty,
        rerank=config.rerank,
        rare_word_threshold=result.rare_word_threshold,
        min_length_ratio=result.min_length_ratio,
        repetition_penalty=config.repetition_penalty,
        adequacy=run.recipe.uses_adequacy,
    )


def load_ensemble_options(members: Sequence[Run], direction_name: str) -> DecodingOptions:
    """Return the defaults of the first of `members`, with the tuned values of the best one.

    Values that the first member's recipe fixes are kept, as all are if it has no validation score.
    """

    def get_result(member: Run) -> TrainingResult:
        return member.load_training_result(member.directions_by_name[direction_name])

    first = members[0]
    options = load_decoding_options(first, first.directions_by_name[direction_name])
    if not get_result(first).valid_scores:
        return options
    scored = [result for result in map(get_result, members) if result.valid_scores]
    best = max(scored, key=lambda result: compute_tuning_score(result.valid_scores))
    config = first.recipe.decoding
    if config.length_penalty is None:
        options = replace(options, length_penalty=best.length_penalty)
    if config.length_floor is None:
        options = replace(options, min_length_ratio=best.min_length_ratio)
    if config.rare_words is None:
        options = replace(options, rare_word_threshold=best.rare_word_threshold)
    return options
