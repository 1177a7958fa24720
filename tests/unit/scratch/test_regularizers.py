"""R-Drop's loss and weight averaging."""

import torch
import torch.nn.functional as F

from lowres.scratch.model.losses import compute_symmetric_kl
from lowres.scratch.weight_averaging import WeightAverage


def test_symmetric_kl_is_the_mean_of_both_divergences():
    torch.manual_seed(0)
    inputs = torch.randn(3, 9, 4, requires_grad=True)
    first_states, second_states, embeddings = inputs
    first = (first_states @ embeddings.T).log_softmax(-1)
    second = (second_states @ embeddings.T).log_softmax(-1)
    forward = F.kl_div(first, second, reduction="sum", log_target=True)
    backward = F.kl_div(second, first, reduction="sum", log_target=True)
    actual = compute_symmetric_kl(first_states, second_states, embeddings)
    expected = (forward + backward) / 2
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(*(torch.autograd.grad(loss, inputs) for loss in (actual, expected)))


def test_the_average_is_the_mean_and_not_the_current_weights():
    average = WeightAverage()
    weights = torch.zeros(2)
    for value in (1, 2, 6):
        average.add({"weight": weights.fill_(value)})
    assert average.weights["weight"].tolist() == [3, 3]
