"""The search interface, its hypotheses and its length constraints."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, Protocol

# Top-k sampling, as in Edunov et al. (2018).
SAMPLING_TOP_K = 10
# Source lengths are rounded down to a multiple of this, so that sources can share a batch.
_SOURCE_LENGTH_STEP = 4


class Hypothesis(NamedTuple):
    """A search result. If it is `finished`, `pieces` ends with the end-of-sentence token."""

    pieces: list[str]
    log_probability: float
    finished: bool

    @property
    def text_pieces(self) -> list[str]:
        return self.pieces[:-1] if self.finished else self.pieces


class SearchConstraints(NamedTuple):
    """Constraints that keep a small model's beam search from stopping early or repeating itself.

    `min_length_ratio` is the minimum target/source length ratio, in subword tokens.
    `repetition_penalty` divides the logits of generated tokens, or multiplies negative ones.
    """

    min_length_ratio: float = 0
    repetition_penalty: float = 1

    def select_for_beam(self, beam: int) -> "SearchConstraints":
        """Return the constraints at beam size `beam`: greedy search and sampling have none."""
        return self if beam > 1 else UNCONSTRAINED


UNCONSTRAINED = SearchConstraints()


class LengthLimits(NamedTuple):
    max_length: int
    min_length: int


def select_best_hypothesis(hypotheses: Sequence[Hypothesis], length_penalty: float) -> Hypothesis:
    """Return the best of `hypotheses` by log-probability / length ** `length_penalty`.

    An unfinished hypothesis is usually a repetition, so it is selected only if none finished.
    """
    return max(
        hypotheses, key=lambda h: (h.finished, h.log_probability / len(h.pieces) ** length_penalty)
    )


class TargetVocabulary(Protocol):
    """A model's output tokens. Every output starts with `forced_start` and ends with `end`."""

    end: str
    forced_start: Sequence[str]

    def get_suppressed_tokens(self) -> list[str]:
        """Return the tokens that must never be generated."""

    def decode(self, pieces: Sequence[str]) -> str:
        """Return `pieces` as normalized target text."""

    def decode_raw(self, pieces: Sequence[str]) -> str:
        """Return the words of `pieces` in either language, without normalization."""

    def get_max_output_length(self, source_length: int) -> int:
        """Return the maximum output length for a source of `source_length` tokens."""


class Search(Protocol):
    def generate(
        self, sources: Sequence[list[str]], beam: int, sample: bool
    ) -> list[list[Hypothesis]]:
        """Return the n-best list of each of `sources`; with `sample`, one sampled hypothesis."""


def group_by_length_limits(
    sources: Sequence[list[str]], vocabulary: TargetVocabulary, min_length_ratio: float
) -> list[tuple[LengthLimits, list[int]]]:
    """Return the indices of the `sources` that share their length limits, longest first.

    The limits depend on the sentence alone, so that its batch cannot change its translation.
    `min_length_ratio` ignores the first few source tokens, since short sentences vary most.
    """
    groups = defaultdict(list)
    for index, source in enumerate(sources):
        max_length = vocabulary.get_max_output_length(len(source))
        step_count = len(source) // _SOURCE_LENGTH_STEP - 1
        min_length = max(int(min_length_ratio * _SOURCE_LENGTH_STEP * step_count), 1)
        groups[LengthLimits(max_length, min(min_length, max_length * 3 // 4))].append(index)
    return sorted(groups.items(), reverse=True)
