"""The loss and the batches of pretrained models."""

import random

import pytest
import tiny_models
import torch
import torch.nn.functional as F

from lowres.pretrained.cpu_patches import patch_cpu_modules
from lowres.pretrained.dataset import Example, TokenizedDataset, collate_examples, write_examples
from lowres.pretrained.loss import compute_smoothed_loss, forward_labeled_positions


def test_loss_matches_torch_in_value_and_gradients():
    batch = collate_examples([Example((), [1, 2, 3, 4, 5, 6, 7], 3), Example((), [8, 9, 10], 1)], 0)
    reference_model = tiny_models.build_causal_model("llama", 20)
    reference_logits = reference_model(**batch.inputs).logits.flatten(0, 1)
    reference_labels = batch.labels.flatten()
    F.cross_entropy(
        reference_logits, reference_labels, reduction="sum", label_smoothing=0.1
    ).backward()

    model = tiny_models.build_causal_model("llama", 20)
    patch_cpu_modules(model)
    logits, labels = forward_labeled_positions(model, model.lm_head, batch, model.device)
    loss, nll = compute_smoothed_loss(logits, labels, 0.1)
    loss.backward()

    expected_nll = F.cross_entropy(reference_logits, reference_labels, reduction="sum")
    torch.testing.assert_close(nll, expected_nll)
    torch.testing.assert_close(
        [parameter.grad for parameter in model.parameters()],
        [parameter.grad for parameter in reference_model.parameters()],
        atol=1e-4,
        rtol=1e-4,
    )


def test_epoch_has_every_example_once_with_little_padding(tmp_path):
    rng = random.Random(0)
    lengths = [rng.randint(5, 60) for _ in range(2000)]
    examples = [Example([2] * length, [1] * (length + rng.randint(2, 9)), 1) for length in lengths]
    write_examples(tmp_path / "examples", examples)
    dataset = TokenizedDataset(tmp_path / "examples")
    batches = dataset.build_epoch_batches(16, [0])
    assert sorted(int(index) for batch in batches for index in batch) == list(range(2000))
    padded_token_count = sum(
        collate_examples([dataset[index] for index in batch], 0).labels.numel() for batch in batches
    )
    assert padded_token_count < 1.15 * dataset.target_lengths.sum()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_loss_of_improbable_labels_is_accurate_in_16_bits(dtype):
    generator = torch.Generator().manual_seed(0)
    logits = (6 * torch.randn(32, 5000, generator=generator)).to(dtype)
    labels = torch.randint(5000, (32,), generator=generator)
    expected = F.cross_entropy(logits.float(), labels, reduction="sum")
    assert expected / len(labels) > 17  # The smallest fp16 value is e ** -16.6.
    _, nll = compute_smoothed_loss(logits, labels, 0.1)
    assert nll.item() == pytest.approx(expected.item(), rel=1e-3)
