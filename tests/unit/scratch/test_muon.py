import pytest
import torch
import torch.nn.functional as F

from lowres.scratch.model import muon
from lowres.scratch.model.muon import MuonAdamW, orthogonalize_matrices
from lowres.training.lr_schedule import get_lr_multiplier


@pytest.mark.parametrize("shape", [(2, 32, 96), (2, 96, 32), (2, 32, 32)])
def test_orthogonalization_preserves_singular_vectors_and_equalizes_values(shape):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    result = orthogonalize_matrices(left * torch.logspace(0, -2, 32) @ right)
    projection = left.mT @ result @ right.mT
    singular_values = projection.diagonal(dim1=1, dim2=2)
    torch.testing.assert_close(projection, torch.diag_embed(singular_values), atol=1e-3, rtol=0)
    assert singular_values.min() > 0.1
    assert singular_values.max() < 1.95


@pytest.mark.parametrize("shape", [(300, 200), (200, 300)])
def test_optimizer_fits_a_linear_map(shape):
    torch.manual_seed(0)
    inputs = torch.randn(512, shape[1])
    expected = inputs @ (0.05 * torch.randn(shape)).T + 0.3
    weight = torch.zeros(shape, requires_grad=True)
    bias = torch.zeros(shape[0], requires_grad=True)
    optimizer = MuonAdamW([weight], [bias], 0, 0, torch.float32)
    for update in range(60):
        for group in optimizer.param_groups:
            group["lr"] = 0.02 * get_lr_multiplier(update, 60)
        optimizer.zero_grad()
        loss = F.mse_loss(F.linear(inputs, weight, bias), expected)
        loss.backward()
        optimizer.step()
    assert loss < 0.005


@pytest.mark.parametrize(("shape", "strip_dimension"), [((12, 20), 0), ((20, 12), 1)])
def test_step_orthogonalizes_each_strip(monkeypatch, shape, strip_dimension):
    monkeypatch.setattr(muon, "MAX_STRIP_WIDTH", 4)
    torch.manual_seed(0)
    weight, gradient = torch.randn(2, *shape)
    strips = [orthogonalize_matrices(s[None])[0] for s in gradient.chunk(3, strip_dimension)]
    expected = weight - 0.02 * (0.1 * weight + 0.2 * 20**0.5 * torch.cat(strips, strip_dimension))
    bias = torch.zeros(3)
    weight.grad = gradient
    bias.grad = torch.ones(3)
    optimizer = MuonAdamW([weight], [bias], 0.02, 0.1, torch.float32)
    optimizer.step()
    torch.testing.assert_close(weight, expected, atol=1e-4, rtol=0)


def test_weight_decay_bounds_the_embedding_under_random_gradients():
    torch.manual_seed(0)
    embedding = torch.zeros(20, 16, requires_grad=True)
    matrix = torch.zeros(4, 4, requires_grad=True)
    optimizer = MuonAdamW([matrix], [embedding], 0.02, 0.5, torch.float32)
    for _ in range(1000):
        embedding.grad = torch.randn_like(embedding)
        matrix.grad = torch.randn_like(matrix)
        optimizer.step()
    assert embedding.std().item() == pytest.approx((0.02 / (2 * 0.5)) ** 0.5, rel=0.2)
