"""Tokenized training examples: their files, length bucketing and collation."""

from array import array
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

IGNORE_INDEX = -100
# Matrix kernels are compiled for each shape; rounding the lengths lets batches share them.
_LENGTH_MULTIPLE = 4


class Example(NamedTuple):
    """Token ids. The first `prompt_length` ids of `target` carry no loss.

    `source` is empty for a language model.
    """

    source: Sequence[int]
    target: Sequence[int]
    prompt_length: int


class Batch(NamedTuple):
    """The model's keyword arguments and the labels, each of shape (batch, length)."""

    inputs: dict[str, Tensor]
    labels: Tensor


def write_examples(stem: Path, examples: Iterable[Example]) -> None:
    """Write the ids of `examples` to `<stem>.ids`, and their lengths to `<stem>.shapes`."""
    lengths = array("i")
    with open(f"{stem}.ids", "wb") as file:
        for source, target, prompt_length in examples:
            file.write(np.array([*source, *target], "<i4").tobytes())
            lengths.extend((len(source), len(target), prompt_length))
    np.asarray(lengths, "<i4").tofile(f"{stem}.shapes")


def _pad_sequences(sequences: Sequence[Sequence[int]], value: int) -> Tensor:
    max_length = max(map(len, sequences))
    padded_length = max_length + -max_length % _LENGTH_MULTIPLE
    padded = np.full((len(sequences), padded_length), value, np.int64)
    for index, sequence in enumerate(sequences):
        padded[index, : len(sequence)] = sequence
    return torch.from_numpy(padded)


def collate_examples(examples: Sequence[Example], pad_id: int) -> Batch:
    """Return `examples` as a teacher-forcing batch, padded on the right with `pad_id`."""
    # With right padding, the causal mask alone hides the padding from the target tokens.
    decoder_input_ids = _pad_sequences([example.target[:-1] for example in examples], pad_id)
    label_sequences = [
        [IGNORE_INDEX] * (prompt_length - 1) + list(target[prompt_length:])
        for _, target, prompt_length in examples
    ]
    labels = _pad_sequences(label_sequences, IGNORE_INDEX)
    if not examples[0].source:
        return Batch({"input_ids": decoder_input_ids}, labels)
    inputs = {
        "input_ids": _pad_sequences([example.source for example in examples], pad_id),
        "attention_mask": _pad_sequences([[1] * len(example.source) for example in examples], 0),
        "decoder_input_ids": decoder_input_ids,
    }
    return Batch(inputs, labels)


class TokenizedDataset:
    """The examples that `write_examples` stored at `stem`, memory-mapped."""

    def __init__(self, stem: Path) -> None:
        # (examples, 3): the lengths of the source, the target and the prompt.
        self._lengths = np.fromfile(f"{stem}.shapes", "<i4").reshape(-1, 3).astype(np.int64)
        self._token_ids = np.memmap(f"{stem}.ids", "<i4", "r")
        self._end_offsets = np.cumsum(self._lengths[:, :2].sum(1))
        # The number of tokens of each example that carry a loss.
        self.target_lengths = self._lengths[:, 1] - self._lengths[:, 2]

    def __len__(self) -> int:
        return len(self._lengths)

    def __getitem__(self, index: int) -> Example:
        source_length, target_length, prompt_length = self._lengths[index]
        end = self._end_offsets[index]
        ids = self._token_ids[end - source_length - target_length : end].tolist()
        return Example(ids[:source_length], ids[source_length:], int(prompt_length))

    def build_epoch_batches(self, batch_size: int, seed: Sequence[int]) -> list[NDArray[np.intp]]:
        """Return one epoch's batches of example indices, bucketed by length, shuffled by `seed`."""
        rng = np.random.default_rng(seed)
        source_buckets = -(-self._lengths[:, 0] // _LENGTH_MULTIPLE)
        target_buckets = -(-(self._lengths[:, 1] - 1) // _LENGTH_MULTIPLE)
        # Target lengths alternately ascend and descend, so that a batch which spans two source
        # buckets still has similar target lengths.
        target_keys = np.where(source_buckets % 2, -target_buckets, target_buckets)
        order = np.lexsort((rng.random(len(self)), target_keys, source_buckets))
        batches = np.split(order, range(batch_size, len(order), batch_size))
        return [batches[index] for index in rng.permutation(len(batches))]
