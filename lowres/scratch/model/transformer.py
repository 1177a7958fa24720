"""The forward pass of fairseq's pre-norm Transformer, on packed batches.

It holds no parameters: it reads those of a stock fairseq model, by their fairseq names.
"""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from lowres.scratch.model.packing import PackedBatch
from lowres.scratch.model.weights import EMBEDDING, prepare_weights
from lowres.text.special_tokens import MAX_POSITIONS, PAD
from lowres.training.torch_utils import sample_dropout_mask


class EncoderOutput(NamedTuple):
    states: Tensor  # (source_rows, hidden)
    packing: PackedBatch
    mask: Tensor  # (sentences + 1, 1, 1, source_length), additive


@cache
def build_position_embeddings(hidden_size: int, device: torch.device) -> Tensor:
    """Return fairseq's sinusoids (MAX_POSITIONS, hidden_size), which start at position PAD + 1."""
    frequency_count = hidden_size // 2
    exponents = torch.arange(frequency_count) * (-math.log(10000) / (frequency_count - 1))
    angles = torch.arange(PAD + 1, PAD + 1 + MAX_POSITIONS)[:, None] * torch.exp(exponents)
    return torch.cat([angles.sin(), angles.cos()], dim=1).to(device)


def count_layers(weights: Mapping[str, Tensor], stack: str) -> int:
    """Return the number of layers in `weights` of the `stack` "encoder" or "decoder"."""
    return len([name for name in weights if name.startswith(stack) and name.endswith("fc1.weight")])


def _compute_attention_scores(query: Tensor, key: Tensor, mask: Tensor) -> Tensor:
    return torch.add(mask, query @ key.mT, alpha=query.shape[-1] ** -0.5)


def compute_fused_attention(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None
) -> Tensor:
    """Return torch's attention for (sentences, heads, length, head_size) inputs and `mask`."""
    # cuDNN's backend is excluded because it builds a plan for every new shape.
    with sdpa_kernel([SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]):
        return F.scaled_dot_product_attention(query, key, value, mask)


class FunctionalTransformer:
    """A forward pass in `dtype` over fp32 `weights`, which receive the gradients."""

    def __init__(
        self, weights: Mapping[str, Tensor], heads: int, dropout: float, dtype: torch.dtype
    ) -> None:
        self.weights = prepare_weights(weights, dtype)
        self.heads = heads
        self.dropout = dropout
        self.dtype = dtype
        self._cross_attention_inputs: list[tuple[Tensor, Tensor, Tensor]] = []

    def compute_decoder_states(
        self, source: Tensor | None, previous_tokens: Tensor, row_count: int | None = None
    ) -> Tensor:
        """Return the final state of each of `previous_tokens`, then filler: (row_count, hidden).

        Both inputs are right-padded ids. Without a `source`, this is a language model.
        The caller must give the filler rows no gradient.
        """
        self._cross_attention_inputs.clear()
        memory = None if source is None else self._encode(source, row_count)
        packing = PackedBatch(previous_tokens, self.heads, row_count)
        is_visible = previous_tokens.new_ones(packing.length, packing.length).tril().bool()
        causal_mask = self._build_additive_mask(is_visible)
        states = self._embed(packing.tokens, packing.positions)
        for index in range(count_layers(self.weights, "decoder")):
            layer = f"decoder.layers.{index}"
            states = self._apply_attention(f"{layer}.self_attn", states, packing, causal_mask)
            if memory:
                name = f"{layer}.encoder_attn"
                states = self._apply_attention(name, states, packing, memory.mask, memory)
            states = self._apply_feed_forward(layer, states)
        return self._apply_layer_norm("decoder.layer_norm", states)

    def compute_alignment_scores(self) -> list[Tensor]:
        """Return head 0's cross-attention scores in the last pass, before the softmax.

        There is one (sentences, target_length, source_length) tensor for each decoder layer.
        """
        return [
            _compute_attention_scores(query[:-1, 0], key[:-1, 0], mask[:-1, 0])
            for query, key, mask in self._cross_attention_inputs
        ]

    def _encode(self, source: Tensor, row_count: int | None = None) -> EncoderOutput:
        packing = PackedBatch(source, self.heads, row_count)
        mask = self._build_additive_mask(packing.is_token[:, None, None, :])
        mask[..., 0].zero_()  # An empty sentence with nothing to attend to would give NaNs.
        states = self._embed(packing.tokens, packing.positions)
        for index in range(count_layers(self.weights, "encoder")):
            layer = f"encoder.layers.{index}"
            states = self._apply_attention(f"{layer}.self_attn", states, packing, mask)
            states = self._apply_feed_forward(layer, states)
        return EncoderOutput(self._apply_layer_norm("encoder.layer_norm", states), packing, mask)

    def _embed(self, tokens: Tensor, positions: Tensor) -> Tensor:
        matrix = self.weights[EMBEDDING]
        hidden_size = matrix.shape[1]
        sinusoids = build_position_embeddings(hidden_size, matrix.device).index_select(0, positions)
        states = sinusoids.add(F.embedding(tokens, matrix), alpha=hidden_size**0.5).to(self.dtype)
        if states.is_cuda or not self.dropout:
            return F.dropout(states, self.dropout)
        return states * sample_dropout_mask(states, self.dropout)

    def _apply_attention(
        self,
        name: str,
        states: Tensor,
        packing: PackedBatch,
        mask: Tensor,
        memory: EncoderOutput | None = None,
    ) -> Tensor:
        normalized = self._apply_layer_norm(f"{name}_layer_norm", states)
        if memory:
            (query,) = packing.split_heads(self._apply_linear(f"{name}.q_proj", normalized))
            key, value = self._project_memory(name, memory)
            self._cross_attention_inputs.append((query, key, mask))
        else:
            projections = self._apply_linear(f"{name}.qkv_proj", normalized)
            query, key, value = packing.split_heads(projections, 3)
        if states.is_cuda:
            context = compute_fused_attention(query, key, value, mask)
        else:
            # At sentence lengths, the fused CPU kernel's bf16 backward pass is ten times slower.
            context = _compute_attention_scores(query, key, mask).softmax(-1) @ value
        branch = self._apply_linear(f"{name}.out_proj", packing.join_heads(context))
        return self._add_residual(states, branch)

    def _project_memory(self, name: str, memory: EncoderOutput) -> Sequence[Tensor]:
        """Return the keys and values of the cross-attention module `name`."""
        return memory.packing.split_heads(self._apply_linear(f"{name}.kv_proj", memory.states), 2)

    def _apply_feed_forward(self, layer: str, states: Tensor) -> Tensor:
        normalized = self._apply_layer_norm(f"{layer}.final_layer_norm", states)
        activations = self._apply_linear(f"{layer}.fc1", normalized).relu_()
        return self._add_residual(states, self._apply_linear(f"{layer}.fc2", activations))

    def _add_residual(self, states: Tensor, branch: Tensor) -> Tensor:
        if states.is_cuda or not self.dropout:
            return states + F.dropout(branch, self.dropout)
        return torch.addcmul(states, branch, sample_dropout_mask(states, self.dropout))

    def _apply_linear(self, name: str, states: Tensor) -> Tensor:
        return F.linear(states, *self._get_weight_and_bias(name))

    def _apply_layer_norm(self, name: str, states: Tensor) -> Tensor:
        return F.layer_norm(states, states.shape[-1:], *self._get_weight_and_bias(name))

    def _get_weight_and_bias(self, name: str) -> tuple[Tensor, Tensor]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

    def _build_additive_mask(self, is_visible: Tensor) -> Tensor:
        return is_visible.to(self.dtype).log()
