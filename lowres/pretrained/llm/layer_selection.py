"""Selecting a language model's interface blocks from its retrieval accuracy at each layer.

Layer 0 is the embedding output, and layer n is the output of block n - 1.
"""

from collections.abc import Sequence
from typing import NamedTuple

from lowres.config.sections import Probe
from lowres.pretrained.records import ProbeResult

# The accuracy threshold of Tran et al. (2024).
PAPER_ALPHA = 0.075
_PEAK_FRACTION = 0.5
_MIN_ACCURACY_RANGE = 0.05
# The paper trains the first 8 and the last 3 of 40 blocks.
_FALLBACK_INPUT_FRACTION = 0.2
_FALLBACK_OUTPUT_FRACTION = 0.075


class LayerSelection(NamedTuple):
    """The interface block indices. If `is_flat`, they are the paper's proportions."""

    blocks: list[int]
    threshold: float
    is_flat: bool


def choose_blocks(accuracy: Sequence[float], probe: Probe) -> LayerSelection:
    """Select the blocks outside the range of layers with high `accuracy`, by `probe`'s rule."""
    block_count = len(accuracy) - 1
    peak = max(accuracy)
    threshold = PAPER_ALPHA if probe == "paper" else _PEAK_FRACTION * peak
    aligned_layers = [layer for layer, value in enumerate(accuracy) if value > threshold]
    if probe == "centred":
        first_layer = accuracy.index(peak)
        last_layer = first_layer
        while first_layer - 1 in aligned_layers:
            first_layer -= 1
        while last_layer + 1 in aligned_layers:
            last_layer += 1
    else:
        first_layer = min(aligned_layers, default=0)
        last_layer = max(aligned_layers, default=0)
    frozen_count = last_layer - first_layer
    is_flat = peak - min(accuracy) < _MIN_ACCURACY_RANGE or frozen_count in (0, block_count)
    if is_flat:
        first_layer = max(round(_FALLBACK_INPUT_FRACTION * block_count), 1)
        last_layer = block_count - max(round(_FALLBACK_OUTPUT_FRACTION * block_count), 1)
    blocks = [block for block in range(block_count) if not first_layer <= block < last_layer]
    return LayerSelection(blocks, threshold, is_flat)


def format_blocks(blocks: Sequence[int]) -> str:
    """Return the sorted indices `blocks` as ranges, such as `0-7 and 37-39`."""
    starts = [block for block in blocks if block - 1 not in blocks]
    ends = [block for block in blocks if block + 1 not in blocks]
    return " and ".join(
        f"{start}-{end}" if start < end else str(start)
        for start, end in zip(starts, ends, strict=True)
    )


def format_layer_selection(result: ProbeResult) -> str:
    """Return a message that names the blocks of `result` and how they were selected."""
    blocks = format_blocks(result.blocks)
    if result.is_flat:
        return (
            f"The {result.probe} probe's curve is flat, and shows no interface. Using the "
            f"paper's proportions instead: blocks {blocks}."
        )
    return f"Interface blocks, by the {result.probe} probe on {result.pair_count} pairs: {blocks}."
