"""Trained weights as a CTranslate2 model. CTranslate2's fairseq converter unpickles unsafely."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from ctranslate2.specs import TransformerSpec
from ctranslate2.specs.attention_spec import MultiHeadAttentionSpec
from ctranslate2.specs.common_spec import LayerNormSpec, LinearSpec
from torch import Tensor

from lowres.decoding.quantization import save_model
from lowres.run.run import Run
from lowres.scratch.model.transformer import build_position_embeddings, count_layers
from lowres.scratch.model.weights import EMBEDDING
from lowres.text.special_tokens import EOS
from lowres.text.vocabulary import Vocabulary


def write_ctranslate2(
    weights: Mapping[str, Tensor],
    heads: int,
    pieces: Sequence[str],
    directory: Path,
    *,
    quantize: bool,
) -> None:
    """Write fairseq `weights` and their vocabulary `pieces` to `directory`, in int8 or fp32."""

    def concatenate_parameters(modules: Sequence[str], suffix: str) -> np.ndarray:
        return torch.cat([weights[f"{name}.{suffix}"].detach().cpu() for name in modules]).numpy()

    def set_linear(spec: LinearSpec, *modules: str) -> None:
        spec.weight = concatenate_parameters(modules, "weight")
        spec.bias = concatenate_parameters(modules, "bias")

    def set_layer_norm(spec: LayerNormSpec, module: str) -> None:
        spec.gamma = concatenate_parameters([module], "weight")
        spec.beta = concatenate_parameters([module], "bias")

    def set_attention(spec: MultiHeadAttentionSpec, module: str, groups: Sequence[str]) -> None:
        set_layer_norm(spec.layer_norm, f"{module}_layer_norm")
        for linear, group in zip(spec.linear, [*groups, "out"], strict=True):
            set_linear(linear, *(f"{module}.{kind}_proj" for kind in group.split()))

    layer_counts = (count_layers(weights, "encoder"), count_layers(weights, "decoder"))
    model = TransformerSpec.from_config(layer_counts, heads, pre_norm=True)
    embedding_matrix = weights[EMBEDDING].detach().cpu().numpy()
    for spec in (model.encoder.embeddings[0], model.decoder.embeddings, model.decoder.projection):
        spec.weight = embedding_matrix
    sinusoids = build_position_embeddings(embedding_matrix.shape[1], torch.device("cpu"))
    for name, stack in (("encoder", model.encoder), ("decoder", model.decoder)):
        stack.position_encodings.encodings = sinusoids.numpy()
        set_layer_norm(stack.layer_norm, f"{name}.layer_norm")
        for index, layer in enumerate(stack.layer):
            prefix = f"{name}.layers.{index}"
            set_attention(layer.self_attention, f"{prefix}.self_attn", ["q k v"])
            if name == "decoder":
                set_attention(layer.attention, f"{prefix}.encoder_attn", ["q", "k v"])
            set_layer_norm(layer.ffn.layer_norm, f"{prefix}.final_layer_norm")
            set_linear(layer.ffn.linear_0, f"{prefix}.fc1")
            set_linear(layer.ffn.linear_1, f"{prefix}.fc2")
    model.register_source_vocabulary(list(pieces))
    model.register_target_vocabulary(list(pieces))
    model.config.decoder_start_token = pieces[EOS]
    model.config.add_source_eos = True
    save_model(model, directory, quantize)


def write_quantized_model(run: Run, weights: Mapping[str, Tensor], directory: Path) -> None:
    """Write `weights`, a model of `run`, to `directory` as translation loads it."""
    pieces = Vocabulary(run.layout.data.directory).pieces
    write_ctranslate2(weights, run.recipe.network.heads, pieces, directory, quantize=True)
