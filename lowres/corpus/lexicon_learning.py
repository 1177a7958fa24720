"""Learning a bilingual lexicon: IBM Model 1 in both directions, trained to agree.

The two models share the product of their posteriors (Liang et al. 2006), under a weak diagonal
prior (Dyer et al. 2013). Word stems are aligned first, and then whole words among the links that
remain, so a rare inflected form benefits from the statistics of its stem.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from sys import intern

import numpy as np
from numpy.typing import NDArray

from lowres.corpus.word_alignment import MAX_ALIGNED_PAIRS, concatenate_ranges
from lowres.placeholders.bilingual_lexicon import Lexicon, WordEntry, make_word_key
from lowres.text.patterns import WORD
from lowres.utils.sampling import sample_evenly

_MAX_SENTENCE_WORDS = 80
# The number of candidate links, which bounds the time and the memory for any corpus.
_MAX_LINKS = 25_000_000
_CHUNK_PAIRS = 500
_STEM_LENGTH = 5
_STEM_ITERATIONS = 5
_WORD_ITERATIONS = 3
_DIAGONAL_TENSION = 2
# Added to each word's total count, so that a rare word cannot claim its whole sentence.
_SMOOTHING_COUNT = 0.01
_PRUNING_POSTERIOR = 0.02
_MIN_COUNTED_POSTERIOR = 0.15
# Spelling follows the monolingual text, which is closer to the text that will be translated.
_MONOLINGUAL_FORM_WEIGHT = 20

Indices = NDArray[np.int32]
Floats = NDArray[np.float32]


@dataclass
class _Links:
    """Candidate links of some pairs: indices into each language's concatenated words."""

    english: Indices
    foreign: Indices
    prior: Floats

    def select(self, mask: NDArray[np.bool_]) -> "_Links":
        return _Links(self.english[mask], self.foreign[mask], self.prior[mask])


