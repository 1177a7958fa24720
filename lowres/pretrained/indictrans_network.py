"""IndicTrans2's weights in transformers' classes: M2M100, or mBART for the distilled models."""

from pathlib import Path

import safetensors.torch
import torch
import transformers
from torch import Tensor
from transformers import PreTrainedModel
from transformers.models.m2m_100.modeling_m2m_100 import M2M100SinusoidalPositionalEmbedding

from lowres.pretrained.hub import CONFIG_FILE, list_weight_files, read_config
from lowres.training.checkpoints import load_checkpoint
from lowres.utils.errors import LowresError
from lowres.utils.files import write_json

# The config keys that have the same name in IndicTrans2 and in transformers.
_SHARED_CONFIG_KEYS = (
    "encoder_layers decoder_layers encoder_ffn_dim decoder_ffn_dim encoder_attention_heads "
    "decoder_attention_heads dropout attention_dropout activation_dropout activation_function "
    "scale_embedding bos_token_id pad_token_id eos_token_id decoder_start_token_id"
).split()
# Substrings of the state-dict keys that only the transformers classes have.
_TRANSFORMERS_ONLY_KEYS = ("embed_positions", "model.shared", "final_logits_bias")
_STACK_NAMES = ("encoder", "decoder")


def load_network(directory: str | Path) -> PreTrainedModel:
    """Load the IndicTrans2 model in `directory`, in fp32. Its input must be padded on the right.

    Exported model cards document this function's import path.
    """
    directory = Path(directory)
    released_config = read_config(directory)
    hidden_size = released_config["encoder_embed_dim"]
    max_positions = released_config["max_source_positions"]
    is_pre_norm = all(released_config[f"{name}_normalize_before"] for name in _STACK_NAMES)
    if not is_pre_norm or released_config["decoder_embed_dim"] != hidden_size:
        raise LowresError(f"{directory} is not one of the released IndicTrans2 architectures.")
    config = transformers.AutoConfig.for_model(
        "mbart" if released_config["layernorm_embedding"] else "m2m_100",
        **{key: released_config[key] for key in _SHARED_CONFIG_KEYS},
        d_model=hidden_size,
        max_position_embeddings=max_positions,
        # The output layer has exactly the target vocabulary, so the softmax has no padding rows.
        vocab_size=released_config["decoder_vocab_size"],
        tie_word_embeddings=False,
        encoder_layerdrop=0,
        decoder_layerdrop=0,
        forced_eos_token_id=None,
    )
    with torch.device("meta"):
        model = transformers.AutoModelForSeq2SeqLM.from_config(config)
        target_embeddings = model.model.decoder.embed_tokens
        model.model.shared = type(target_embeddings)(
            released_config["encoder_vocab_size"],
            hidden_size,
            target_embeddings.padding_idx,
            target_embeddings.embed_scale,
        )
        model.model.encoder.embed_tokens = model.model.shared

    is_tied = released_config["share_decoder_input_output_embed"]
    weights = _read_weights(directory, is_tied)
    for name in _STACK_NAMES:
        sinusoids = M2M100SinusoidalPositionalEmbedding(
            max_positions, hidden_size, config.pad_token_id
        )
        if config.model_type == "mbart":
            weights[f"model.{name}.embed_positions.weight"] = sinusoids.weights
            weights["final_logits_bias"] = torch.zeros(1, config.vocab_size)
        else:
            getattr(model.model, name).embed_positions = sinusoids
    try:
        model.load_state_dict(weights, assign=True)
    except RuntimeError as error:
        raise LowresError(f"{directory}: the weights do not fit config.json. {error}") from None
    if is_tied:
        model.lm_head.weight = target_embeddings.weight
    for name in _STACK_NAMES:
        getattr(model.model, name).embed_positions.requires_grad_(False)
    return model.eval()


def _read_weights(directory: Path, is_tied: bool) -> dict[str, Tensor]:
    """Return the stored weights in fp32, with each shared matrix under all of its keys."""
    weights = {}
    for path in list_weight_files(directory):
        load_file = (
            safetensors.torch.load_file if path.suffix == ".safetensors" else load_checkpoint
        )
        for key, weight in load_file(path).items():
            if "embed_positions" not in key:
                weights[key] = weight.float()
    shared_key_groups = [("model.encoder.embed_tokens.weight", "model.shared.weight")]
    if is_tied:
        shared_key_groups.append(("model.decoder.embed_tokens.weight", "lm_head.weight"))
    for keys in shared_key_groups:
        if stored_keys := [key for key in keys if key in weights]:
            weights |= dict.fromkeys(keys, weights[stored_keys[0]])
    return weights


def save_network(model: PreTrainedModel, base_directory: Path, directory: Path) -> None:
    """Write `model` to `directory`, in the layout of the released model in `base_directory`."""
    weights = {
        key: weight.clone()
        for key, weight in model.state_dict().items()
        if not any(substring in key for substring in _TRANSFORMERS_ONLY_KEYS)
    }
    sizes = {
        f"{name}_vocab_size": len(weights[f"model.{name}.embed_tokens.weight"])
        for name in _STACK_NAMES
    }
    sizes["vocab_size"] = sizes["decoder_vocab_size"]
    write_json(directory / CONFIG_FILE, read_config(base_directory) | sizes)
    safetensors.torch.save_file(weights, directory / "model.safetensors", {"format": "pt"})
