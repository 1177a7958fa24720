"""Ensuring that each placeholder of a source occurs exactly once in its translation."""

from collections.abc import Sequence
from dataclasses import dataclass

import regex

from lowres.decoding.reranking import NBestLists, PairScorer
from lowres.decoding.search import Hypothesis, Search, select_best_hypothesis
from lowres.text.special_tokens import NUMBER_PLACEHOLDERS, PLACEHOLDERS, WORD_START

# In nats: the penalty for each placeholder that a hypothesis drops, repeats or invents.
_ERROR_PENALTY = 3
# In nats: the distortion penalty for a number at the opposite end of the sentence from its source
# position. It is quadratic in the distance.
_DISTORTION_PENALTY = 20
_NUMBER_PLACEHOLDER_SET = frozenset(NUMBER_PLACEHOLDERS)


@dataclass
class PlaceholderRepair:
    """Removes extra placeholders from hypotheses, and inserts missing ones.

    A word is inserted at its relative source position. A number is inserted only if the whole
    beam lacks one, at the position with the best score from `scorer`, less a distortion penalty.
    """

    search: Search
    scorer: PairScorer

    def generate(self, sources: Sequence[list[str]], beam: int, sample: bool) -> NBestLists:
        nbest_lists = []
        for source, hypotheses in zip(
            sources, self.search.generate(sources, beam, sample), strict=True
        ):
            repaired = [_repair_placeholders(hypothesis, source) for hypothesis in hypotheses]
            complete = [item for item in repaired if not _find_missing_numbers(item, source)]
            nbest_lists.append(complete or [select_best_hypothesis(repaired, 1)])
        indices: Sequence[int] = range(len(sources))
        while indices := [
            index
            for index in indices
            if _find_missing_numbers(nbest_lists[index][0], sources[index])
        ]:
            self._insert_next_numbers(indices, sources, nbest_lists)
        return nbest_lists

    def _insert_next_numbers(
        self, indices: Sequence[int], sources: Sequence[list[str]], nbest_lists: NBestLists
    ) -> None:
        """Insert the first missing number into the only hypothesis at each of `indices`."""
        candidates_by_index = {}
        for index in indices:
            (hypothesis,) = nbest_lists[index]
            placeholder = _find_missing_numbers(hypothesis, sources[index])[0]
            candidates_by_index[index] = [
                _insert_placeholder(hypothesis, placeholder, position)
                for position in _find_word_boundaries(hypothesis)
            ]
        pairs = [
            (sources[index], candidate.text_pieces)
            for index, candidates in candidates_by_index.items()
            for candidate in candidates
        ]
        scores = iter(self.scorer.score_pairs(pairs))
        for index, candidates in candidates_by_index.items():
            costs = [
                _compute_distortion_cost(candidate, sources[index]) - next(scores)
                for candidate in candidates
            ]
            nbest_lists[index] = [candidates[costs.index(min(costs))]]


def _find_missing_numbers(hypothesis: Hypothesis, source: list[str]) -> list[str]:
    return [
        piece
        for piece in source
        if piece in _NUMBER_PLACEHOLDER_SET and piece not in hypothesis.pieces
    ]


def _compute_distortion_cost(hypothesis: Hypothesis, source: list[str]) -> float:
    target = hypothesis.pieces
    return _DISTORTION_PENALTY * sum(
        (position / len(target) - source.index(piece) / len(source)) ** 2
        for position, piece in enumerate(target)
        if piece in _NUMBER_PLACEHOLDER_SET
    )


def _find_word_boundaries(hypothesis: Hypothesis) -> list[int]:
    """Return the position of each word's start, and of the final punctuation or else the end."""
    pieces = hypothesis.text_pieces
    end = len(pieces)
    if pieces and not regex.search(r"\w", pieces[-1]) and pieces[-1] not in PLACEHOLDERS:
        end -= 1
    starts = (position for position, piece in enumerate(pieces) if piece.startswith(WORD_START))
    return sorted({*starts, end})


def _insert_placeholder(hypothesis: Hypothesis, placeholder: str, position: int) -> Hypothesis:
    pieces = hypothesis.pieces
    return hypothesis._replace(
        pieces=[*pieces[:position], WORD_START, placeholder, *pieces[position:]]
    )


def _repair_placeholders(hypothesis: Hypothesis, source: list[str]) -> Hypothesis:
    """Remove the extra placeholders of `hypothesis`, and insert its missing word placeholders."""
    missing = {piece: position for position, piece in enumerate(source) if piece in PLACEHOLDERS}
    pieces = [
        piece
        for piece in hypothesis.pieces
        if piece not in PLACEHOLDERS or missing.pop(piece, None) is not None
    ]
    error_count = len(hypothesis.pieces) - len(pieces) + len(missing)
    repaired = hypothesis._replace(
        pieces=pieces or [WORD_START],
        log_probability=hypothesis.log_probability - _ERROR_PENALTY * error_count,
    )
    for placeholder, source_position in missing.items():
        if placeholder not in _NUMBER_PLACEHOLDER_SET:
            expected_position = source_position / len(source) * len(repaired.pieces)
            _, position = min(
                (abs(boundary - expected_position), boundary)
                for boundary in _find_word_boundaries(repaired)
            )
            repaired = _insert_placeholder(repaired, placeholder, position)
    return repaired
