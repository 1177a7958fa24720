"""Loading a pretrained model as released, and extending its embedding matrices."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import cast

import torch
import transformers
from safetensors import SafetensorError
from torch import Tensor, nn
from transformers import PreTrainedModel

from lowres.pretrained.hub import INDICTRANS, read_config, summarize_error
from lowres.pretrained.indictrans_network import load_network
from lowres.pretrained.sides import SOURCE, TARGET
from lowres.utils.errors import LowresError

# Each new token id, and the existing ids whose mean embedding initializes it.
RowInitializers = Mapping[int, Sequence[int]]


def load_released_model(directory: Path, is_language_model: bool) -> PreTrainedModel:
    """Load the model in `directory`: a translator in fp32, a language model in its stored dtype."""
    try:
        if read_config(directory).get("model_type") == INDICTRANS:
            return load_network(directory)
        auto_class = (
            transformers.AutoModelForCausalLM
            if is_language_model
            else transformers.AutoModelForSeq2SeqLM
        )
        model, loading_info = auto_class.from_pretrained(  # type: ignore[misc]
            directory,
            dtype="auto" if is_language_model else torch.float32,
            trust_remote_code=False,
            output_loading_info=True,
            ignore_mismatched_sizes=True,  # They are reported below, by name.
        )
    except LowresError:
        raise
    except (ValueError, OSError, RuntimeError, SafetensorError) as error:
        raise LowresError(f"Cannot load {directory}: {summarize_error(error)}") from None
    # transformers initializes these at random, and says so only in its log.
    mismatched_keys = [key for key, *_ in loading_info["mismatched_keys"]]
    if keys := sorted({*loading_info["missing_keys"], *mismatched_keys}):
        raise LowresError(
            f"{directory}: {len(keys)} weight(s) that config.json requires are missing or have "
            f"another shape, such as {keys[0]}. Download the model again."
        )
    return model


def list_embedding_modules(model: PreTrainedModel) -> list[tuple[nn.Embedding | nn.Linear, int]]:
    """Return each module of `model` that has one row per token, with its side."""
    output_layer = (model.get_output_embeddings(), TARGET)
    if model.config.is_encoder_decoder:
        return [
            (model.get_encoder().embed_tokens, SOURCE),
            (model.get_decoder().embed_tokens, TARGET),
            output_layer,
        ]
    modules = [(_get_input_embeddings(model), TARGET), output_layer]
    if per_layer_embeddings := _get_per_layer_embeddings(model):
        modules.append((per_layer_embeddings, TARGET))
    return modules


def _get_input_embeddings(model: PreTrainedModel) -> nn.Embedding:
    return cast(nn.Embedding, model.get_input_embeddings())


def _get_per_layer_embeddings(model: PreTrainedModel) -> nn.Embedding | None:
    """Return Gemma 4's second input embedding, which every token id indexes.

    Gemma 3n's covers only part of the vocabulary, and the model masks the remaining ids.
    """
    embeddings = getattr(model.get_decoder(), "embed_tokens_per_layer", None)
    if embeddings and len(embeddings.weight) == len(_get_input_embeddings(model).weight):
        return embeddings
    return None


@torch.no_grad()
def add_embedding_rows(model: PreTrainedModel, initializers: Sequence[RowInitializers]) -> None:
    """Grow the embedding matrices of `model` in place. `initializers` has an entry for each side.

    transformers' `resize_token_embeddings` is not used, because it ties untied matrices.
    """
    extended_parameters: set[Tensor] = set()
    for module, side in list_embedding_modules(model):
        if not initializers[side]:
            continue
        for parameter in module.parameters(recurse=False):
            if parameter not in extended_parameters:
                parameter.data = _extend_matrix(parameter.data, initializers[side])
                extended_parameters.add(parameter)
        size_attribute = "out_features" if isinstance(module, nn.Linear) else "num_embeddings"
        setattr(module, size_attribute, len(module.weight))
    vocabulary_size = len(model.get_output_embeddings().weight)
    text_config = model.config.get_text_config()
    text_config.vocab_size = vocabulary_size
    if per_layer_embeddings := _get_per_layer_embeddings(model):
        text_config.vocab_size_per_layer_input = len(per_layer_embeddings.weight)
    if hasattr(model, "final_logits_bias") and initializers[TARGET]:
        bias = _extend_matrix(model.get_buffer("final_logits_bias")[0], initializers[TARGET])
        model.final_logits_bias = bias[None]  # (1, vocabulary)
    if getattr(model.config, "decoder_vocab_size", None):
        model.config.decoder_vocab_size = vocabulary_size


def _extend_matrix(matrix: Tensor, initializers: RowInitializers) -> Tensor:
    """A row with no initializer ids gets the mean of the existing rows."""
    mean_row = matrix[: min(initializers)].mean(0)
    added_count = max(max(initializers) + 1 - len(matrix), 0)
    extended = torch.cat([matrix, mean_row.expand(added_count, *mean_row.shape)])
    for token_id, existing_ids in initializers.items():
        extended[token_id] = matrix[list(existing_ids)].mean(0) if existing_ids else mean_row
    return extended


def get_transformer_blocks(model: PreTrainedModel) -> nn.ModuleList:
    """Return the Transformer blocks of the language model `model`."""
    block_count = model.config.get_text_config().num_hidden_layers
    # A multimodal model's vision or audio tower may have as many blocks as its decoder.
    return next(
        module
        for module in model.get_decoder().modules()
        if isinstance(module, nn.ModuleList) and len(module) == block_count
    )
