"""IBM Model 1 over each language's frequent stems."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from sys import intern

import numpy as np
import regex
from numpy.typing import NDArray

MAX_ALIGNED_PAIRS = 60_000
BLOCK_PAIRS = MAX_ALIGNED_PAIRS
_STEM = regex.compile(r"([\p{L}\p{M}\p{N}]{1,5})[\p{L}\p{M}\p{N}]*")
_MAX_STEMS_PER_SENTENCE = 60
_MAX_STEM_TYPES = 4096
_CHUNK_PAIRS = 2000
_EM_ITERATIONS = 4
# Two stems translate each other if the product of both probabilities is above this.
_MIN_PROBABILITY_PRODUCT = 0.03

Floats = NDArray[np.floating]
Indices = NDArray[np.intp]


class IndexedSentences:
    """Each sentence as the ids of its distinct stems. Id 0, in every sentence, is the NULL word."""

    def __init__(self, lines: Sequence[list[str]]) -> None:
        stems = [list(dict.fromkeys(line))[:_MAX_STEMS_PER_SENTENCE] for line in lines]
        counts = Counter(stem for sentence in stems for stem in sentence)
        frequent = [stem for stem, count in counts.most_common(_MAX_STEM_TYPES - 1) if count > 1]
        ids = {stem: index for index, stem in enumerate(frequent, 1)}
        sentences = [[0, *(ids[stem] for stem in sentence if stem in ids)] for sentence in stems]
        self.names = ["", *frequent]
        self.size = len(self.names)
        self.lengths = np.array([len(sentence) for sentence in sentences])
        self.starts = np.cumsum(self.lengths) - self.lengths
        self.stems = np.array([stem for sentence in sentences for stem in sentence], np.int32)
        self.frequency = np.bincount(self.stems) / max(len(self.stems) - len(sentences), 1)


def concatenate_ranges(starts: Indices, lengths: Indices) -> Indices:
    """Return `range(start, start + length)` for each of `starts` and `lengths`, end to end."""
    return np.arange(lengths.sum()) + np.repeat(starts - np.cumsum(lengths) + lengths, lengths)


@dataclass
class _AlignmentCandidates:
    """Every source stem against every target stem of some pairs, grouped by target stem."""

    source_stems: NDArray[np.int32]  # (links,)
    table_indices: NDArray[np.int32]  # (links,)
    source_positions: Indices  # (links,)
    target_stems: NDArray[np.int32]  # (groups,)
    pair_indices: Indices  # (groups,)
    group_sizes: Indices  # (groups,)

    @classmethod
    def from_pairs(
        cls,
        source: IndexedSentences,
        source_rows: Indices,
        target: IndexedSentences,
        target_rows: Indices,
    ) -> "_AlignmentCandidates":
        stem_counts = target.lengths[target_rows] - 1
        pair_indices = np.repeat(np.arange(len(target_rows)), stem_counts)
        target_stems = target.stems[concatenate_ranges(target.starts[target_rows] + 1, stem_counts)]
        sizes = source.lengths[source_rows][pair_indices]
        positions = concatenate_ranges(source.starts[source_rows][pair_indices], sizes)
        source_stems = source.stems[positions]
        table_indices = np.repeat(target_stems * source.size, sizes) + source_stems
        return cls(source_stems, table_indices, positions, target_stems, pair_indices, sizes)

    def sum_groups(self, values: Floats) -> Floats:
        return np.add.reduceat(values, np.cumsum(self.group_sizes) - self.group_sizes)

    def compute_posteriors(self, table: Floats) -> Floats:
        weights = table[self.table_indices]
        return weights / np.repeat(self.sum_groups(weights), self.group_sizes)


class IBMModel1:
    def __init__(self, source: IndexedSentences, target: IndexedSentences) -> None:
        self.source = source
        self.target = target
        self.counts: Floats = np.ones(target.size * source.size, np.float32)
        self.totals: Floats = np.ones(source.size, np.float32)
        rows = np.arange(len(source.lengths))
        for _ in range(_EM_ITERATIONS):
            self.table = (self.counts.reshape(target.size, -1) / self.totals).ravel()
            self.counts = np.zeros_like(self.table)
            for chunk in split_rows(rows):
                links = _AlignmentCandidates.from_pairs(source, chunk, target, chunk)
                np.add.at(self.counts, links.table_indices, links.compute_posteriors(self.table))
            self.totals = self.counts.reshape(target.size, -1).sum(0) + 1

    def compute_log_odds(self, source_rows: Indices, target_rows: Indices) -> Floats:
        """The log odds of each target's stems given its source, against their unigram frequency.

        The counts that a pair itself would contribute are left out.
        """
        links = _AlignmentCandidates.from_pairs(self.source, source_rows, self.target, target_rows)
        posteriors = links.compute_posteriors(self.table)
        counts = np.maximum(self.counts[links.table_indices] - posteriors, 0)
        positions = links.source_positions
        pair_totals = np.bincount(positions, posteriors)[positions]
        totals = np.maximum(self.totals[links.source_stems] - pair_totals, 1)
        # The count added to each total is spread by frequency, so an unseen stem has odds of 1.
        frequency = np.repeat(self.target.frequency[links.target_stems], links.group_sizes)
        odds = links.sum_groups((counts / frequency + 1) / totals) / links.group_sizes
        log_odds = np.log(0.3 + 0.7 * odds)
        return np.bincount(links.pair_indices, log_odds, len(target_rows)).astype(float)


def split_rows(rows: Indices) -> list[Indices]:
    return np.array_split(rows, len(rows) // _CHUNK_PAIRS + 1)


def extract_stems(sentence: str) -> list[str]:
    return list(map(intern, _STEM.findall(sentence.lower())))


def get_stem(word: str) -> str:
    """Return the first five characters of `word`, in lower case."""
    return next(iter(extract_stems(word)), "")


def compute_translation_table(
    english: Sequence[list[str]], foreign: Sequence[list[str]]
) -> tuple[list[str], list[str], Floats]:
    """Return each side's frequent units, and the product of both translation probabilities.

    Each sentence of `english` and `foreign` is a list of units: stems or pieces. The table's shape
    is (English units, foreign units), and the first unit of each side is the NULL word.
    """
    english_side = IndexedSentences(english)
    foreign_side = IndexedSentences(foreign)
    forward = IBMModel1(english_side, foreign_side).table.reshape(foreign_side.size, -1)
    backward = IBMModel1(foreign_side, english_side).table.reshape(english_side.size, -1)
    return english_side.names, foreign_side.names, forward.T * backward


def find_stem_translations(english: Sequence[str], foreign: Sequence[str]) -> dict[str, set[str]]:
    """Return, for each frequent stem of `english`, its probable translations in `foreign`."""
    step = len(english) // MAX_ALIGNED_PAIRS + 1
    english_stems, foreign_stems, table = compute_translation_table(
        list(map(extract_stems, english[::step])), list(map(extract_stems, foreign[::step]))
    )
    translations = defaultdict(set)
    for row, column in np.argwhere(table > _MIN_PROBABILITY_PRODUCT):
        translations[english_stems[row]].add(foreign_stems[column])
    return translations
