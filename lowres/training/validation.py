"""Validation scores of a translation model: decoded to plain text, as in evaluation."""

import statistics
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from sacrebleu.metrics import BLEU, CHRF

from lowres.config.sections import DecodingConfig
from lowres.decoding.options import GREEDY_OPTIONS, DecodingOptions, compute_tuning_score
from lowres.decoding.pipeline import TranslationPipeline
from lowres.run.records import DecodingResult
from lowres.run.records import Scores as Scores

LENGTH_PENALTIES = (1.0, 0.6, 0.2, 1.5, 2.0, 3.0)


class _ValidationResult(NamedTuple):
    scores: Scores
    length_penalty: float
    length_ratio: float


def compute_checkpoint_score(scores: Scores) -> float:
    """Return the value of `scores` that selects checkpoints. chrF decides while BLEU is near 0."""
    return scores["bleu"] + scores["chrf"] if "bleu" in scores else -scores["valid_loss"]


def format_validation_scores(scores: Scores) -> str:
    """Return `scores` as a phrase for a log message."""
    if "bleu" in scores:
        return f"BLEU {scores['bleu']:.1f}, chrF {scores['chrf']:.1f}"
    return f"valid loss {scores['valid_loss']:.2f}"


def average_scores(direction_scores: Sequence[Scores]) -> Scores:
    """Return the mean of each metric over `direction_scores`, to two decimals."""
    return {
        metric: round(statistics.mean(scores[metric] for scores in direction_scores), 2)
        for metric in direction_scores[0]
    }


class Validator:
    """Scores translations of one direction's `sources` against its `references`."""

    def __init__(self, sources: Sequence[str], references: Sequence[str]) -> None:
        self._sources = sources
        self._bleu = BLEU(force=True, references=[references])
        self._chrf = CHRF(references=[references])

    def evaluate_greedy(
        self, pipeline: TranslationPipeline, options: DecodingOptions = GREEDY_OPTIONS
    ) -> Scores:
        """Return the BLEU and chrF of `pipeline` with greedy search."""
        return self._evaluate(pipeline, options, [1.0])[0].scores

    def tune_length_penalty(
        self,
        pipeline: TranslationPipeline,
        decoding: DecodingConfig,
        options: DecodingOptions = GREEDY_OPTIONS,
    ) -> dict:
        """Return the best length penalty of `pipeline` at `decoding.beam`, and its scores."""
        penalties: Sequence[float] = LENGTH_PENALTIES
        if decoding.length_penalty is not None:
            penalties = [decoding.length_penalty]
        best = max(
            self._evaluate(pipeline, replace(options, beam_size=decoding.beam), penalties),
            key=lambda result: (compute_tuning_score(result.scores), result.scores["chrf"]),
        )
        return DecodingResult(
            valid_scores=best.scores,
            beam_size=decoding.beam,
            length_penalty=best.length_penalty,
            length_ratio=round(best.length_ratio, 3),
        ).to_json()

    def _evaluate(
        self,
        pipeline: TranslationPipeline,
        options: DecodingOptions,
        length_penalties: Sequence[float],
    ) -> list[_ValidationResult]:
        outputs = pipeline.sweep_length_penalties(self._sources, options, length_penalties)
        return list(map(self._score_hypotheses, outputs, length_penalties))

    def _score_hypotheses(self, hypotheses: list[str], length_penalty: float) -> _ValidationResult:
        bleu = self._bleu.corpus_score(hypotheses, None)
        chrf = self._chrf.corpus_score(hypotheses, None)
        scores = {"bleu": bleu.score, "chrf": chrf.score}
        return _ValidationResult(scores, length_penalty, bleu.ratio)
