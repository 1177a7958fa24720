"""The decoder with a key-value cache, for several hypotheses of each source."""

from collections.abc import Mapping

import torch
from torch import Tensor

from lowres.scratch.model.transformer import (
    FunctionalTransformer,
    compute_fused_attention,
    count_layers,
)
from lowres.scratch.model.weights import EMBEDDING


class IncrementalDecoder(FunctionalTransformer):
    """Decodes `source` (sentences, length) one token at a time.

    The hypotheses of a sentence are adjacent, and share one copy of its cross-attention cache.
    """

    def __init__(self, weights: Mapping[str, Tensor], heads: int, source: Tensor) -> None:
        super().__init__(weights, heads, 0, weights[EMBEDDING].dtype)
        memory = self._encode(source)
        self._source_mask = memory.mask[:-1]
        self._position = 0
        self._layers = [f"decoder.layers.{n}" for n in range(count_layers(weights, "decoder"))]
        # Keys and values: (2, sentences, heads, source_length, head_size)
        self._cross_attention_cache = {
            name: torch.stack(list(self._project_memory(name, memory)))[:, :-1]
            for name in (f"{layer}.encoder_attn" for layer in self._layers)
        }
        # (2, hypotheses, heads, position, head_size)
        self._self_attention_cache: dict[str, Tensor] = {}

    def compute_logits(self, last_tokens: Tensor) -> Tensor:
        """Return the logits (hypotheses, vocabulary) that follow each hypothesis's last token."""
        states = self._embed(last_tokens, last_tokens.new_full((1,), self._position))
        self._position += 1
        for layer in self._layers:
            states = self._apply_cached_attention(f"{layer}.self_attn", states)
            states = self._apply_cached_attention(f"{layer}.encoder_attn", states)
            states = self._apply_feed_forward(layer, states)
        return self._apply_layer_norm("decoder.layer_norm", states) @ self.weights[EMBEDDING].T

    def reorder_cache(self, sentence_indices: Tensor, hypothesis_indices: Tensor) -> None:
        """Continue with only `sentence_indices`, from the parents at `hypothesis_indices`."""
        for name, cache in self._self_attention_cache.items():
            self._self_attention_cache[name] = cache[:, hypothesis_indices]
        if len(sentence_indices) < len(self._source_mask):
            for name, cache in self._cross_attention_cache.items():
                self._cross_attention_cache[name] = cache[:, sentence_indices]
            self._source_mask = self._source_mask[sentence_indices]

    def _apply_cached_attention(self, name: str, states: Tensor) -> Tensor:
        normalized = self._apply_layer_norm(f"{name}_layer_norm", states)
        if name in self._cross_attention_cache:
            query = self._apply_linear(f"{name}.q_proj", normalized)
            key, value = self._cross_attention_cache[name]
            mask = self._source_mask
        else:
            projections = self._apply_linear(f"{name}.qkv_proj", normalized)
            projections = projections.view(len(states), 3, self.heads, 1, -1).transpose(0, 1)
            query = projections[0]
            key, value = self._extend_cache(name, projections[1:])
            mask = None
        query = query.reshape(len(key), -1, self.heads, key.shape[-1]).transpose(1, 2)
        context = compute_fused_attention(query, key, value, mask).transpose(1, 2)
        return states + self._apply_linear(f"{name}.out_proj", context.reshape_as(states))

    def _extend_cache(self, name: str, key_and_value: Tensor) -> Tensor:
        cache = self._self_attention_cache.get(name, key_and_value[..., :0, :])
        self._self_attention_cache[name] = torch.cat([cache, key_and_value], dim=-2)
        return self._self_attention_cache[name]
