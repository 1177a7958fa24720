"""Batched greedy decoding with prefix caching: the prompts' common prefix has one KV cache."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from transformers import AttentionInterface, PreTrainedConfig, PreTrainedModel

from lowres.pretrained.llm.prompts import find_common_prefix

_ATTENTION_NAME = "lowres_shared_prefix"
# These have plain softmax attention in every layer, and take positions from `position_ids`.
SUPPORTED_MODEL_TYPES = ("llama", "mistral", "qwen2", "qwen3", "phi3", "olmo2", "gemma", "gpt2")
_MAX_CACHE_BYTES = {"cpu": 1 << 30, "cuda": 1 << 33}
_MAX_BATCH_SIZE = 128
# Removing finished sequences copies the cache, so it waits until this fraction remains.
_COMPACTION_FRACTION = 0.75

# The keys and the values, by layer index.
_LayerStates = dict[int, list[Tensor]]


def can_share_prefix(config: PreTrainedConfig, max_length: int) -> bool:
    """Return whether `decode_greedy` is exact for `config`, up to `max_length` tokens."""
    window = getattr(config, "sliding_window", None) or max_length
    # Beyond this length, Phi-3's rotary frequencies depend on the longest sequence in the batch.
    static_length = getattr(config, "original_max_position_embeddings", None) or max_length
    return config.model_type in SUPPORTED_MODEL_TYPES and max_length <= min(window, static_length)


@dataclass
class _KVCache:
    """Each layer's keys and values, for the shared prefix and for each sequence's suffix."""

    is_token: Tensor  # (batch, capacity); false at the left padding
    prefix_states: _LayerStates  # (kv_heads, prefix_length, head_size)
    suffix_states: _LayerStates = field(default_factory=dict)  # (batch, kv_heads, capacity, ...)
    length: int = 0
    # (batch, 1, 1, new_length, length + new_length); true where attention is not allowed
    attention_mask: Tensor = field(init=False)

    def predict_next_tokens(self, model: PreTrainedModel, ids: Tensor, positions: Tensor) -> Tensor:
        """Append `ids`, (batch, new_length), and return the most probable next ids, (batch,)."""
        key_indices = torch.arange(self.length + ids.shape[1], device=ids.device)
        query_indices = key_indices[self.length :, None]
        is_attendable = self.is_token[:, None, : len(key_indices)] | (key_indices == query_indices)
        self.attention_mask = ~((key_indices <= query_indices) & is_attendable)[:, None, None]
        logits = model(
            input_ids=ids, position_ids=positions, use_cache=False, logits_to_keep=1, kv_cache=self
        ).logits
        self.length = len(key_indices)
        return logits[:, -1].argmax(-1)

    def select_sequences(self, mask: Tensor) -> None:
        """Keep only the sequences at which `mask`, (batch,), is true."""
        self.is_token = self.is_token[mask]
        for layer, states in self.suffix_states.items():
            self.suffix_states[layer] = [tensor[mask] for tensor in states]


def _compute_attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    _attention_mask: object,
    *,
    kv_cache: _KVCache,
    scaling: float | None = None,
    **_options: object,
) -> tuple[Tensor, None]:
    """A transformers attention function. Returns (batch, new_length, heads, head_size)."""
    batch_size, head_count, new_length, head_size = query.shape
    layer: int = module.layer_idx  # type: ignore[assignment]
    kv_head_count = key.shape[1]
    end = kv_cache.length + new_length
    # On a CPU, 16-bit matrix kernels are recompiled for each length.
    dtype = query.dtype if query.is_cuda else torch.float32
    if layer not in kv_cache.suffix_states:
        shape = (batch_size, kv_head_count, kv_cache.is_token.shape[1], head_size)
        kv_cache.suffix_states[layer] = [query.new_empty(shape, dtype=dtype) for _ in range(2)]
    keys, values = (tensor[:, :, :end] for tensor in kv_cache.suffix_states[layer])
    keys[:, :, kv_cache.length :] = key
    values[:, :, kv_cache.length :] = value

    queries = query.to(dtype) * (scaling or head_size**-0.5)
    # (batch, kv_heads, group_size * new_length, head_size)
    queries = queries.reshape(batch_size, kv_head_count, -1, head_size)
    scores = queries @ keys.mT
    grouped_scores = scores.view(batch_size, kv_head_count, -1, new_length, end)
    grouped_scores.masked_fill_(kv_cache.attention_mask, -torch.inf)
    if kv_cache.prefix_states:
        prefix_keys, prefix_values = kv_cache.prefix_states[layer]
        prefix_scores = torch.einsum("bhqd,hpd->bhqp", queries, prefix_keys)
        weights = torch.cat([scores, prefix_scores], -1).softmax(-1)
        suffix_weights, prefix_weights = weights.tensor_split([end], -1)
        prefix_output = torch.einsum("bhqp,hpd->bhqd", prefix_weights, prefix_values)
        output = suffix_weights @ values + prefix_output
    else:
        output = scores.softmax(-1) @ values
    output = output.reshape(batch_size, head_count, new_length, head_size)
    return output.transpose(1, 2).to(query.dtype), None


AttentionInterface.register(_ATTENTION_NAME, _compute_attention)


@torch.inference_mode()
def decode_greedy(
    model: PreTrainedModel,
    prompts: Sequence[list[int]],
    max_lengths: Sequence[int],
    stop_ids: Sequence[int],
) -> list[list[int]]:
    """Return the new ids for each of `prompts`, through a stop id or up to its `max_lengths`."""
    if not prompts:
        return []
    prefix = find_common_prefix([ids[:-1] for ids in prompts])
    suffixes = [ids[len(prefix) :] for ids in prompts]
    pending = sorted(range(len(prompts)), key=lambda index: -len(suffixes[index]))
    outputs: dict[int, list[int]] = {}
    original_attention = model.config._attn_implementation
    model.set_attn_implementation(_ATTENTION_NAME)
    try:
        prefix_states = _prefill_prefix(model, prefix)
        while pending:
            batch_size = _get_batch_size(model, len(suffixes[pending[0]]) + max_lengths[pending[0]])
            indices = pending[:batch_size]
            del pending[:batch_size]
            batch_outputs = _decode_batch(
                model,
                prefix_states,
                len(prefix),
                [suffixes[index] for index in indices],
                [max_lengths[index] for index in indices],
                set(stop_ids),
            )
            outputs.update(zip(indices, batch_outputs, strict=True))
    finally:
        model.set_attn_implementation(original_attention)
    return [outputs[index] for index in range(len(prompts))]


def _get_batch_size(model: PreTrainedModel, sequence_length: int) -> int:
    """Return the number of sequences whose fp32 keys and values fit in the cache budget."""
    config = model.config
    kv_head_count = getattr(config, "num_key_value_heads", config.num_attention_heads)
    kv_size = config.hidden_size * kv_head_count / config.num_attention_heads
    sequence_bytes = 8 * config.num_hidden_layers * kv_size * sequence_length
    batch_size = int(_MAX_CACHE_BYTES[model.device.type] // sequence_bytes)
    return min(max(batch_size, 1), _MAX_BATCH_SIZE)


def _prefill_prefix(model: PreTrainedModel, prefix: list[int]) -> _LayerStates:
    if not prefix:
        return {}
    ids = torch.tensor([prefix], device=model.device)
    cache = _KVCache(torch.ones_like(ids, dtype=torch.bool), {})
    cache.predict_next_tokens(model, ids, torch.arange(len(prefix), device=ids.device)[None])
    return {
        layer: [tensor[0] for tensor in states] for layer, states in cache.suffix_states.items()
    }


def _decode_batch(
    model: PreTrainedModel,
    prefix_states: _LayerStates,
    prefix_length: int,
    suffixes: Sequence[list[int]],
    max_lengths: Sequence[int],
    stop_ids: set[int],
) -> list[list[int]]:
    ids = pad_sequence([torch.tensor(suffix) for suffix in suffixes], True, -1, "left")
    ids = ids.to(model.device)  # (batch, length)
    is_token = ids >= 0
    ids = ids.clamp(min=0)
    positions = prefix_length + (is_token.cumsum(1) - 1).clamp(min=0)
    output_mask = is_token.new_ones(len(suffixes), max(max_lengths))
    cache = _KVCache(torch.cat([is_token, output_mask], 1), prefix_states)
    outputs: list[list[int]] = [[] for _ in suffixes]
    cached_indices = list(range(len(suffixes)))
    unfinished = set(cached_indices)
    while unfinished:
        next_ids = cache.predict_next_tokens(model, ids, positions)
        for index, token_id in zip(cached_indices, next_ids.tolist(), strict=True):
            if index in unfinished:
                outputs[index].append(token_id)
                if token_id in stop_ids or len(outputs[index]) == max_lengths[index]:
                    unfinished.remove(index)
        is_active = torch.tensor([i in unfinished for i in cached_indices], device=ids.device)
        ids = next_ids[:, None]
        # A finished sequence keeps its position, which must stay within the context length.
        positions = torch.where(is_active[:, None], positions[:, -1:] + 1, positions[:, -1:])
        if len(unfinished) <= _COMPACTION_FRACTION * len(cached_indices):
            cache.select_sequences(is_active)
            ids = ids[is_active]
            positions = positions[is_active]
            cached_indices = [index for index in cached_indices if index in unfinished]
    return outputs
