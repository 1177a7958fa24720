"""Saving a CTranslate2 model, optionally with int8 weights that cannot overflow on any CPU."""

from pathlib import Path

import numpy as np
from ctranslate2.specs.model_spec import ModelSpec, NumpyVariable, Variable, index_spec


def save_model(spec: ModelSpec, directory: Path, quantize: bool) -> None:
    """Write `spec` to `directory`, with int8 weights if `quantize`."""
    spec.validate()
    spec.optimize()
    if quantize:
        _quantize_weights(spec)
    directory.mkdir(parents=True, exist_ok=True)
    spec.save(str(directory))


def _quantize_weights(spec: ModelSpec) -> None:
    for name, value in spec.variables().items():
        scope, _, key = name.rpartition("/")
        layer = index_spec(spec, scope)
        # After `optimize`, a tied weight is only the name of the variable that it is tied to.
        if key == "weight" and hasattr(layer, "weight_scale") and isinstance(value, Variable):
            quantized = quantize_to_int8(value.to("float32").numpy())
            layer.weight, layer.weight_scale = map(NumpyVariable, quantized)


def quantize_to_int8(weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `weight` (outputs, inputs) in int8, and the scale that each row was multiplied by.

    A CPU without VNNI adds two adjacent products in 16 bits, with inputs of up to 255, and
    saturates. So the sum of adjacent weights must fit in int8, which CTranslate2 does not ensure.
    """
    adjacent_sums = weight[:, :-1:2] + weight[:, 1::2]
    max_magnitude = np.maximum(abs(weight).max(axis=1), abs(adjacent_sums).max(axis=1))
    scale = 127 / np.maximum(max_magnitude, 1e-12)
    return np.rint(weight * scale[:, None]).astype(np.int8), scale
