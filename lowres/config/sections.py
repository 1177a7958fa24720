"""The sections of a recipe. Field names are recipe keys, and so part of the stored run format."""

from typing import Annotated, Literal, Self

import regex
from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from lowres.config.fields import (
    LANGUAGE_MODEL,
    PRETRAINED,
    SCRATCH,
    TRANSLATOR,
    BaseConfig,
    define_setting,
)
from lowres.languages import get_script_pattern

Rerank = Literal["none", "reverse", "mbr"]
Weights = Literal["all", "lora", "ia3", "interface", "reasoning"]
Probe = Literal["centred", "paper"]
Fraction = Annotated[float, Field(ge=0, lt=1)]
AUGMENTATION_KINDS = ("carry", "short", "loans", "gloss")


class LanguageConfig(BaseConfig):
    """A language that is not built in."""

    script: str = define_setting(
        ..., "Unicode script of a language that is not built in.", pattern=r"^[A-Za-z_ ]+$"
    )
    code: str | None = define_setting(
        None, "Its code. Defaults to the value of --lang.", pattern=r"^[A-Za-z]+([-_][A-Za-z]+)?$"
    )
    name: str | None = define_setting(None, "Its name, in reports and prompts.")

    @model_validator(mode="after")
    def _validate_script(self) -> Self:
        try:
            get_script_pattern(self.script)
        except regex.error:
            raise ValueError(f"{self.script!r} is not a Unicode script") from None
        return self


class DataConfig(BaseConfig):
    """Reading and cleaning the corpus."""

    columns: tuple[PositiveInt, PositiveInt] | None = define_setting(
        None, "A table's English column and other column, counted from 1. Detected if null."
    )
    header_rows: NonNegativeInt | None = define_setting(
        None, "Rows above the first pair in each table (titles, header, blanks). Detected if null."
    )
    valid_pairs: PositiveInt = define_setting(
        1000, "Maximum number of pairs to hold out when the data has no validation set."
    )
    max_words: PositiveInt = define_setting(200, "Pairs with a longer side are dropped.")
    max_length_ratio: float = define_setting(
        3.0, "Pairs whose sides differ in length by a larger factor are dropped.", gt=1
    )
    drop_misaligned: bool = define_setting(
        True, "Drop pairs that IBM Model 1 scores as misaligned."
    )


class TransformerConfig(BaseConfig):
    """The size of a model that is trained from scratch."""

    pieces: int = define_setting(
        4000, "SentencePiece vocabulary size, or `auto`. Small corpora get fewer.", ge=400, le=65535
    )
    layers: PositiveInt = define_setting(4, "Number of encoder layers, and of decoder layers.")
    width: PositiveInt = define_setting(256, "Hidden size, or `auto`.")
    ffn: PositiveInt = define_setting(1024, "Inner size of the feed-forward layers, or `auto`.")
    heads: PositiveInt = define_setting(4, "Number of attention heads.")

    @model_validator(mode="after")
    def _validate_head_size(self) -> Self:
        if self.width % (2 * self.heads):
            raise ValueError("width must be a multiple of twice the number of heads")
        return self


class TrainingConfig(BaseConfig):
    """What all phases of training share."""

    batch_tokens: int = define_setting(
        2048,
        "Tokens per batch without padding, counting each pair's longer side; or `auto`.",
        SCRATCH,
        ge=64,
    )
    workers: PositiveInt = define_setting(
        1, "Batches per update: one per GPU, or else by gradient accumulation. Set by --gpus."
    )
    weight_decay: Fraction = define_setting(0.1, "Decoupled weight decay.")
    label_smoothing: Fraction = define_setting(0.1, "Label smoothing of the cross-entropy loss.")
    precision: Literal["auto", "bf16", "fp16", "fp32"] = define_setting(
        "auto", "`bf16`, `fp16`, `fp32`, or `auto` for the fastest that the hardware has natively."
    )
    patience: PositiveInt = define_setting(
        5, "Validations without improvement before early stopping."
    )
    valid_pairs: PositiveInt | None = define_setting(
        None,
        "Size of the validation sample in training and tuning; `evaluate` uses all pairs. If null, "
        "all pairs, or at least 100 if all would take over a third of the minutes.",
        SCRATCH,
    )
    max_epochs: PositiveFloat = define_setting(
        60, "Limit on the planned updates, so that a small corpus finishes early.", SCRATCH
    )
    checkpoint_seconds: PositiveFloat = define_setting(
        60, "Interval between the checkpoints that an interrupted run resumes from."
    )

    @property
    def update_tokens(self) -> int:
        return self.batch_tokens * self.workers


