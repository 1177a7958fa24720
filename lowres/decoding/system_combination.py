"""Translating with one pipeline, or selecting among several by minimum Bayes risk."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from lowres.decoding.mbr import compute_expected_chrf
from lowres.decoding.options import DecodingOptions
from lowres.decoding.pipeline import TranslationPipeline
from lowres.decoding.results import ScoredTranslation, TranslationResult


class ConfiguredPipeline(NamedTuple):
    """A `pipeline` with its `options`. `model_count` is the number of models that it averages."""

    pipeline: TranslationPipeline
    options: DecodingOptions
    model_count: int


@dataclass(frozen=True)
class SystemCombination:
    """Pools the n-best lists of `systems`, and ranks a line's candidates by expected chrF.

    Each model has one vote, which its pipeline's candidates share. A single system's output is
    returned unchanged.
    """

    systems: Sequence[ConfiguredPipeline]

    def translate(self, lines: Sequence[str]) -> list[str]:
        """Return the translation of each raw line."""
        if len(self.systems) == 1:
            pipeline, options, _ = self.systems[0]
            return pipeline.translate(lines, options)
        return [result.text for result in self.translate_nbest(lines, 1)]

    def translate_nbest(self, lines: Sequence[str], nbest: int) -> list[TranslationResult]:
        """Return each raw line's confidence, and up to `nbest` distinct translations."""
        if len(self.systems) == 1:
            pipeline, options, _ = self.systems[0]
            return pipeline.translate_nbest(lines, options, nbest)
        outputs = [
            pipeline.translate_nbest(lines, options, options.beam_size)
            for pipeline, options, _ in self.systems
        ]
        return [self._combine_results(results, nbest) for results in zip(*outputs, strict=True)]

    def _combine_results(
        self, results: Sequence[TranslationResult], nbest: int
    ) -> TranslationResult:
        """Rank the candidates of one line's `results`. The selected system gives the confidence."""
        weights: dict[str, float] = {}
        confidences: dict[str, float] = {}
        for system, result in zip(self.systems, results, strict=True):
            weight = system.model_count / len(result.hypotheses)
            for hypothesis in result.hypotheses:
                weights[hypothesis.text] = weights.get(hypothesis.text, 0) + weight
                confidences.setdefault(hypothesis.text, result.confidence)
        utilities = compute_expected_chrf(list(weights), list(weights.values()))
        candidates = list(map(ScoredTranslation, weights, utilities))
        candidates.sort(key=lambda candidate: candidate.score, reverse=True)
        text = candidates[0].text
        return TranslationResult(results[0].source, text, confidences[text], candidates[:nbest])
