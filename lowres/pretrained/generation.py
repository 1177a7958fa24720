"""Batched decoding with transformers' `generate`, for models that have no faster path."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import GenerationConfig, PreTrainedModel

from lowres.decoding.search import SAMPLING_TOP_K

_HYPOTHESES_PER_BATCH = 64


@torch.no_grad()
def generate_token_ids(
    model: PreTrainedModel,
    inputs: Sequence[list[int]],
    max_lengths: Sequence[int],
    config: GenerationConfig,
    target_prefix: Sequence[int] = (),
) -> list[list[list[int]]]:
    """Return the n-best list of generated ids for each of `inputs`, each up to its EOS token.

    `max_lengths` limits each input's new tokens. `config` comes from `build_generation_config`.
    The decoder of an encoder-decoder model starts from `target_prefix`.
    """
    # Replaces the released settings, which may be for another task, such as a summary's length.
    model.generation_config = config
    padding_side = "right" if target_prefix else "left"
    eos_ids = set(config.eos_token_id)
    nbest_size = config.num_return_sequences
    batch_size = max(_HYPOTHESES_PER_BATCH // config.num_beams, 1)
    nbest_lists: list[list[list[int]]] = [[] for _ in inputs]
    for max_length, indices in _make_batches(inputs, max_lengths, batch_size):
        sequences = [torch.tensor(inputs[index], device=model.device) for index in indices]
        masks = [torch.ones_like(sequence) for sequence in sequences]
        batch = {
            "input_ids": pad_sequence(sequences, True, config.pad_token_id, padding_side),
            "attention_mask": pad_sequence(masks, True, 0, padding_side),
        }
        if target_prefix:
            prefixes = [target_prefix] * len(indices)
            batch["decoder_input_ids"] = torch.tensor(prefixes, device=model.device)
        # (batch * nbest_size, prefix_length + new_tokens)
        outputs = model.generate(**batch, max_new_tokens=max_length)  # type: ignore[operator]
        prefix_length = len(target_prefix) or batch["input_ids"].shape[1]
        for row, ids in enumerate(outputs[:, prefix_length:].tolist()):
            nbest_lists[indices[row // nbest_size]].append(_truncate_after_eos(ids, eos_ids))
    return nbest_lists


def build_generation_config(
    beam_size: int, sample: bool, eos_ids: Sequence[int], pad_id: int, nbest_size: int = 1
) -> GenerationConfig:
    """Return the settings for beam search, or with `sample` for top-k sampling."""
    return GenerationConfig(
        num_beams=beam_size,
        num_return_sequences=nbest_size,
        do_sample=sample,
        top_k=SAMPLING_TOP_K if sample else None,
        eos_token_id=list(eos_ids),
        pad_token_id=pad_id,
    )


def _truncate_after_eos(ids: list[int], eos_ids: Collection[int]) -> list[int]:
    for length, token_id in enumerate(ids, 1):
        if token_id in eos_ids:
            return ids[:length]
    return ids


def _make_batches(
    inputs: Sequence[list[int]], max_lengths: Sequence[int], batch_size: int
) -> Iterator[tuple[int, list[int]]]:
    """Yield a maximum length and the indices of inputs that share it, sorted by input length."""
    groups = defaultdict(list)
    for index in sorted(range(len(inputs)), key=lambda index: len(inputs[index])):
        groups[max_lengths[index]].append(index)
    for max_length, indices in groups.items():
        for start in range(0, len(indices), batch_size):
            yield max_length, indices[start : start + batch_size]
