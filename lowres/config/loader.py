"""Loading a recipe from a built-in name or a YAML file, and applying `key=value` overrides."""

from collections.abc import Sequence
from pathlib import Path
from typing import get_args

import yaml

from lowres.config.fields import collect_fields, flatten_config, unflatten_config, validate_config
from lowres.config.schema import AutoKey, Recipe
from lowres.utils.errors import LowresError
from lowres.utils.hardware import has_gpu

# Dotted keys with their values. A later entry overrides an earlier one.
Settings = list[tuple[str, object]]


def get_resource_directory(name: str) -> Path:
    """Return `recipes` or `user_dir`: inside an installed package, or beside a checkout's."""
    package = Path(__file__).parents[1]
    return package / name if (package / name).is_dir() else package.parent / name


def _parse_yaml(text: str | bytes, origin: str) -> object:
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise LowresError(f"{origin} is not valid YAML: {' '.join(str(error).split())}") from None


def _read_settings(name: str, may_extend: bool = True) -> Settings:
    if name.lower() == "auto":
        name = "gpu" if has_gpu() else "cpu"
    builtin_paths = {
        path.stem: path for path in sorted(get_resource_directory("recipes").glob("*.yaml"))
    }
    path = builtin_paths.get(name.lower(), Path(name))
    if not path.is_file():
        raise LowresError(
            f"No recipe {name!r}. Give a file or one of: auto, {', '.join(builtin_paths)}."
        )
    tree = _parse_yaml(path.read_bytes(), str(path)) or {}
    if not isinstance(tree, dict):
        raise LowresError(f"{path}: a recipe is a YAML mapping, such as 'minutes: 10'.")
    base_name = tree.pop("extends", None)
    if base_name and not (may_extend or name.lower() in builtin_paths):
        raise LowresError(f"{path}: a recipe that is extended may not extend another file.")
    inherited = _read_settings(str(base_name), may_extend=False) if base_name else []
    return [*inherited, ("name", path.stem), *flatten_config(tree)]


def load_recipe(name: str = "auto", overrides: Sequence[str] = ()) -> Recipe:
    """Load the built-in recipe or YAML file `name`, and apply each `key=value` of `overrides`."""
    defaults = flatten_config(Recipe().model_dump())
    return _build_recipe([*defaults, *_read_settings(name)], overrides, name)


def apply_overrides(recipe: Recipe, overrides: Sequence[str]) -> Recipe:
    """Return a copy of `recipe` with each `key=value` of `overrides` applied."""
    settings: Settings = [*flatten_config(recipe.model_dump()), ("auto", [])]
    settings += [(key, "auto") for key in recipe.auto]
    return _build_recipe(settings, overrides, recipe.name)


def _parse_override(override: str) -> tuple[str, object]:
    key, separator, value = override.partition("=")
    if not separator:
        raise LowresError(f"--set {override}: write key=value, as in --set network.layers=3.")
    return key.strip(), _parse_yaml(value, f"--set {override}")


def _build_recipe(settings: Settings, overrides: Sequence[str], name: str) -> Recipe:
    settings = _collect_auto_keys([*settings, *map(_parse_override, overrides)])
    recipe = validate_config(Recipe, unflatten_config(settings), f"Recipe {name}")
    if recipe.model and (recipe.joint.is_enabled or recipe.network != Recipe().network):
        raise LowresError(
            f"Recipe {name} trains from scratch. For a pretrained model, add --recipe (RECIPE=) "
            "indictrans2-lora, seq2seq-lora or llm-interface."
        )
    fields = collect_fields(Recipe)
    unused_keys = [
        key
        for key, value in flatten_config(recipe.model_dump())
        if value != fields[key].default and not recipe.uses_setting(key)
    ]
    if unused_keys:
        raise LowresError(
            f"Recipe {name}: {', '.join(unused_keys)} would have no effect on this kind of system. "
            "`lowres settings` lists the systems that use each setting."
        )
    return recipe


def _collect_auto_keys(settings: Settings) -> Settings:
    """Move each key whose final value is `auto` to the `auto` list, which `prepare` resolves."""
    final_values = dict(settings)
    auto_keys = [key for key in get_args(AutoKey) if final_values.get(key) == "auto"]
    fixed = [
        (key, value)
        for key, value in settings
        if not (key in get_args(AutoKey) and value == "auto")
    ]
    return [*fixed, ("auto", auto_keys)] if auto_keys else fixed
