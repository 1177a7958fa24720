"""Converting a pretrained translator in memory to a CTranslate2 model."""

import copy
from pathlib import Path
from typing import NamedTuple

import torch
from ctranslate2.converters import transformers as loaders
from transformers import PreTrainedModel

from lowres.decoding.quantization import save_model
from lowres.pretrained.hub import INDICTRANS
from lowres.pretrained.seq2seq.tokenizer import Seq2SeqTokenizer
from lowres.pretrained.sides import SOURCE, TARGET


class _Architecture(NamedTuple):
    loader_class: type[loaders.ModelLoader]
    is_pre_norm: bool
    has_embedding_norm: bool


_ARCHITECTURES = {
    "marian": _Architecture(loaders.BartLoader, False, False),
    "bart": _Architecture(loaders.BartLoader, False, True),
    "mbart": _Architecture(loaders.BartLoader, True, True),
    "m2m_100": _Architecture(loaders.M2M100Loader, True, False),
    "t5": _Architecture(loaders.T5Loader, True, False),
    "mt5": _Architecture(loaders.MT5Loader, True, False),
    "umt5": _Architecture(loaders.UMT5Loader, True, False),
}


def can_convert(model_type: str) -> bool:
    """Return whether CTranslate2 supports a released model of `model_type`."""
    return model_type in (*_ARCHITECTURES, INDICTRANS)


@torch.no_grad()
def write_ctranslate2(
    model: PreTrainedModel, tokenizer: Seq2SeqTokenizer, directory: Path, *, quantize: bool
) -> None:
    """Write `model` and the vocabularies of `tokenizer` to `directory`; in int8 if `quantize`."""
    model = copy.deepcopy(model)  # The loaders need additional config attributes.
    architecture = _ARCHITECTURES[model.config.model_type]
    model.config.normalize_before = architecture.is_pre_norm
    model.config.normalize_embedding = architecture.has_embedding_norm
    spec = architecture.loader_class().get_model_spec(model)
    source_size = len(spec.encoder.embeddings[0].weight)
    target_size = len(spec.decoder.embeddings.weight)
    spec.register_source_vocabulary(tokenizer.list_tokens(SOURCE, source_size))
    spec.register_target_vocabulary(tokenizer.list_tokens(TARGET, target_size))
    template = tokenizer.template
    spec.config.bos_token = template.pad_token
    spec.config.eos_token = template.eos_token
    spec.config.unk_token = template.unk_token
    spec.config.decoder_start_token = template.target_prefix[0]
    save_model(spec, directory, quantize)
