"""Decorators over a `Search` that filter, rescore or combine its hypotheses."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Protocol

from lowres.decoding.mbr import compute_expected_chrf
from lowres.decoding.search import Hypothesis, Search, TargetVocabulary
from lowres.text.repetition import has_repetition
from lowres.text.special_tokens import WORD_START
from lowres.text.vocabulary import strip_case_marks

NBestLists = list[list[Hypothesis]]

_REVERSE_WEIGHT = 0.5
_NO_REPEAT_NGRAM_SIZE = 3


class NoRepeatSearch(Protocol):
    """A search that can ban repeated n-grams."""

    def generate(
        self, sources: Sequence[list[str]], beam: int, sample: bool, no_repeat: int, /
    ) -> NBestLists:
        """Like `Search.generate`, with no n-gram of `no_repeat` pieces occurring twice."""


class PairScorer(Protocol):
    """A model that scores forced translations."""

    def score_pairs(self, pairs: Sequence[tuple[list[str], list[str]]]) -> list[float]:
        """Return the log-probability of each pair's target, given its source."""


@dataclass
class RepetitionFilter:
    """Drops hypotheses that are repetitive or unfinished, unless the source is repetitive.

    If none remains, `fallback_search` decodes the source again with repeated n-grams banned.
    """

    search: Search
    fallback_search: NoRepeatSearch
    vocabulary: TargetVocabulary

    def generate(self, sources: Sequence[list[str]], beam: int, sample: bool) -> NBestLists:
        nbest_lists = self.search.generate(sources, beam, sample)
        for index, source in enumerate(sources):
            hypotheses = nbest_lists[index]
            valid_hypotheses = [
                hypothesis
                for hypothesis in hypotheses
                if hypothesis.finished and not self._has_repetition(hypothesis.pieces)
            ]
            if len(valid_hypotheses) < len(hypotheses) and not self._has_repetition(source[1:]):
                nbest_lists[index] = valid_hypotheses
        indices = [index for index, hypotheses in enumerate(nbest_lists) if not hypotheses]
        retries = self.fallback_search.generate(
            [sources[index] for index in indices], beam, sample, _NO_REPEAT_NGRAM_SIZE
        )
        for index, hypotheses in zip(indices, retries, strict=True):
            nbest_lists[index] = hypotheses
        return nbest_lists

    def _has_repetition(self, pieces: list[str]) -> bool:
        return has_repetition(self.vocabulary.decode_raw(pieces))


@dataclass
class BannedTokenFilter:
    """Drops hypotheses with `banned_pieces`. If all have some, only those pieces are removed.

    Banning them during the search is slower, and moves their probability to worse pieces.
    """

    search: Search
    banned_pieces: frozenset[str]

    def generate(self, sources: Sequence[list[str]], beam: int, sample: bool) -> NBestLists:
        return [
            list(filter(self._is_allowed, hypotheses)) or list(map(self._remove_pieces, hypotheses))
            for hypotheses in self.search.generate(sources, beam, sample)
        ]

    def _is_allowed(self, hypothesis: Hypothesis) -> bool:
        return self.banned_pieces.isdisjoint(hypothesis.pieces)

    def _remove_pieces(self, hypothesis: Hypothesis) -> Hypothesis:
        pieces = []
        for piece in hypothesis.pieces:
            if piece not in self.banned_pieces:
                pieces.append(piece)
            elif piece.startswith(WORD_START):
                pieces.append(WORD_START)
        filtered = hypothesis._replace(pieces=pieces)
        if "".join(strip_case_marks(filtered.text_pieces)).strip(WORD_START):
            return filtered
        # An empty translation would fall back to the source, which is in the banned script.
        return hypothesis._replace(pieces=[WORD_START, ".", ".", ".", *pieces])


@dataclass
class NoisyChannelReranker:
    """Adds the weighted log-probability of the source given each hypothesis.

    `reverse_model` translates the opposite direction, and `source_tag` asks it for the source.
    """

    search: Search
    reverse_model: PairScorer
    source_tag: str

    def generate(self, sources: Sequence[list[str]], beam: int, sample: bool) -> NBestLists:
        nbest_lists = self.search.generate(sources, beam, sample)
        pairs = [
            ([self.source_tag, *strip_case_marks(hypothesis.text_pieces)], source[1:])
            for source, hypotheses in zip(sources, nbest_lists, strict=True)
            for hypothesis in hypotheses
        ]
        reverse_scores = self.reverse_model.score_pairs(pairs)
        scores = [
            hypothesis.log_probability + _REVERSE_WEIGHT * reverse_score
            for hypothesis, reverse_score in zip(chain(*nbest_lists), reverse_scores, strict=True)
        ]
        return _replace_scores(nbest_lists, scores)


@dataclass
class MBRReranker:
    """Minimum Bayes risk: selects the hypothesis with the best mean chrF against the beam."""

    search: Search
    vocabulary: TargetVocabulary

    def generate(self, sources: Sequence[list[str]], beam: int, sample: bool) -> NBestLists:
        nbest_lists = []
        for hypotheses in self.search.generate(sources, beam, sample):
            texts = [self.vocabulary.decode(hypothesis.pieces) for hypothesis in hypotheses]
            utilities = compute_expected_chrf(texts)
            nbest_lists.append([hypotheses[utilities.index(max(utilities))]])
        return nbest_lists


def _replace_scores(nbest_lists: NBestLists, scores: Iterable[float]) -> NBestLists:
    """Return `nbest_lists` with the flat sequence `scores` as their log-probabilities."""
    remaining_scores = iter(scores)
    return [
        [hypothesis._replace(log_probability=next(remaining_scores)) for hypothesis in hypotheses]
        for hypotheses in nbest_lists
    ]
