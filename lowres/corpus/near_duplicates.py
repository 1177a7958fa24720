"""Approximate string matching against a fixed set of reference strings, by seed and verify.

Character n-grams that a text shares with a reference select the candidates, in NumPy. Only those
are compared by edit distance, with RapidFuzz.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rapidfuzz import fuzz, process

from lowres.corpus.word_alignment import Indices, concatenate_ranges

# The similarity (RapidFuzz's `ratio`) that makes a near-duplicate, interpolated by the length of
# the reference. One changed word makes a short sentence another sentence, but not a long one.
_THRESHOLD_LENGTHS = (20, 50, 90)
_THRESHOLD_SIMILARITIES = (91, 82, 75)
_MIN_REFERENCE_LENGTH = 14
# A reference of at least this length also matches a substring of a longer text.
_MIN_EMBEDDED_LENGTH = 40
_EMBEDDED_SIMILARITY = 88
_MAX_SHORT_TEXT_LENGTH = 55
# From this length on, another number is a detail, such as the citation of a verse.
_MIN_NUMBER_INSENSITIVE_LENGTH = 80

# The fraction of a reference's seeds that a text must contain to be compared with it.
_MIN_SEED_RATIO = 0.12
_MIN_EMBEDDED_SEED_RATIO = 0.3
# The hash table has at least this many buckets per seed, up to its size limit.
_BUCKETS_PER_SEED = 16
_MIN_HASH_BITS = 16
_MAX_HASH_BITS = 23
_HASH_MULTIPLIER = np.uint32(2654435761)
_BATCH_CHARACTERS = 100_000
_NUMBER = re.compile("[0-9]+")


class NearDuplicate(NamedTuple):
    """`texts[text_index][start:end]` is a near-duplicate of `reference`."""

    text_index: int
    start: int
    end: int
    reference: str


class _Candidates(NamedTuple):
    text_indices: Indices
    reference_indices: Indices
    seed_ratios: NDArray[np.float64]


def _get_lengths(texts: Sequence[str]) -> Indices:
    return np.fromiter(map(len, texts), np.intp, len(texts))


def _hash_ngrams(text: str, order: int, bit_count: int) -> NDArray[np.uint32]:
    """Return the hash of the `order` characters that start at each position of `text`."""
    code_points = np.frombuffer(text.ljust(len(text) + order).encode("utf-32-le"), "<u4")
    hashes = np.zeros(len(text), np.uint32)
    for offset in range(order):
        hashes += code_points[offset : offset + len(text)]
        hashes *= _HASH_MULTIPLIER
    return hashes >> np.uint32(32 - bit_count)


class _SeedIndex:
    """An inverted index of seeds: the rarest n-gram in each `window` positions of a reference."""

    def __init__(self, references: Sequence[str], order: int, window: int) -> None:
        self._order = order
        self.references = np.array(references, object)
        self.lengths = _get_lengths(references)
        self._seed_counts = (self.lengths - order + 1) // window
        bucket_count = _BUCKETS_PER_SEED * int(self._seed_counts.sum())
        self._hash_bits = min(max(bucket_count.bit_length(), _MIN_HASH_BITS), _MAX_HASH_BITS)
        hashes = _hash_ngrams("".join(references), order, self._hash_bits)
        _, inverse, counts = np.unique(hashes, return_inverse=True, return_counts=True)
        starts = np.cumsum(self.lengths) - self.lengths
        offsets = concatenate_ranges(np.zeros_like(starts), self._seed_counts) * window
        window_starts = np.repeat(starts, self._seed_counts) + offsets
        frequencies = counts[inverse[window_starts[:, None] + np.arange(window)]]  # (seeds, window)
        seeds = hashes[window_starts + frequencies.argmin(axis=1)]

        self._postings = np.repeat(np.arange(len(references)), self._seed_counts)[seeds.argsort()]
        distinct_seeds, self._posting_counts = np.unique(seeds, return_counts=True)
        self._posting_starts = np.cumsum(self._posting_counts) - self._posting_counts
        self._seed_ids = np.full(1 << self._hash_bits, -1, np.int32)
        self._seed_ids[distinct_seeds] = np.arange(len(distinct_seeds))

    def find_candidates(self, texts: Sequence[str], lengths: Indices) -> _Candidates:
        """Return the pairs of a text and a reference that have enough seeds in common."""
        seed_ids = self._seed_ids.take(_hash_ngrams("".join(texts), self._order, self._hash_bits))
        positions = np.flatnonzero(seed_ids >= 0)
        seed_ids = seed_ids[positions]
        counts = self._posting_counts[seed_ids]
        reference_count = len(self.references)
        pair_ids = np.repeat(np.arange(len(texts)) * reference_count, lengths)[positions]
        pair_ids = np.repeat(pair_ids, counts)
        pair_ids += self._postings[concatenate_ranges(self._posting_starts[seed_ids], counts)]
        pair_ids, hit_counts = np.unique(pair_ids, return_counts=True)
        text_indices, reference_indices = np.divmod(pair_ids, reference_count)
        seed_ratios = hit_counts / self._seed_counts[reference_indices]
        selected = seed_ratios >= _MIN_SEED_RATIO
        return _Candidates(
            text_indices[selected], reference_indices[selected], seed_ratios[selected]
        )


class NearDuplicateIndex:
    """Finds the texts that are, or contain, a near-duplicate of any of `references`."""

    def __init__(self, references: Iterable[str]) -> None:
        usable = sorted(text for text in references if len(text) >= _MIN_REFERENCE_LENGTH)
        short = [text for text in usable if len(text) < _MIN_EMBEDDED_LENGTH]
        long = [text for text in usable if len(text) >= _MIN_EMBEDDED_LENGTH]
        # Two edits can break every 8-gram of a short sentence. 5-grams select many more
        # candidates, so only short texts are looked up in them.
        self._short = _SeedIndex(short, order=5, window=2) if short else None
        self._long = _SeedIndex(long, order=8, window=3) if long else None

    def search(self, texts: Sequence[str]) -> Iterator[NearDuplicate]:
        """Yield every match in `texts`, in no particular order. A text may have several."""
        text_array = np.array(texts, object)
        lengths = _get_lengths(texts)
        for index, max_length in ((self._short, _MAX_SHORT_TEXT_LENGTH), (self._long, np.inf)):
            if index is None:
                continue
            rows = np.flatnonzero((lengths > 0) & (lengths <= max_length))
            batch_ids = np.cumsum(lengths[rows]) // _BATCH_CHARACTERS
            bounds = [*np.flatnonzero(np.diff(batch_ids, prepend=-1)), len(rows)]
            for start, end in pairwise(bounds):
                batch = rows[start:end]
                for match in _search_batch(index, text_array[batch], lengths[batch]):
                    text_index = int(batch[match.text_index])
                    matched_text = texts[text_index][match.start : match.end]
                    if not _have_conflicting_numbers(matched_text, match.reference):
                        yield match._replace(text_index=text_index)


def _have_conflicting_numbers(text: str, reference: str) -> bool:
    """Return whether each has a number that the other lacks, as two days' bulletins do."""
    if len(reference) >= _MIN_NUMBER_INSENSITIVE_LENGTH:
        return False
    text_numbers = set(_NUMBER.findall(text))
    reference_numbers = set(_NUMBER.findall(reference))
    return bool(text_numbers - reference_numbers and reference_numbers - text_numbers)


