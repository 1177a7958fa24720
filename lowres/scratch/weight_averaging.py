"""The mean of the weights over the last updates of a training job."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import torch
from torch import Tensor

# Consecutive updates are so similar that averaging all of them would only cost time.
AVERAGING_INTERVAL = 8


@dataclass
class WeightAverage:
    """A running mean. Its field names are keys in `checkpoint_last.pt`."""

    count: int = 0
    weights: dict[str, Tensor] = field(default_factory=dict)

    @torch.no_grad()
    def add(self, weights: Mapping[str, Tensor]) -> None:
        """Include the current values of `weights` in the mean."""
        self.count += 1
        for name, weight in weights.items():
            mean = self.weights.get(name, weight).to(weight.device)
            self.weights[name] = mean.lerp(weight, 1 / self.count)
