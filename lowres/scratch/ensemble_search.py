"""Beam search, sampling and scoring with the mean of several models' next-token probabilities."""

from collections.abc import Iterator, Sequence
from itertools import batched
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lowres.decoding.search import (
    SAMPLING_TOP_K,
    UNCONSTRAINED,
    Hypothesis,
    SearchConstraints,
    group_by_length_limits,
)
from lowres.scratch.numpy_decoder import NumpyDecoder, NumpyTransformer, apply_softmax
from lowres.text.special_tokens import EOS, MAX_POSITIONS, PAD
from lowres.text.vocabulary import Vocabulary

_HYPOTHESES_PER_BATCH = 160
# The probability that stands for 0, so that every score is finite.
_MIN_PROBABILITY = np.finfo(np.float32).tiny


def _find_repeating_tokens(tokens: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the row and the id of each next token that would repeat a `size`-gram of `tokens`."""
    if not size or tokens.shape[1] < size:
        return np.empty(0, int), np.empty(0, int)
    ngrams = sliding_window_view(tokens, size, axis=1)  # (rows, start, size)
    rows, starts = (ngrams[..., :-1] == ngrams[:, -1:, 1:]).all(-1).nonzero()
    return rows, ngrams[rows, starts, -1]


def _find_top_k(values: np.ndarray, count: int) -> np.ndarray:
    """Return the columns of the `count` largest of each row of `values`, largest first."""
    count = min(count, values.shape[1])
    columns = values.argpartition(-count, axis=1)[:, -count:]
    order = np.argsort(-np.take_along_axis(values, columns, 1), axis=1)
    return np.take_along_axis(columns, order, 1)


class EnsembleSearch:
    """Searches on the CPU with the models in `model_directories`, which share `vocabulary`.

    It has the methods of `CTranslate2Search`, and with one model it follows the same rules.
    With a `seed`, its samples are reproducible.
    """

    def __init__(
        self,
        model_directories: Sequence[Path],
        vocabulary: Vocabulary,
        seed: int | None = None,
        constraints: SearchConstraints = UNCONSTRAINED,
    ) -> None:
        self._models = list(map(NumpyTransformer, model_directories))
        self._vocabulary = vocabulary
        self._constraints = constraints
        self._suppressed_ids = [vocabulary.ids[item] for item in vocabulary.get_suppressed_tokens()]
        self._generator = np.random.default_rng(seed)

    def generate(
        self, sources: Sequence[list[str]], beam: int, sample: bool = False, no_repeat: int = 0
    ) -> list[list[Hypothesis]]:
        """Return `beam` hypotheses for each of `sources`, with no `no_repeat`-gram repeated."""
        min_length_ratio = self._constraints.select_for_beam(beam).min_length_ratio
        groups = group_by_length_limits(sources, self._vocabulary, min_length_ratio)
        rows = [(index, *limits) for limits, indices in groups for index in indices]
        nbest_lists: list[list[Hypothesis]] = [[] for _ in sources]
        for batch in batched(rows, max(_HYPOTHESES_PER_BATCH // beam, 1)):
            decoders = self._start_decoders([sources[index] for index, *_ in batch])
            for index, hypothesis in self._search_batch(
                decoders, np.array(batch), beam, sample, no_repeat
            ):
                nbest_lists[index].append(hypothesis)
        for hypotheses in nbest_lists:
            hypotheses.sort(key=lambda item: item.log_probability / len(item.pieces), reverse=True)
            del hypotheses[beam:]
        return nbest_lists

    def score_pairs(self, pairs: Sequence[tuple[list[str], list[str]]]) -> list[float]:
        """Return log P(target, end token | source) for each of the (source, target) `pairs`."""
        scores = np.zeros(len(pairs))
        order = sorted(range(len(pairs)), key=lambda index: len(pairs[index][1]))
        for batch in batched(order, _HYPOTHESES_PER_BATCH):
            indices = np.array(batch)
            decoders = self._start_decoders([pairs[index][0] for index in batch])
            targets = self._encode_batch([pairs[index][1] for index in batch])
            last_tokens = np.full(len(batch), EOS)
            for position in range(min(targets.shape[1], MAX_POSITIONS)):
                tokens = targets[:, position]
                probabilities = sum(
                    apply_softmax(decoder.compute_logits(last_tokens))[range(len(tokens)), tokens]
                    for decoder in decoders
                )
                scores[indices] += np.log(probabilities / len(decoders) + _MIN_PROBABILITY)
                (active,) = np.nonzero(tokens != EOS)
                indices = indices[active]
                targets = targets[active]
                last_tokens = tokens[active]
                for decoder in decoders:
                    decoder.reorder_cache(active, active)
        return scores.tolist()

    def _encode_batch(self, sentences: Sequence[list[str]]) -> np.ndarray:
        """Return the ids (sentences, length) of the pieces of `sentences` and the end token."""
        ids = np.full((len(sentences), max(map(len, sentences)) + 1), PAD)
        for row, pieces in zip(ids, sentences, strict=True):
            row[: len(pieces) + 1] = [*map(self._vocabulary.ids.__getitem__, pieces), EOS]
        return ids

    def _start_decoders(self, sources: Sequence[list[str]]) -> list[NumpyDecoder]:
        ids = self._encode_batch(sources)
        return [NumpyDecoder(model, ids) for model in self._models]

    def _compute_probabilities(
        self,
        decoders: Sequence[NumpyDecoder],
        tokens: np.ndarray,
        is_too_short: np.ndarray,
        repetition_penalty: float,
        no_repeat: int,
    ) -> np.ndarray:
        """Return the mean distribution (hypotheses, vocabulary) of the token after `tokens`."""
        generated = tokens[:, 1:]
        rows = np.arange(len(tokens))[:, None]
        repeating_tokens = _find_repeating_tokens(generated, no_repeat)
        total = np.zeros((len(tokens), len(self._vocabulary)), np.float32)
        for decoder in decoders:
            logits = decoder.compute_logits(tokens[:, -1])
            if repetition_penalty != 1:
                repeated = logits[rows, generated]
                factors = np.where(repeated < 0, repetition_penalty, 1 / repetition_penalty)
                logits[rows, generated] = repeated * factors
            logits[:, self._suppressed_ids] = -np.inf
            logits[is_too_short, EOS] = -np.inf
            logits[repeating_tokens] = -np.inf
            total += apply_softmax(logits)
        total /= len(decoders)
        return total

    def _search_batch(
        self,
        decoders: Sequence[NumpyDecoder],
        limits: np.ndarray,
        beam: int,
        sample: bool,
        no_repeat: int,
    ) -> Iterator[tuple[int, Hypothesis]]:
        """Yield each hypothesis as it ends, with the index of its source.

        A row of `limits` is a source's index, maximum length and minimum length.
        """
        penalty = self._constraints.select_for_beam(beam).repetition_penalty
        tokens = np.full((len(limits), 1), EOS)  # (sentences * width, length)
        scores = np.zeros((len(limits), 1), np.float32)  # (sentences, width)
        ended_counts = np.zeros(len(limits), int)
        while len(limits):
            source_indices, max_lengths, min_lengths = limits.T
            length = tokens.shape[1]
            width = scores.shape[1]
            is_too_short = np.repeat(length <= min_lengths, width)
            totals = self._compute_probabilities(decoders, tokens, is_too_short, penalty, no_repeat)
            np.log(np.maximum(totals, _MIN_PROBABILITY, out=totals), out=totals)
            totals += scores.reshape(-1, 1)
            totals = totals.reshape(len(limits), -1)  # (sentences, width * vocabulary)
            # Twice the beam, so that a full beam remains even if `beam` hypotheses end here.
            choices = self._sample_top_k(totals) if sample else _find_top_k(totals, 2 * beam)
            scores = np.take_along_axis(totals, choices, 1)
            parents, next_tokens = np.divmod(choices, len(self._vocabulary))
            parents += width * np.arange(len(limits))[:, None]

            has_ended = ((next_tokens == EOS) | (length == max_lengths)[:, None])[:, :beam]
            for row, column in np.argwhere(has_ended):
                ids = [*tokens[parents[row, column], 1:], next_tokens[row, column]]
                pieces = [self._vocabulary.pieces[token] for token in ids]
                score = float(scores[row, column])
                yield source_indices[row], Hypothesis(pieces, score, bool(ids[-1] == EOS))
            ended_counts += has_ended.sum(1)
            (active,) = np.nonzero(ended_counts < beam)
            columns = np.argsort(next_tokens[active] == EOS, stable=True)[:, :beam]
            selection = (active[:, None], columns)
            parents = parents[selection].ravel()
            tokens = np.column_stack([tokens[parents], next_tokens[selection].ravel()])
            scores = scores[selection]
            ended_counts = ended_counts[active]
            limits = limits[active]
            for decoder in decoders:
                decoder.reorder_cache(active, parents)

    def _sample_top_k(self, totals: np.ndarray) -> np.ndarray:
        """Return one column (sentences, 1) of each row of `totals`, by the Gumbel-max trick."""
        columns = _find_top_k(totals, SAMPLING_TOP_K)
        noise = self._generator.gumbel(size=columns.shape)
        samples = np.argmax(np.take_along_axis(totals, columns, 1) + noise, 1, keepdims=True)
        return np.take_along_axis(columns, samples, 1)
