"""The reference of recipe settings, for `lowres settings` and the manual."""

import json
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lowres.config.fields import ALL_KINDS, collect_fields, flatten_config, format_unknown_key
from lowres.config.schema import Recipe
from lowres.utils.errors import LowresError


class SettingReference(NamedTuple):
    """One setting, and the kinds of system that use it."""

    key: str
    value: object
    applies_to: Sequence[str]
    description: str


def list_settings(recipe: Recipe | None = None, pattern: str = "") -> list[SettingReference]:
    """List the settings whose key contains `pattern`.

    With a `recipe`, only the settings that it uses are listed, with its values. Otherwise all are,
    with their defaults.
    """
    values = {}
    if recipe:
        values = dict(flatten_config(recipe.model_dump(mode="json")))
        values |= dict.fromkeys(recipe.auto, "auto")
    settings = [
        SettingReference(key, values.get(key, field.default), field.applies_to, field.description)
        for key, field in collect_fields(Recipe).items()
        if field.applies_to and not field.is_section and pattern.lower() in key
        if recipe is None or recipe.uses_setting(key)
    ]
    if not settings:
        raise LowresError(format_unknown_key(pattern, Recipe))
    return settings


def _format_value(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).replace('"', "")


def _format_kinds(setting: SettingReference) -> str:
    return "all" if tuple(setting.applies_to) == ALL_KINDS else ", ".join(setting.applies_to)


def format_text(settings: Sequence[SettingReference]) -> Iterator[str]:
    """Yield the terminal lines for `settings`."""
    for setting in settings:
        yield f"{setting.key}={_format_value(setting.value)}  [{_format_kinds(setting)}]"
        yield textwrap.indent(textwrap.fill(setting.description, 92), "    ")


def format_markdown(settings: Sequence[SettingReference]) -> Iterator[str]:
    """Yield a Markdown table of `settings`. Keys that differ only by their phase share a row."""
    rows: dict[tuple[str, str, str], list[str]] = {}
    for setting in settings:
        cells = (f"`{_format_value(setting.value)}`", _format_kinds(setting), setting.description)
        rows.setdefault(cells, []).append(f"`{setting.key}`")
    yield "| key | default | used by | description |"
    yield "|---|---|---|---|"
    for cells, keys in rows.items():
        yield f"| {' | '.join([', '.join(keys), *cells])} |"