def _generate_links(
    english_lengths: NDArray[np.intp], foreign_lengths: NDArray[np.intp]
) -> Iterator[_Links]:
    """Yield every English word against every foreign word of its pair, in chunks of pairs."""
    english_starts = np.cumsum(english_lengths) - english_lengths
    foreign_starts = np.cumsum(foreign_lengths) - foreign_lengths
    english_positions = _compute_relative_positions(english_lengths)
    foreign_positions = _compute_relative_positions(foreign_lengths)
    pair_count = len(english_lengths)
    for rows in np.array_split(np.arange(pair_count), pair_count // _CHUNK_PAIRS + 1):
        row_of_word = np.repeat(rows, english_lengths[rows])
        widths = foreign_lengths[row_of_word]
        english = np.repeat(concatenate_ranges(english_starts[rows], english_lengths[rows]), widths)
        foreign = concatenate_ranges(foreign_starts[row_of_word], widths)
        distance = np.abs(english_positions[english] - foreign_positions[foreign])
        prior = _DIAGONAL_TENSION * np.exp(-_DIAGONAL_TENSION * distance)
        yield _Links(english.astype(np.int32), foreign.astype(np.int32), prior)


def _compute_relative_positions(lengths: NDArray[np.intp]) -> Floats:
    offsets = concatenate_ranges(np.zeros_like(lengths), lengths)
    return ((offsets + 0.5) / np.repeat(lengths, lengths)).astype(np.float32)


class _DirectionalModel:
    """P(generated word | conditioning word) for each co-occurring word pair, and for NULL."""

    def __init__(self, generated_ids: Indices, conditioning_id_of_cell: NDArray[np.int64]) -> None:
        self._generated_ids = generated_ids
        self._conditioning_id_of_cell = conditioning_id_of_cell
        self._table = np.ones(len(conditioning_id_of_cell), np.float32)
        self._null_weights = np.ones(len(generated_ids), np.float32)
        self._null_posteriors = np.ones(len(generated_ids), np.float32)

    def compute_posteriors(self, positions: Indices, cells: Indices, prior: Floats) -> Floats:
        """E-step: for each link, the probability that it generated the word at `positions`."""
        weights = self._table[cells] * prior
        if not len(positions):
            return weights
        window = slice(positions.min(), positions.max() + 1)
        offsets = positions - window.start
        totals = np.bincount(offsets, weights).astype(np.float32) + self._null_weights[window]
        self._null_posteriors[window] = self._null_weights[window] / totals
        return weights / totals[offsets]

    def update_table(self, cell_counts: Floats) -> None:
        """M-step, from the expected count of each word pair."""
        totals = np.bincount(self._conditioning_id_of_cell, cell_counts) + _SMOOTHING_COUNT
        self._table = (cell_counts / totals[self._conditioning_id_of_cell]).astype(np.float32)
        null_counts = np.bincount(self._generated_ids, self._null_posteriors) + 1e-6
        null_table = (null_counts / null_counts.sum()).astype(np.float32)
        self._null_weights = null_table[self._generated_ids]


def _index_cells(
    chunks: Iterable[_Links], english_ids: Indices, foreign_ids: Indices, width: int
) -> tuple[NDArray[np.int64], list[Indices]]:
    """Return the distinct word pairs, as `english * width + foreign`, and each link's index."""
    chunk_keys = []
    cells = []
    for links in chunks:
        link_keys = english_ids[links.english].astype(np.int64) * width + foreign_ids[links.foreign]
        keys, indices = np.unique(link_keys, return_inverse=True)
        chunk_keys.append(keys)
        cells.append(indices.astype(np.int32))
    all_keys = np.concatenate(chunk_keys)
    all_keys.sort()
    all_keys = all_keys[np.append(True, all_keys[1:] > all_keys[:-1])[: len(all_keys)]]
    for keys, chunk_cells in zip(chunk_keys, cells, strict=True):
        chunk_cells[:] = np.searchsorted(all_keys, keys)[chunk_cells]
    return all_keys, cells


def _align(
    get_chunks: Callable[[], Iterable[_Links]],
    english_ids: Indices,
    foreign_ids: Indices,
    iterations: int,
) -> tuple[list[_Links], Floats]:
    """Run EM. The unpruned links take too much memory to store, so `get_chunks` generates them.

    Returns the links that remain after pruning, and the mean of both directions' posteriors.
    """
    width = int(foreign_ids.max()) + 1
    all_keys, cells = _index_cells(get_chunks(), english_ids, foreign_ids, width)
    forward = _DirectionalModel(foreign_ids, all_keys // width)
    backward = _DirectionalModel(english_ids, all_keys % width)
    pruned_chunks: dict[int, _Links] = {}
    posteriors: dict[int, Floats] = {}
    for iteration in range(iterations):
        counts = np.zeros(len(all_keys), np.float32)
        for index, links in enumerate(pruned_chunks.values() or get_chunks()):
            first = forward.compute_posteriors(links.foreign, cells[index], links.prior)
            second = backward.compute_posteriors(links.english, cells[index], links.prior)
            mean = (first + second) / 2
            # The first posteriors are uniform, so their product would only favor short pairs.
            np.add.at(counts, cells[index], first * second if iteration else mean)
            if iteration:
                is_probable = mean > _PRUNING_POSTERIOR / 2
                pruned_chunks[index] = links.select(is_probable)
                cells[index] = cells[index][is_probable]
                posteriors[index] = mean[is_probable]
        forward.update_table(counts)
        backward.update_table(counts)
    return list(pruned_chunks.values()), np.concatenate(list(posteriors.values()))


def _assign_ids(keys: Iterable[str]) -> tuple[list[str], Indices]:
    ids: dict[str, int] = {}
    indices = np.array([ids.setdefault(key, len(ids)) for key in keys], np.int32)
    return list(ids), indices


def _count_links(
    english: Sequence[list[str]], foreign: Sequence[list[str]]
) -> dict[str, dict[str, float]]:
    """The expected number of times that each English word is aligned with each foreign word."""
    if not english:
        return {}
    english_keys, english_ids = _assign_ids(map(make_word_key, chain.from_iterable(english)))
    foreign_keys, foreign_ids = _assign_ids(map(make_word_key, chain.from_iterable(foreign)))
    english_stems = _assign_ids(key[:_STEM_LENGTH] for key in english_keys)[1][english_ids]
    foreign_stems = _assign_ids(key[:_STEM_LENGTH] for key in foreign_keys)[1][foreign_ids]
    lengths = (np.array(list(map(len, sentences))) for sentences in (english, foreign))
    get_chunks: Callable[[], Iterable[_Links]] = partial(_generate_links, *lengths)
    counts: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for ids, iterations in (
        ((english_stems, foreign_stems), _STEM_ITERATIONS),
        ((english_ids, foreign_ids), _WORD_ITERATIONS),
    ):
        chunks, posteriors = _align(get_chunks, *ids, iterations)
        get_chunks = chunks.copy
        is_counted = posteriors > _MIN_COUNTED_POSTERIOR
        rows = english_ids[np.concatenate([links.english for links in chunks])[is_counted]]
        columns = foreign_ids[np.concatenate([links.foreign for links in chunks])[is_counted]]
        keys, index = np.unique(rows * np.int64(len(foreign_keys)) + columns, return_inverse=True)
        totals = np.bincount(index, posteriors[is_counted]) / 2
        for key, total in zip(keys.tolist(), totals.tolist(), strict=True):
            row, column = divmod(key, len(foreign_keys))
            counts[english_keys[row]][foreign_keys[column]] += total
    return {
        word: {translation: round(count, 2) for translation, count in row.items()}
        for word, row in counts.items()
    }


def _count_words(parallel: Sequence[list[str]], monolingual: Iterable[str]) -> dict[str, WordEntry]:
    """Each word's counts, and its most frequent spelling apart from sentence-initial capitals."""
    form_weights: Counter[str] = Counter()
    key_counts: list[Counter[str]] = []
    for sentences, weight in (
        (parallel, 1),
        (map(WORD.findall, monolingual), _MONOLINGUAL_FORM_WEIGHT),
    ):
        initial: list[str] = []
        medial: Counter[str] = Counter()
        for words in sentences:
            initial += words[:1]
            medial.update(words[1:])
        form_weights.update({form: weight * count for form, count in medial.items()})
        form_weights.update({form.lower(): 0 for form in initial})
        counts = Counter(map(make_word_key, initial))
        for form, count in medial.items():
            counts[make_word_key(form)] += count
        key_counts.append(counts)
    entries: dict[str, WordEntry] = {}
    for form, _ in form_weights.most_common():
        key = make_word_key(form)
        entries.setdefault(key, WordEntry(form, key_counts[0][key], key_counts[1][key]))
    return entries


def learn_lexicon(
    pairs: Sequence[tuple[str, str]],
    english_text: Iterable[str] = (),
    foreign_text: Iterable[str] = (),
) -> Lexicon:
    """Return the English-to-foreign lexicon of normalized `pairs`, or of an even sample of them.

    `english_text` and `foreign_text` are monolingual sentences. They supply word frequencies and
    spellings, and no translations.
    """
    english: list[list[str]] = []
    foreign: list[list[str]] = []
    for pair in sample_evenly(pairs, MAX_ALIGNED_PAIRS):
        english_words, foreign_words = (list(map(intern, WORD.findall(side))) for side in pair)
        if all(0 < len(words) <= _MAX_SENTENCE_WORDS for words in (english_words, foreign_words)):
            english.append(english_words)
            foreign.append(foreign_words)
    link_count = sum(len(left) * len(right) for left, right in zip(english, foreign, strict=True))
    if link_count > _MAX_LINKS:
        pair_count = len(english) * _MAX_LINKS // link_count
        english = sample_evenly(english, pair_count)
        foreign = sample_evenly(foreign, pair_count)
    return Lexicon(
        _count_words(english, english_text),
        _count_words(foreign, foreign_text),
        _count_links(english, foreign),
    )