class PhaseConfig(BaseConfig):
    """The training of one model."""

    share: NonNegativeFloat = define_setting(0, "The phase's weight in the division of the budget.")
    updates: NonNegativeInt | None = define_setting(
        None, "Updates per model, round or direction; 0 skips the phase. From `share` if null."
    )
    learning_rate: PositiveFloat = define_setting(3e-3, "Peak learning rate.")
    dropout: Fraction = define_setting(
        0.1, "Dropout rate. In `joint` and `finetune`, it may be `auto`.", SCRATCH
    )
    subword_dropout: Fraction = define_setting(0, "BPE-dropout rate.", SCRATCH)
    token_dropout: Fraction = define_setting(
        0, "Fraction of the encoder's and the decoder's input tokens that are masked.", SCRATCH
    )
    r_drop: NonNegativeFloat = define_setting(0, "Weight of R-Drop's symmetric KL loss.", SCRATCH)
    average: float = define_setting(
        0, "Final fraction of the updates, over which weights are averaged.", SCRATCH, ge=0, le=1
    )
    validations: PositiveInt = define_setting(
        5, "Number of evenly spaced validations; fewer if they would take over 8% of the phase."
    )
    weights: Weights = define_setting(
        "all",
        "The trainable weights: `all`, `lora` or `ia3`; for a language model also the `interface` "
        "or `reasoning` layers.",
        PRETRAINED,
    )
    max_updates: PositiveInt | None = define_setting(None, "Limit on the updates.", PRETRAINED)
    epochs: PositiveFloat | None = define_setting(None, "Limit on the epochs.", PRETRAINED)

    @property
    def is_enabled(self) -> bool:
        return bool(self.share if self.updates is None else self.updates)


class MultitaskPhaseConfig(PhaseConfig):
    """A phase that trains both directions in one model."""

    denoising: NonNegativeFloat = define_setting(
        0, "Denoising examples in each language, per real pair."
    )
    guidance: NonNegativeFloat = define_setting(0, "Weight of the guided alignment loss.")


class JointConfig(MultitaskPhaseConfig):
    """The first translation phase, which a multilingual run shares among its languages."""

    temperature: float = define_setting(
        5, "Sampling temperature over the languages of a multilingual run; 1 is proportional.", ge=1
    )


class BacktranslationConfig(MultitaskPhaseConfig):
    """Rounds of generating synthetic pairs and training on them."""

    rounds: PositiveInt = define_setting(1, "Number of rounds of iterative back-translation.")
    sentences: PositiveInt = define_setting(
        100_000, "Maximum number of sentences to translate per language and round."
    )
    methods: list[Literal["back", "forward", "diversify"]] = define_setting(
        ["back"],
        "Any of `back` (back-translation), `forward` (self-training) and `diversify` (data "
        "diversification).",
        min_length=1,
    )
    synthetic: PositiveFloat = define_setting(1, "Synthetic pairs per real pair in an epoch.")
    min_coverage: Fraction = define_setting(
        0, "Synthetic pairs that translate a smaller fraction of the content words are dropped."
    )
    teacher: str | None = define_setting(
        None, "A finished run that generates the first round's pairs."
    )


class AugmentationConfig(BaseConfig):
    """Pairs that are derived from the training pairs or from monolingual text."""

    carry: NonNegativeFloat = define_setting(
        0, "Placeholder augmentation: pairs with masked numbers and rare words, per real pair."
    )
    short: NonNegativeFloat = define_setting(
        0, "Clause augmentation: aligned clauses, per real pair."
    )
    loans: NonNegativeFloat = define_setting(
        0, "Loanword augmentation: pairs with the same rare word on both sides, per real pair."
    )
    gloss: NonNegativeFloat = define_setting(
        0, "Lexical back-translation: glossed monolingual sentences, per real pair."
    )
    gloss_sentences: PositiveInt = define_setting(
        60_000, "Maximum number of monolingual sentences to gloss, per language."
    )

    @property
    def ratios(self) -> dict[str, float]:
        """The pairs per real pair, for each enabled kind of augmentation."""
        return {kind: ratio for kind in AUGMENTATION_KINDS if (ratio := getattr(self, kind))}

    @property
    def needs_lexicon(self) -> bool:
        """Whether `prepare` learns the bilingual lexicon."""
        return bool(self.carry or self.loans or self.gloss)


