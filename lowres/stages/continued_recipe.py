"""The recipe of a run that continues another: the parent's, with defaults for continuing."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import yaml

from lowres.config.fields import flatten_config
from lowres.config.loader import apply_overrides, load_recipe
from lowres.config.schema import Recipe
from lowres.run.records import AncestorRecord, DataSummary, RunRecord
from lowres.stages.parent_run import has_language
from lowres.stages.prepare_request import PrepareRequest
from lowres.utils.errors import LowresError

# The `recipe_source` of a run whose recipe is its parent's.
PARENT_RECIPE = "parent"
# The peak learning rate of continuing in the same language, relative to training from scratch.
_LEARNING_RATE_FACTOR = 0.5
# The updates of a final fit, relative to the parent's. Nothing would detect overfitting.
_FINAL_FIT_FRACTION = 0.5
_BUDGET_OVERRIDE = re.compile(r"\s*(updates|minutes)\s*=\s*[\d.]")
_SIZE_KEYS = ("layers", "width", "ffn", "heads")
_TRANSLATION_PHASES = ("joint", "backtranslate", "finetune")

Settings = dict[str, object]


def build_continued_recipe(
    name: str, ancestors: Sequence[AncestorRecord], request: PrepareRequest
) -> Recipe:
    """Return the recipe `name` for a child of the last of `ancestors`.

    The defaults for continuing replace the values of the parent's or a built-in recipe. The keys
    that a recipe file has itself, and then the overrides of `request`, replace those defaults.
    """
    parent = ancestors[-1]
    parent_recipe = Recipe.model_validate(parent.recipe)
    is_inherited = name == PARENT_RECIPE
    base = (
        Recipe.model_validate(parent.record.requested_recipe) if is_inherited else load_recipe(name)
    )
    if base.model:
        raise LowresError(f"--init-from needs a from-scratch recipe, and {name} is not one.")

    defaults: Settings = {"pretrain.share": 0, "pretrain.updates": None}
    defaults["backtranslate.teacher"] = None
    if not has_language(parent.record, request.language):
        if request.train_on_valid:
            raise LowresError(
                "--train-on-valid uses the parent's tuned settings, so --lang must be its language."
            )
        defaults |= {"backtranslate.share": 0, "backtranslate.updates": None}
        if is_inherited:
            defaults |= {"language": None, "decoding.tuning_set": None}
            defaults |= {"data.columns": None, "data.header_rows": None}
    else:
        defaults["network.pieces"] = parent_recipe.network.pieces
        defaults["language"] = parent.recipe.get("language")
        # A parent that continued a run of its language has the lower rate already.
        is_continued = any(has_language(item.record, request.language) for item in ancestors[-2:-1])
        if not (is_inherited and is_continued):
            for phase_name in _TRANSLATION_PHASES:
                learning_rate = _LEARNING_RATE_FACTOR * getattr(base, phase_name).learning_rate
                defaults[f"{phase_name}.learning_rate"] = learning_rate
    if request.train_on_valid:
        defaults |= _build_final_fit_settings(parent_recipe)
    if any(map(_BUDGET_OVERRIDE.match, request.overrides)):
        defaults |= _build_share_settings(_apply_settings(base, defaults))
    defaults |= {f"network.{key}": getattr(parent_recipe.network, key) for key in _SIZE_KEYS}
    if not is_inherited and Path(name).is_file():
        own_settings = dict(flatten_config(yaml.safe_load(Path(name).read_bytes()) or {}))
        defaults = {key: value for key, value in defaults.items() if key not in own_settings}
        if any(key.startswith("language.") for key in own_settings):
            defaults.pop("language", None)

    recipe = apply_overrides(base, [*_format_overrides(defaults), *request.overrides])
    if "network.width" in recipe.auto:
        size = {f"network.{key}": getattr(parent_recipe.network, key) for key in ("width", "ffn")}
        recipe = _apply_settings(recipe, size)
    elif "network.ffn" in recipe.auto:
        recipe = _apply_settings(recipe, {"network.ffn": parent_recipe.network.ffn})
    _require_same_size(recipe, parent_recipe)
    return recipe


def _format_overrides(settings: Mapping[str, object]) -> list[str]:
    return [f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in settings.items()]


def _apply_settings(recipe: Recipe, settings: Mapping[str, object]) -> Recipe:
    return apply_overrides(recipe, _format_overrides(settings))


def _build_final_fit_settings(parent_recipe: Recipe) -> Settings:
    """Return the settings that `prepare` resolved for the parent, with fewer updates."""
    settings: Settings = {"decoding.tuning_set": None}
    settings["training.batch_tokens"] = parent_recipe.training.batch_tokens
    for name in _TRANSLATION_PHASES:
        phase = getattr(parent_recipe, name)
        parent_updates = phase.updates or 0
        updates = max(round(_FINAL_FIT_FRACTION * parent_updates), min(parent_updates, 1))
        settings |= {f"{name}.updates": updates, f"{name}.dropout": phase.dropout}
    return settings


def _build_share_settings(recipe: Recipe) -> Settings:
    """Turn the update counts of `recipe` into shares, so that a new budget applies to them."""
    model_counts = {"joint": 1, "backtranslate": recipe.backtranslate.rounds, "finetune": 2}
    totals = {
        name: phase.updates * model_count
        for name, model_count in model_counts.items()
        if (phase := getattr(recipe, name)).updates
    }
    open_phases = [phase for phase, _ in recipe.list_phases() if phase.updates is None]
    remaining_share = max(1 - sum(phase.share for phase in open_phases), 0) or 1
    settings: Settings = {"updates": None}
    for name, total in totals.items():
        share = remaining_share * total / sum(totals.values())
        settings |= {f"{name}.updates": None, f"{name}.share": share}
    return settings


def _require_same_size(recipe: Recipe, parent_recipe: Recipe) -> None:
    for key in _SIZE_KEYS:
        size = getattr(recipe.network, key)
        parent_size = getattr(parent_recipe.network, key)
        if size != parent_size:
            raise LowresError(
                f"--init-from keeps the parent's model size, so network.{key} must be "
                f"{parent_size}, not {size}."
            )


def keeps_vocabulary(recipe: Recipe, parent_recipe: Recipe) -> bool:
    """Return whether a run of `recipe`, in its parent's language, uses its parent's vocabulary."""
    is_same_size = recipe.network.pieces == parent_recipe.network.pieces
    has_placeholders = bool(parent_recipe.extra.carry) or not recipe.extra.carry
    return has_placeholders and (is_same_size or "network.pieces" in recipe.auto)


def adjust_planned_recipe(planned: Recipe, record: RunRecord, summary: DataSummary) -> Recipe:
    """Return the `planned` recipe of the continued run of `record`, adjusted to its history."""
    adjusted = planned.model_copy(deep=True)
    parent_recipe = Recipe.model_validate(record.ancestors[-1].recipe)
    for name in _TRANSLATION_PHASES:
        phase = getattr(adjusted, name)
        # Automatic dropout counts only this run's epochs.
        if f"{name}.dropout" in record.requested_recipe["auto"]:
            phase.dropout = max(phase.dropout, getattr(parent_recipe, name).dropout)
        # Validation must not select a checkpoint from before the corrections were learned.
        if summary.new_correction_count or record.is_trained_on_valid:
            phase.validations = 1
    return adjusted
