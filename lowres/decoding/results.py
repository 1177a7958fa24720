"""What a pipeline returns for a sentence and for a line."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import NamedTuple

from lowres.decoding.search import Hypothesis, select_best_hypothesis
from lowres.text.marked_text import MarkedText


class Segment(NamedTuple):
    """One model input: a sentence, or part of one that is too long."""

    pieces: list[str]
    # What each placeholder among `pieces` becomes in the translation.
    replacements: Mapping[str, MarkedText] = MappingProxyType({})
    # If false, the search is skipped and `pieces` are the output.
    needs_model: bool = True


def compute_score(hypothesis: Hypothesis, length_penalty: float) -> float:
    """Return the log-probability of `hypothesis`, divided by its length to `length_penalty`."""
    return hypothesis.log_probability / math.pow(len(hypothesis.pieces), length_penalty)


class SearchResult(NamedTuple):
    """A sentence's segments, and the n-best list of each."""

    segments: list[Segment]
    nbest_lists: list[list[Hypothesis]]

    def select_hypotheses(self, length_penalty: float, rank: int = 0) -> list[Hypothesis]:
        """Return each segment's hypothesis of `rank` (from 0), or its last if it has fewer."""
        if rank == 0:
            return [select_best_hypothesis(nbest, length_penalty) for nbest in self.nbest_lists]
        selection = []
        for nbest in self.nbest_lists:
            candidates = [hypothesis for hypothesis in nbest if hypothesis.finished] or nbest
            ranked = sorted(candidates, key=lambda item: -compute_score(item, length_penalty))
            selection.append(ranked[min(rank, len(ranked) - 1)])
        return selection


@dataclass(frozen=True)
class ScoredTranslation:
    """A line's translation. `score` is the length-normalized log-probability that ranks it."""

    text: str
    score: float


@dataclass(frozen=True)
class TranslationResult:
    """The translation `text` of the line `source`, and its n-best list, which starts with it.

    `confidence` is from 0 to 1. It ranks the lines of one system by their expected quality.
    """

    source: str
    text: str
    confidence: float
    hypotheses: list[ScoredTranslation]
