"""A recipe: every setting of a run, validated."""

from typing import Literal, Self, get_args

import yaml
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from lowres.config.fields import (
    LANGUAGE_MODEL,
    PRETRAINED,
    SCRATCH,
    BaseConfig,
    SystemKind,
    collect_fields,
    define_setting,
    flatten_config,
    unflatten_config,
    validate_config,
)
from lowres.config.sections import (
    AugmentationConfig,
    BacktranslationConfig,
    DataConfig,
    DecodingConfig,
    JointConfig,
    LanguageConfig,
    PhaseConfig,
    PretrainConfig,
    PretrainedModelConfig,
    Rerank,
    TrainingConfig,
    TransformerConfig,
)
from lowres.languages import (
    ENGLISH,
    Direction,
    Language,
    find_builtin_language,
    find_language,
    get_directions,
)
from lowres.utils.errors import LowresError

AutoKey = Literal[
    "network.pieces",
    "network.width",
    "network.ffn",
    "training.batch_tokens",
    "joint.dropout",
    "finetune.dropout",
]
_RERANKERS: dict[SystemKind, tuple[str, ...]] = {
    "scratch": get_args(Rerank),
    "translator": ("none", "mbr"),
    "language_model": ("none",),
}


class Recipe(BaseConfig):
    """The root of the settings."""

    name: str = define_setting("custom", "Shown in the checklist. A recipe file's name by default.")
    seed: NonNegativeInt = define_setting(1, "Random seed. Also --seed.")
    minutes: PositiveFloat | None = define_setting(
        30, "Wall-clock budget for all training. Also --minutes."
    )
    updates: PositiveInt | None = define_setting(
        None, "Budget in updates over all models, instead of `minutes`.", SCRATCH
    )
    language: LanguageConfig | None = define_setting(None, "A language that is not built in.")
    auto: list[AutoKey] = define_setting(
        [], "The keys that were set to `auto`, which `prepare` resolves.", SCRATCH
    )
    model: PretrainedModelConfig | None = define_setting(None, "A model to adapt.", PRETRAINED)
    data: DataConfig = define_setting(DataConfig(), "Reading and cleaning.")
    extra: AugmentationConfig = define_setting(AugmentationConfig(), "Augmentation.", SCRATCH)
    network: TransformerConfig = define_setting(TransformerConfig(), "Model size.", SCRATCH)
    training: TrainingConfig = define_setting(TrainingConfig(), "What all phases share.")
    pretrain: PretrainConfig = define_setting(
        PretrainConfig(), "Training on monolingual text.", SCRATCH + LANGUAGE_MODEL
    )
    joint: JointConfig = define_setting(JointConfig(), "Both directions in one model.", SCRATCH)
    backtranslate: BacktranslationConfig = define_setting(
        BacktranslationConfig(), "Training on synthetic pairs.", SCRATCH
    )
    finetune: PhaseConfig = define_setting(PhaseConfig(share=1), "One model per direction.")
    decoding: DecodingConfig = define_setting(DecodingConfig(), "Search and reranking.")

    @model_validator(mode="after")
    def _validate_phases(self) -> Self:
        if self.model:
            self._validate_pretrained_phases()
        else:
            self._validate_scratch_phases()
        return self

    def _validate_scratch_phases(self) -> None:
        if not (self.joint.is_enabled or self.finetune.is_enabled):
            raise ValueError("joint or finetune needs a share or some updates")
        if self.backtranslate.is_enabled and not self.joint.is_enabled:
            raise ValueError("backtranslate needs the joint phase, whose model translates for it")
        if not (self.minutes or self.updates):
            raise ValueError("give minutes or updates")

    def _validate_pretrained_phases(self) -> None:
        if self.adapts_language_model:
            if self.pretrain.is_enabled and self.pretrain.objective == "denoising":
                raise ValueError("a language model's pretrain.objective is causal_lm or none")
        elif self.finetune.weights in ("interface", "reasoning"):
            raise ValueError("a translator's finetune.weights is all, lora or ia3")
        if self.decoding.rerank not in self.rerankers:
            raise ValueError(f"decoding.rerank is {' or '.join(self.rerankers)} for this model")
        for phase in (self.pretrain, self.finetune):
            limits = (phase.updates, phase.max_updates, phase.epochs, self.minutes)
            if phase.is_enabled and not any(limits):
                raise ValueError("give minutes, or each phase its updates, max_updates or epochs")

    @property
    def kind(self) -> SystemKind:
        return self.model.kind if self.model else "scratch"

    @property
    def adapts_language_model(self) -> bool:
        return self.kind == "language_model"

    @property
    def uses_adequacy(self) -> bool:
        """Whether `decoding.adequacy` is on, and has the placeholders that it needs."""
        return self.decoding.adequacy and bool(self.extra.carry)

    @property
    def rerankers(self) -> tuple[str, ...]:
        """The values of `decoding.rerank` that this kind of system supports."""
        return _RERANKERS[self.kind]

    @property
    def adapted(self) -> PretrainedModelConfig:
        """The `model` section, for code that only a pretrained backend reaches."""
        if self.model is None:
            raise LowresError(f"Recipe {self.name} has no pretrained model.")
        return self.model

    @property
    def update_examples(self) -> int:
        """The number of sequences per update of a pretrained model, over all workers."""
        return self.adapted.batch_size * self.adapted.accumulation * self.training.workers

    def uses_setting(self, key: str) -> bool:
        """Return whether this kind of system uses the setting with the dotted `key`."""
        return self.kind in collect_fields(Recipe)[key].applies_to

    def directions(self, language: Language) -> tuple[Direction, ...]:
        """Return the directions between English and `language` that this recipe trains."""
        return select_directions(language, self.model.directions if self.model else "both")

    def list_phases(self) -> list[tuple[PhaseConfig, int]]:
        """Return each phase with the number of models that it trains."""
        return [
            (self.pretrain, 1),
            (self.joint, 1),
            (self.backtranslate, self.backtranslate.rounds),
            (self.finetune, 2),
        ]

    def find_language(self, name: str) -> Language:
        """Return the built-in or configured language called `name`. English is rejected."""
        configured = []
        if self.language:
            script = self.language.script
            code = self.language.code or name
            validate_config(LanguageConfig, {"script": script, "code": code}, "--lang")
            base = find_builtin_language(code) or Language(code, code, script)
            configured = [
                Language(base.code, self.language.name or base.name, script, base.aliases)
            ]
        language = find_language(name, configured)
        if language.code == ENGLISH.code:
            raise LowresError("--lang names the language that is paired with English, not English.")
        return language

    def diff_settings(self, updated: "Recipe") -> list[str]:
        """Return each setting that differs in `updated`, as `key: old -> new`."""
        old = dict(flatten_config(self.model_dump(exclude={"name"})))
        new = dict(flatten_config(updated.model_dump(exclude={"name"})))
        changed_keys = [key for key in old | new if old.get(key) != new.get(key)]
        return [f"{key}: {old.get(key)} -> {new.get(key)}" for key in changed_keys]

    def to_yaml(self) -> str:
        """Serialize the settings that this kind of system uses."""
        settings = flatten_config(self.model_dump(mode="json"))
        used = [(key, value) for key, value in settings if self.uses_setting(key)]
        return yaml.safe_dump(unflatten_config(used), sort_keys=False, allow_unicode=True)


def select_directions(language: Language, choice: str) -> tuple[Direction, ...]:
    """Return the directions of `language` that `choice`, a value of `model.directions`, names."""
    directions = get_directions(language)
    return {"from_english": directions[:1], "into_english": directions[1:]}.get(choice, directions)
