"""Stock fairseq models with a short list of options. The criterion runs their training pass."""

from argparse import ArgumentParser
from dataclasses import dataclass, field
from typing import Self

from fairseq.dataclass import FairseqDataclass
from fairseq.models import BaseFairseqModel, FairseqLanguageModel, register_model
from fairseq.models.transformer import TransformerConfig, TransformerModelBase
from fairseq.tasks import FairseqTask

from lowres.scratch.fairseq_config import build_fairseq_model_args


@dataclass
class ModelConfig(FairseqDataclass):
    layers: int = field(default=4, metadata={"help": "layers in the encoder and in the decoder"})
    width: int = field(default=256, metadata={"help": "hidden size"})
    ffn: int = field(default=1024, metadata={"help": "feed-forward size"})
    heads: int = field(default=4, metadata={"help": "attention heads"})
    dropout: float = field(default=0.1, metadata={"help": "embedding and residual dropout"})


def _build_transformer_config(cfg: ModelConfig) -> TransformerConfig:
    return TransformerConfig.from_namespace(
        build_fairseq_model_args(cfg.layers, cfg.width, cfg.ffn, cfg.heads, cfg.dropout)
    )


def _mark_embedding[Model: BaseFairseqModel](model: Model) -> Model:
    # fairseq passes parameters to an optimizer without their names.
    model.decoder.embed_tokens.weight.is_embedding = True
    return model


@register_model("lowres_transformer", dataclass=ModelConfig)
class LowresTransformerModel(TransformerModelBase):
    """A pre-norm encoder-decoder Transformer with one tied embedding matrix."""

    @classmethod
    def add_args(cls, parser: ArgumentParser) -> None:
        super(TransformerModelBase, cls).add_args(parser)

    @classmethod
    def build_model(cls, cfg: ModelConfig, task: FairseqTask) -> Self:
        return _mark_embedding(super().build_model(_build_transformer_config(cfg), task))


@register_model("lowres_lm", dataclass=ModelConfig)
class LowresLanguageModel(FairseqLanguageModel):
    """The decoder of `LowresTransformerModel`, without cross-attention."""

    @classmethod
    def build_model(cls, cfg: ModelConfig, task: FairseqTask) -> Self:
        config = _build_transformer_config(cfg)
        config.no_cross_attention = True
        dictionary = task.target_dictionary
        embedding = TransformerModelBase.build_embedding(config, dictionary, cfg.width)
        decoder = TransformerModelBase.build_decoder(config, dictionary, embedding)
        return _mark_embedding(cls(decoder))
