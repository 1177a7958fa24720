"""Training examples for every objective, from a run's token files to padded batches."""

import math
from collections.abc import Sequence
from typing import TypedDict

import numpy as np
import torch
from numpy.typing import NDArray

from lowres.config.sections import NoiseConfig
from lowres.corpus.token_file import TokenFile
from lowres.scratch.data.bpe_dropout import BPEDropout
from lowres.scratch.data.mixing import DataSource
from lowres.scratch.data.noise import Ids, add_noise
from lowres.text.special_tokens import (
    CASE_MARKS,
    EOS,
    MASK,
    MAX_POSITIONS,
    PAD,
    PLACEHOLDERS,
    WORD_START,
    get_language_tag,
)
from lowres.text.vocabulary import Vocabulary

# The fraction of a batch's tokens that upsampled examples may take on average.
_MAX_UPSAMPLED_SHARE = 0.25


class Sample(TypedDict):
    """A batch as fairseq expects it. Token tensors are right-padded: (sentences, length)."""

    id: torch.Tensor
    nsentences: int
    ntokens: int
    # The larger of the source's and the target's token count.
    most_tokens: int
    net_input: dict[str, torch.Tensor]
    target: torch.Tensor
    seed: int


class MixedDataset:
    """The lines of all `sources`, indexed consecutively.

    `noise` applies to the noisy sources, and `subword_dropout` to both sides of all.
    `token_dropout` is the fraction of the encoder's and the decoder's input that is masked.
    """

    def __init__(
        self,
        sources: Sequence[DataSource],
        vocabulary: Vocabulary,
        noise: NoiseConfig | None = None,
        subword_dropout: float = 0,
        token_dropout: float = 0,
    ) -> None:
        self._sources = sources
        self._noise = noise or NoiseConfig()
        self._is_noisy = np.array([source.is_noisy for source in sources])
        self._bpe_dropout = BPEDropout(vocabulary, subword_dropout) if subword_dropout else None
        self._token_dropout = token_dropout
        # Tags, EOS and padding structure the input, and a placeholder must be seen to be copied.
        protected = {*vocabulary.get_suppressed_tokens(), *PLACEHOLDERS, vocabulary.end}
        self._is_droppable = torch.tensor([piece not in protected for piece in vocabulary.pieces])
        self._tags = np.array([vocabulary.ids[get_language_tag(source.code)] for source in sources])
        self._offsets = np.cumsum([0, *(len(source.target) for source in sources)])
        self._is_case_mark = np.array([piece in CASE_MARKS for piece in vocabulary.pieces])
        self._starts_word = np.array([piece.startswith(WORD_START) for piece in vocabulary.pieces])
        self.sizes = 1 + np.concatenate(
            [
                np.maximum(source.target.lengths, (source.source or source.target).lengths)
                for source in sources
            ]
        )

    def batches(self, max_tokens: int, seed: Sequence[int]) -> list[NDArray[np.intp]]:
        """Return one epoch's batches of example indices, each within `max_tokens`."""
        rng = np.random.default_rng(seed)
        parts = []
        upsampled_parts = []
        for offset, source in zip(self._offsets, self._sources, strict=False):
            line_count = len(source.target)
            if source.batch_rate:
                upsampled_parts.append(offset + np.arange(line_count))
            elif source.max_lines and line_count > source.max_lines:
                parts.append(offset + rng.choice(line_count, source.max_lines, replace=False))
            else:
                parts.append(offset + np.arange(line_count))
        indices = np.concatenate(parts)
        if upsampled_parts:
            upsampled = np.concatenate(upsampled_parts)
            return self._plan_upsampled_batches(indices, upsampled, max_tokens, rng)
        return [indices[batch] for batch in plan_batches(self.sizes[indices], max_tokens, rng)]

    def _plan_upsampled_batches(
        self, indices: Ids, upsampled: Ids, max_tokens: int, rng: np.random.Generator
    ) -> list[NDArray[np.intp]]:
        """Return batches of `indices`, each with a few of the `upsampled` examples in rotation."""
        batch_rate = max(source.batch_rate for source in self._sources)
        sizes = np.sort(self.sizes[upsampled])
        max_count = _MAX_UPSAMPLED_SHARE * max_tokens / sizes.mean()
        count_per_batch = min(batch_rate * len(upsampled), max_count)
        reserved_tokens = min(int(sizes[-math.ceil(count_per_batch) :].sum()), max_tokens // 2)
        batches = plan_batches(self.sizes[indices], max_tokens - reserved_tokens, rng)
        ends = np.ceil(count_per_batch * np.arange(1, len(batches) + 1)).astype(int)
        additions = np.split(np.resize(rng.permutation(upsampled), ends[-1]), ends[:-1])
        return [
            np.r_[indices[batch], added] for batch, added in zip(batches, additions, strict=True)
        ]

    def collate(self, indices: Sequence[int], seed: Sequence[int]) -> Sample:
        """Return the sample of the examples at `indices`. They and `seed` determine its noise."""
        ids = np.sort(indices)
        rng = np.random.default_rng([*seed, ids[0]])
        source_indices = np.searchsorted(self._offsets, ids, side="right") - 1
        target_files = [source.target for source in self._sources]
        target = _pad_rows(*self._gather_tokens(target_files, ids, source_indices, rng), len(ids))
        previous = target.roll(1, 1).masked_fill_(target == PAD, PAD)
        previous[:, 0] = EOS
        inputs = {"prev_output_tokens": previous}
        target_token_count = int((target != PAD).sum())
        source_token_count = 0
        if source_files := [source.source for source in self._sources if source.source]:
            tokens, rows = self._gather_tokens(source_files, ids, source_indices, rng)
            is_text = ~self._is_case_mark[tokens]
            is_noisy = self._is_noisy[source_indices][rows[is_text]]
            tokens, rows = self._corrupt_tokens(tokens[is_text], rows[is_text], is_noisy, rng)
            inputs["src_tokens"] = _pad_rows(tokens, rows, len(ids), self._tags[source_indices])
            inputs["src_lengths"] = (inputs["src_tokens"] != PAD).sum(1)
            source_token_count = int(inputs["src_lengths"].sum())
        if self._token_dropout:
            for name in sorted(inputs.keys() - {"src_lengths"}):
                is_drawn = torch.from_numpy(rng.random(inputs[name].shape) < self._token_dropout)
                inputs[name].masked_fill_(is_drawn & self._is_droppable[inputs[name]], MASK)
        return Sample(
            id=torch.from_numpy(ids),
            nsentences=len(ids),
            ntokens=target_token_count,
            most_tokens=max(target_token_count, source_token_count),
            net_input=inputs,
            target=target,
            seed=int(rng.integers(1 << 62)),
        )

    def _corrupt_tokens(
        self, tokens: Ids, rows: Ids, is_noisy: NDArray[np.bool_], rng: np.random.Generator
    ) -> tuple[Ids, Ids]:
        noisy_tokens, noisy_rows = add_noise(
            tokens[is_noisy], rows[is_noisy], self._starts_word, self._noise, rng
        )
        tokens = np.r_[tokens[~is_noisy], noisy_tokens]
        rows = np.r_[rows[~is_noisy], noisy_rows]
        order = np.argsort(rows, kind="stable")
        return tokens[order], rows[order]

    def _gather_tokens(
        self, files: Sequence[TokenFile], ids: Ids, source_indices: Ids, rng: np.random.Generator
    ) -> tuple[Ids, Ids]:
        """The tokens of the examples `ids` end to end, and the batch row of each token."""
        token_parts = []
        row_parts = []
        for index in np.unique(source_indices).tolist():
            rows = np.flatnonzero(source_indices == index)
            tokens, positions = files[index].take(ids[rows] - self._offsets[index])
            token_parts.append(tokens)
            row_parts.append(rows[positions])
        tokens = np.concatenate(token_parts)
        rows = np.concatenate(row_parts)
        if self._bpe_dropout:
            return self._bpe_dropout.split_tokens(tokens, rows, rng)
        return tokens, rows


def _pad_rows(tokens: Ids, rows: Ids, row_count: int, tags: Ids | None = None) -> torch.Tensor:
    """(row_count, length): an optional tag, the tokens and EOS, truncated and right-padded."""
    lengths = np.bincount(rows, minlength=row_count)
    first_column = 0 if tags is None else 1
    columns = np.arange(len(tokens)) - (np.cumsum(lengths) - lengths)[rows] + first_column
    eos_columns = np.minimum(lengths + first_column, MAX_POSITIONS - 1)
    padded = np.full((row_count, eos_columns.max() + 1), PAD)
    fits = columns < MAX_POSITIONS - 1
    padded[rows[fits], columns[fits]] = tokens[fits]
    padded[np.arange(row_count), eos_columns] = EOS
    if tags is not None:
        padded[:, 0] = tags
    return torch.from_numpy(padded)


def plan_batches(
    sizes: NDArray[np.integer], max_tokens: int, rng: np.random.Generator
) -> list[NDArray[np.intp]]:
    """Return every index once, shortest first, in batches with at most `max_tokens` of `sizes`.

    Equal sizes are ordered by `rng`, so each epoch groups different examples.
    """
    shuffled = rng.permutation(len(sizes))
    order = shuffled[np.argsort(sizes[shuffled], kind="stable")]
    totals = np.cumsum(sizes[order], dtype=np.int64)
    batches = []
    start = 0
    while start < len(order):
        limit = (totals[start - 1] if start else 0) + max_tokens
        end = max(int(np.searchsorted(totals, limit, side="right")), start + 1)
        batches.append(order[start:end])
        start = end
    return batches