def _search_batch(
    index: _SeedIndex, texts: NDArray[np.object_], lengths: Indices
) -> Iterator[NearDuplicate]:
    candidates = index.find_candidates(texts.tolist(), lengths)
    rows = candidates.text_indices
    references = index.references[candidates.reference_indices]
    reference_lengths = index.lengths[candidates.reference_indices]
    similarities = process.cpdist(
        texts[rows].tolist(),
        references.tolist(),
        scorer=fuzz.ratio,
        score_cutoff=min(_THRESHOLD_SIMILARITIES),
    )
    thresholds = np.interp(reference_lengths, _THRESHOLD_LENGTHS, _THRESHOLD_SIMILARITIES)
    is_match = similarities >= thresholds
    for row, reference in zip(rows[is_match], references[is_match], strict=True):
        yield NearDuplicate(row, 0, len(texts[row]), reference)

    may_be_embedded = (
        ~is_match
        & (reference_lengths >= _MIN_EMBEDDED_LENGTH)
        & (reference_lengths < lengths[rows])
        & (candidates.seed_ratios >= _MIN_EMBEDDED_SEED_RATIO)
    )
    for row, reference in zip(rows[may_be_embedded], references[may_be_embedded], strict=True):
        span = fuzz.partial_ratio_alignment(
            reference, texts[row], score_cutoff=_EMBEDDED_SIMILARITY
        )
        if span:
            yield NearDuplicate(row, span.dest_start, span.dest_end, reference)