class NoiseConfig(BaseConfig):
    """The noise of the denoising objective."""

    mask: Fraction = define_setting(0.3, "Fraction of the words that are masked.")
    mean_span: float = define_setting(2.5, "Mean length of a masked span, in words.", ge=1)
    delete: Fraction = define_setting(0.05, "Probability of deleting each word.")
    insert: Fraction = define_setting(0.05, "Probability of an insertion at each word.")
    shuffle_distance: NonNegativeInt = define_setting(3, "Maximum distance that a word moves.")


class PretrainConfig(PhaseConfig):
    """Training on monolingual text."""

    objective: Literal["denoising", "causal_lm", "none"] = define_setting(
        "denoising", "`denoising`, `causal_lm` or `none`."
    )
    noise: NoiseConfig = define_setting(NoiseConfig(), "The denoising noise.", SCRATCH)


class DecodingConfig(BaseConfig):
    """Search and reranking."""

    beam: PositiveInt = define_setting(5, "Beam size.")
    length_penalty: float | None = define_setting(
        None, "Exponent of length normalization. Tuned on the validation set if null."
    )
    length_floor: NonNegativeFloat | None = define_setting(
        None, "Minimum target/source length ratio, in subword tokens. Tuned if null.", SCRATCH
    )
    repetition_penalty: float = define_setting(
        1, "Penalty on the logits of tokens that were already generated; 1 is none.", SCRATCH, ge=1
    )
    rare_words: NonNegativeInt | None = define_setting(
        None, "Words seen at most this often are looked up in the lexicon. Tuned if null.", SCRATCH
    )
    adequacy: bool = define_setting(
        False,
        "Copy names and loanwords, and rerank and repair hypotheses by lexical coverage. It needs "
        "`extra.carry`.",
        SCRATCH,
    )
    tuning_set: str | None = define_setting(
        None, "Pairs from the target domain to tune decoding on, in place of validation.", SCRATCH
    )
    rerank: Rerank = define_setting(
        "none", "`none`, `reverse` (noisy channel) or `mbr` (minimum Bayes risk, by chrF)."
    )
    shots: NonNegativeInt | None = define_setting(
        None, "Examples in the prompt. If null, 0 after fine-tuning and 5 before.", LANGUAGE_MODEL
    )


class LoraConfig(BaseConfig):
    """Low-rank adaptation."""

    rank: PositiveInt = define_setting(32, "LoRA rank.")
    alpha: PositiveInt = define_setting(32, "LoRA scaling numerator.")
    dropout: Fraction = define_setting(0.1, "Dropout rate on the adapters' input.")
    modules: list[str] | None = define_setting(
        None, "Names of the modules to adapt. Every linear layer if null."
    )


class PretrainedModelConfig(BaseConfig):
    """A pretrained model to adapt."""

    kind: Literal["translator", "language_model"] = define_setting(
        "translator", "`translator` (encoder-decoder) or `language_model` (causal)."
    )
    name: str | None = define_setting(None, "A Hugging Face name or a directory. Also --model.")
    into_english: str | None = define_setting(
        None, "Another model for the direction into English.", TRANSLATOR
    )
    directions: Literal["both", "from_english", "into_english"] = define_setting(
        "both", "`both`, `from_english` or `into_english`."
    )
    tag: str | None = define_setting(
        None, "The model's tag for the language. Derived from the language if null.", TRANSLATOR
    )
    related: str | None = define_setting(
        None, "The tag whose embedding initializes a new language tag.", TRANSLATOR
    )
    batch_size: PositiveInt = define_setting(16, "Sequences per batch.")
    accumulation: PositiveInt = define_setting(2, "Gradient accumulation steps per worker.")
    checkpointing: bool | None = define_setting(
        None, "Activation checkpointing. If null, on above 500M parameters."
    )
    shard: bool = define_setting(False, "Shard the model across the workers with FSDP.")
    valid_pairs: PositiveInt = define_setting(
        500, "Size of the validation sample in training; `evaluate` uses all pairs."
    )
    lora: LoraConfig = define_setting(LoraConfig(), "The LoRA adapters.")
    new_tokens: NonNegativeInt = define_setting(
        0, "Number of tokens to add to the vocabulary.", LANGUAGE_MODEL
    )
    sequence_tokens: int = define_setting(
        512, "Sequence length in continued pretraining.", LANGUAGE_MODEL, ge=16
    )
    probe: Probe = define_setting(
        "centred", "The probe that selects interface layers: `centred` or `paper`.", LANGUAGE_MODEL
    )
