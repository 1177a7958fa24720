"""The metadata of recipe fields, and dotted-key access to nested settings."""

import difflib
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any, Literal, NamedTuple, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from lowres.utils.errors import LowresError

SystemKind = Literal["scratch", "translator", "language_model"]
ALL_KINDS: tuple[SystemKind, ...] = get_args(SystemKind)
SCRATCH: tuple[SystemKind, ...] = ("scratch",)
TRANSLATOR: tuple[SystemKind, ...] = ("translator",)
LANGUAGE_MODEL: tuple[SystemKind, ...] = ("language_model",)
PRETRAINED = TRANSLATOR + LANGUAGE_MODEL


class BaseConfig(BaseModel):
    """A section of a recipe. Unknown keys and non-finite numbers are rejected."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class FieldMetadata(NamedTuple):
    """What `define_setting` recorded. `applies_to` is narrowed by the enclosing sections."""

    default: object
    description: str
    applies_to: tuple[SystemKind, ...]
    is_section: bool


def define_setting(
    default: object,
    description: str,
    applies_to: tuple[SystemKind, ...] = ALL_KINDS,
    **constraints: Any,
) -> Any:
    """Return a pydantic field that only the kinds of system in `applies_to` use."""
    extra: dict[str, Any] = {"applies_to": list(applies_to)}
    return Field(default, description=description, json_schema_extra=extra, **constraints)


def _find_section_class(annotation: object) -> type[BaseConfig] | None:
    for candidate in (annotation, *get_args(annotation)):
        if isinstance(candidate, type) and issubclass(candidate, BaseConfig):
            return candidate
    return None


@cache
def collect_fields(config_class: type[BaseConfig]) -> dict[str, FieldMetadata]:
    """Return the metadata of every section and setting of `config_class`, by dotted key."""
    fields = {}
    for name, field in config_class.model_fields.items():
        extra: Any = field.json_schema_extra or {}
        kinds = tuple(extra.get("applies_to", ALL_KINDS))
        section_class = _find_section_class(field.annotation)
        default = None if field.is_required() else field.default
        fields[name] = FieldMetadata(default, field.description or "", kinds, bool(section_class))
        if section_class is None:
            continue
        for key, child in collect_fields(section_class).items():
            fields[f"{name}.{key}"] = child._replace(
                default=getattr(default, key, child.default),
                applies_to=tuple(kind for kind in child.applies_to if kind in kinds),
            )
    return fields


def flatten_config(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each leaf of the nested mapping `tree` as a dotted key and its value."""
    for key, value in tree.items():
        if isinstance(value, dict) and value:
            yield from flatten_config(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def unflatten_config(settings: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Invert `flatten_config`. A later setting overrides an earlier one."""
    tree: dict[str, Any] = {}
    for key, value in settings:
        *parents, leaf = key.split(".")
        section = tree
        for parent in parents:
            if not isinstance(section.get(parent), dict):
                section[parent] = {}
            section = section[parent]
        section[leaf] = value
    return tree


def format_unknown_key(key: str, config_class: type[BaseConfig]) -> str:
    """Return the error text for `key`, which `config_class` lacks, with the nearest valid keys."""
    keys = list(collect_fields(config_class))
    leaf = key.lower().rpartition(".")[2]
    nearest = [candidate for candidate in keys if candidate.rpartition(".")[2] == leaf]
    nearest = nearest or difflib.get_close_matches(key.lower(), keys, n=1)
    suggestion = f" (did you mean {' or '.join(nearest)}?)" if nearest else ""
    return f"{key}: no such setting{suggestion}"


def validate_config[Config: BaseConfig](
    config_class: type[Config], tree: object, origin: str
) -> Config:
    """Build `config_class` from `tree`, or raise a `LowresError` that starts with `origin`."""
    try:
        return config_class.model_validate(tree)
    except ValidationError as error:
        messages = []
        for detail in error.errors():
            key = ".".join(map(str, detail["loc"])) or "recipe"
            if detail["type"] == "extra_forbidden":
                messages.append(format_unknown_key(key, config_class))
            else:
                messages.append(f"{key}: {detail['msg']}")
        raise LowresError(
            f"{origin}: {'; '.join(messages)}. `lowres settings` lists the settings."
        ) from None
