"""Adaptation methods: full fine-tuning, layer-selective training, LoRA and (IA)3."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import cast

import peft
import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from lowres.config.sections import LoraConfig, Weights
from lowres.pretrained.base_model import get_transformer_blocks
from lowres.pretrained.trainable_embeddings import build_trainable_rows
from lowres.utils.errors import LowresError

# peft has no default (IA)3 target modules for these model types.
_FAIRSEQ_STYLE_MODEL_TYPES = ("m2m_100", "mbart", "marian", "bart")


class TrainableModel(nn.Module):
    """A model in which only the parameters that `method` selects require gradients.

    The embedding rows of `trained_token_ids` (one list for each side) are trained under every
    method. `interface_blocks` are the block indices for the `interface` and `reasoning` methods.
    The attribute names `network` and `rows` are prefixes of stored state-dict keys.
    """

    def __init__(
        self,
        model: PreTrainedModel,
        method: Weights,
        lora: LoraConfig,
        trained_token_ids: Sequence[Sequence[int]],
        interface_blocks: Sequence[int] = (),
    ) -> None:
        super().__init__()
        self.network = model
        # A list, so that nn.Module does not register the wrapped parameters a second time.
        self._peft_models: list[peft.PeftModel] = []
        if method in ("lora", "ia3"):
            self._peft_models.append(_inject_adapters(model, method, lora))
        elif method != "all":
            _freeze_blocks(model, interface_blocks, trains_interface=method == "interface")
        self.rows = build_trainable_rows(model, trained_token_ids)

    def forward(self, **inputs: Tensor) -> Tensor:
        """Return the logits for `inputs`, the keyword arguments of the wrapped model."""
        return self.network(**inputs, use_cache=False).logits

    def get_trainable_parameters(self) -> dict[str, nn.Parameter]:
        """Return the parameters that require gradients, by state-dict key."""
        return {name: weight for name, weight in self.named_parameters() if weight.requires_grad}

    @torch.no_grad()
    def load_trained_weights(self, weights: Mapping[str, Tensor]) -> None:
        """Copy `weights` into the trainable parameters, whose keys and shapes they must match."""
        parameters = self.get_trainable_parameters()
        expected_shapes = {name: parameter.shape for name, parameter in parameters.items()}
        if expected_shapes != {name: weight.shape for name, weight in weights.items()}:
            raise LowresError("The run's checkpoint does not fit its pretrained model.")
        for name, parameter in parameters.items():
            parameter.data = weights[name].to(parameter.dtype, copy=True)

    def set_base_reference(self, name: str, revision: str | None) -> None:
        """Make a saved adapter refer to its base model by `name` and `revision`, not by a path."""
        for peft_model in self._peft_models:
            peft_model.active_peft_config.base_model_name_or_path = name
            peft_model.active_peft_config.revision = revision

    def merge_weights(self, adapter_directory: Path | None = None) -> PreTrainedModel:
        """Return the plain model, with the adapters and the embedding deltas merged in.

        An adapter is first saved to `adapter_directory` in peft's format, if that is set.
        """
        for rows in self.rows.children():
            rows.merge_delta()  # type: ignore[operator]
        for peft_model in self._peft_models:
            if adapter_directory:
                peft_model.save_pretrained(
                    str(adapter_directory), save_embedding_layers=bool(self.rows)
                )
            # peft warns that Flan-T5's output layer is untied.
            with warnings.catch_warnings(action="ignore"):
                self.network = peft_model.merge_and_unload()
        return self.network.requires_grad_(False).eval()


def _inject_adapters(model: PreTrainedModel, method: Weights, lora: LoraConfig) -> peft.PeftModel:
    config = _build_peft_config(model, method, lora)
    try:
        return cast(peft.PeftModel, peft.get_peft_model(model, config))
    except ValueError as error:
        raise LowresError(f"Cannot apply {method} to this model: {error}") from None


def _build_peft_config(
    model: PreTrainedModel, method: Weights, lora: LoraConfig
) -> peft.PeftConfig:
    task_type = "SEQ_2_SEQ_LM" if model.config.is_encoder_decoder else "CAUSAL_LM"
    if method == "lora":
        return peft.LoraConfig(
            task_type=task_type,
            r=lora.rank,
            lora_alpha=lora.alpha,
            lora_dropout=lora.dropout,
            target_modules=lora.modules or "all-linear",
        )
    if model.config.model_type in _FAIRSEQ_STYLE_MODEL_TYPES:
        return peft.IA3Config(
            task_type=task_type,
            target_modules=["k_proj", "v_proj", "fc2"],
            feedforward_modules=["fc2"],
        )
    return peft.IA3Config(task_type=task_type)


def _freeze_blocks(
    model: PreTrainedModel, interface_blocks: Sequence[int], trains_interface: bool
) -> None:
    """Parameters outside the blocks, such as the embeddings, belong to the interface."""
    model.requires_grad_(trains_interface)
    for index, block in enumerate(get_transformer_blocks(model)):
        is_interface_block = index in interface_blocks
        block.requires_grad_(is_interface_block == trains_interface)
