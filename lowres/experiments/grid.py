"""The expansion of `--grid KEY=V1,V2` arguments into named combinations of settings."""

import hashlib
import itertools
import math
import re
from collections.abc import Sequence

import yaml

from lowres.utils.errors import LowresError

MAX_GRID_POINTS = 256
_MAX_NAME_LENGTH = 120


def expand_grid(arguments: Sequence[str]) -> dict[str, list[str]]:
    """Return the `key=value` overrides of each combination of `arguments`, by directory name."""
    axes: dict[str, list[str]] = {}
    for argument in arguments:
        key, values = _parse_axis(argument)
        if key in axes:
            raise LowresError(f"--grid has {key} twice. Give all of its values in one --grid.")
        axes[key] = [f"{key}={value}" for value in values]
    point_count = math.prod(map(len, axes.values()))
    if point_count > MAX_GRID_POINTS:
        raise LowresError(f"The grid has {point_count:,} points; the limit is {MAX_GRID_POINTS}.")
    points = itertools.product(*axes.values()) if axes else []
    return {_name_point(point): list(point) for point in points}


def _parse_axis(argument: str) -> tuple[str, list[str]]:
    """Return the key of `argument` and the text of each value. A value may be a YAML list."""
    key, _, text = argument.partition("=")
    sequence = f"[{text}]"
    try:
        root = yaml.compose(sequence, yaml.SafeLoader)
    except yaml.YAMLError:
        root = None
    nodes = root.value if isinstance(root, yaml.SequenceNode) else []
    if not (key.strip() and nodes):
        raise LowresError(
            f"--grid {argument!r}: give a setting and its values, as in joint.dropout=0.1,0.3."
        )
    return key.strip(), [sequence[node.start_mark.index : node.end_mark.index] for node in nodes]


def _name_point(overrides: Sequence[str]) -> str:
    """Return a name that does not depend on the order of `overrides`, so a rerun finds the run."""
    text = "_".join(sorted(overrides)).replace("=", "-")
    name = re.sub(r"[^a-z0-9_.-]+", "-", text.lower())[:_MAX_NAME_LENGTH]
    return name if name == text else f"{name}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"
