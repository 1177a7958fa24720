"""Beam search and sampling in torch, for a GPU that CTranslate2 cannot use.

It follows CTranslate2's rules, but length limits are per sentence, so all can share a batch.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import batched

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from lowres.decoding.search import (
    SAMPLING_TOP_K,
    UNCONSTRAINED,
    Hypothesis,
    SearchConstraints,
    group_by_length_limits,
)
from lowres.scratch.model.incremental_decoder import IncrementalDecoder
from lowres.scratch.model.transformer import FunctionalTransformer
from lowres.scratch.model.weights import EMBEDDING
from lowres.text.special_tokens import EOS, MAX_POSITIONS, PAD
from lowres.text.vocabulary import Vocabulary
from lowres.training.torch_utils import get_compute_dtype

# Hypotheses times their maximum length, per batch: at most 4 GB for the `gpu` recipe's model.
_MAX_BATCH_TOKENS = 1 << 18
_SCORING_BATCH_SIZE = 128


def _apply_repetition_penalty(logits: Tensor, tokens: Tensor, penalty: float) -> None:
    repeated = logits.gather(1, tokens)
    logits.scatter_(1, tokens, torch.where(repeated < 0, repeated * penalty, repeated / penalty))


class TorchSearch:
    """Searches with fairseq `weights` on `device`. With a `seed`, its samples are reproducible."""

    def __init__(
        self,
        weights: Mapping[str, Tensor],
        heads: int,
        vocabulary: Vocabulary,
        device: str,
        constraints: SearchConstraints = UNCONSTRAINED,
        seed: int | None = None,
    ) -> None:
        self._heads = heads
        self._vocabulary = vocabulary
        self._device = device
        self._constraints = constraints
        dtype = torch.float32 if device == "cpu" else get_compute_dtype("auto", on_cpu=False)
        self._weights = {name: weight.to(device, dtype) for name, weight in weights.items()}
        suppressed_ids = [vocabulary.ids[piece] for piece in vocabulary.get_suppressed_tokens()]
        self._suppressed_ids = torch.tensor(suppressed_ids, device=device)
        self._generator = torch.Generator(device)
        self._generator.manual_seed(self._generator.seed() if seed is None else seed)

    def generate(
        self, sources: Sequence[list[str]], beam: int, sample: bool = False
    ) -> list[list[Hypothesis]]:
        """Return up to `beam` hypotheses for each of `sources`, best first."""
        min_length_ratio = self._constraints.select_for_beam(beam).min_length_ratio
        groups = group_by_length_limits(sources, self._vocabulary, min_length_ratio)
        pending = [(index, *limits) for limits, indices in groups for index in indices]
        nbest_lists: list[list[Hypothesis]] = [[] for _ in sources]
        while pending:
            batch_size = max(_MAX_BATCH_TOKENS // (beam * pending[0][1]), 1)
            batch = pending[:batch_size]
            del pending[:batch_size]
            source = self._encode_batch([sources[index] for index, *_ in batch])
            limits = torch.tensor(batch, device=self._device)
            for index, tokens, score in self._search_batch(source, limits, beam, sample):
                pieces = [self._vocabulary.pieces[token] for token in tokens]
                nbest_lists[index].append(Hypothesis(pieces, score, tokens[-1] == EOS))
        return [
            sorted(hypotheses, key=lambda h: -h.log_probability / len(h.pieces))[:beam]
            for hypotheses in nbest_lists
        ]

    @torch.inference_mode()
    def score_pairs(self, pairs: Sequence[tuple[list[str], list[str]]]) -> list[float]:
        """Return log P(target, end token | source) for each of the (source, target) `pairs`."""
        scores: list[float] = []
        matrix = self._weights[EMBEDDING]
        model = FunctionalTransformer(self._weights, self._heads, 0, matrix.dtype)
        for batch in batched(pairs, _SCORING_BATCH_SIZE):
            source, target = map(self._encode_batch, zip(*batch, strict=True))
            is_token = target != PAD
            previous = F.pad(target[:, :-1], (1, 0), value=EOS).masked_fill(~is_token, PAD)
            tokens = target[is_token]
            states = model.compute_decoder_states(source, previous)[: len(tokens)]
            losses = F.cross_entropy((states @ matrix.T).float(), tokens, reduction="none")
            scores += (
                losses.new_zeros(target.shape).masked_scatter(is_token, -losses).sum(1).tolist()
            )
        return scores

    def _encode_batch(self, sentences: Sequence[list[str]]) -> Tensor:
        """Return the ids (sentences, length) of the pieces of `sentences` and the end token."""
        ids = [[*map(self._vocabulary.ids.__getitem__, pieces), EOS] for pieces in sentences]
        padded = pad_sequence(list(map(torch.tensor, ids)), True, PAD)
        return padded[:, :MAX_POSITIONS].to(self._device)

    @torch.inference_mode()
    def _search_batch(
        self, source: Tensor, limits: Tensor, beam: int, sample: bool
    ) -> Iterator[tuple[int, list[int], float]]:
        """Yield the sentence index, tokens and log-probability of each hypothesis as it ends.

        A row of `limits` is a sentence's index, maximum length and minimum length.
        """
        decoder = IncrementalDecoder(self._weights, self._heads, source)
        penalty = self._constraints.select_for_beam(beam).repetition_penalty
        tokens = source.new_full((len(source), 1), EOS)  # (sentences * width, length)
        scores = source.new_zeros(len(source), 1).float()  # (sentences, width)
        ended_counts = source.new_zeros(len(source))
        while len(limits):
            sentence_indices, max_lengths, min_lengths = limits.T
            length = tokens.shape[1]
            width = scores.shape[1]
            logits = decoder.compute_logits(tokens[:, -1]).float()
            if penalty != 1:
                _apply_repetition_penalty(logits, tokens[:, 1:], penalty)
            logits = logits.view(len(limits), width, -1)
            logits.index_fill_(2, self._suppressed_ids, -math.inf)
            logits[..., EOS].masked_fill_((length <= min_lengths)[:, None], -math.inf)
            totals = (logits.log_softmax(-1) + scores[..., None]).flatten(1)
            # Twice the beam, so that a full beam remains even if `beam` hypotheses end here.
            scores, choices = self._sample_top_k(totals) if sample else totals.topk(2 * beam)
            next_tokens = choices % logits.shape[2]
            parents = choices // logits.shape[2]
            parents += width * torch.arange(len(limits), device=self._device)[:, None]

            has_ended = ((next_tokens == EOS) | (length == max_lengths)[:, None])[:, :beam]
            ended = has_ended.nonzero(as_tuple=True)
            outputs = torch.cat([tokens[parents[ended], 1:], next_tokens[ended][:, None]], dim=1)
            yield from zip(
                sentence_indices[ended[0]].tolist(),
                outputs.tolist(),
                scores[ended].tolist(),
                strict=True,
            )
            ended_counts += has_ended.sum(1)
            active = (ended_counts < beam).nonzero()[:, 0]
            columns = (next_tokens[active] == EOS).byte().argsort(stable=True)[:, :beam]
            selected = (active[:, None], columns)
            parents = parents[selected].flatten()
            tokens = torch.cat([tokens[parents], next_tokens[selected].view(-1, 1)], dim=1)
            scores = scores[selected]
            ended_counts = ended_counts[active]
            limits = limits[active]
            decoder.reorder_cache(active, parents)

    def _sample_top_k(self, totals: Tensor) -> tuple[Tensor, Tensor]:
        scores, choices = totals.topk(SAMPLING_TOP_K)
        samples = torch.multinomial(scores.softmax(-1), 1, generator=self._generator)
        return scores.gather(1, samples), choices.gather(1, samples)
