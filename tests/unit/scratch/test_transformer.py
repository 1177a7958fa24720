"""The packed forward pass and its loss, against stock fairseq."""

import pytest
import torch
import torch.nn.functional as F
from fairseq.data import Dictionary
from fairseq.models.transformer import TransformerModel
from hypothesis import given
from hypothesis import strategies as st

from lowres.scratch.ct2_conversion import write_ctranslate2
from lowres.scratch.fairseq_config import build_fairseq_model_args
from lowres.scratch.model.cuda_graphs import round_up
from lowres.scratch.model.losses import compute_cross_entropy
from lowres.scratch.model.transformer import FunctionalTransformer
from lowres.scratch.model.weights import EMBEDDING
from lowres.text.special_tokens import EOS, PAD

HEADS = 2
VOCABULARY_SIZE = 50
BATCH_LENGTHS = [((7, 2, 13), (3, 9, 11)), ((32, 32), (32, 32)), ((1,), (1,))]


class Task:
    source_dictionary = target_dictionary = Dictionary(
        extra_special_symbols=list(map(str, range(VOCABULARY_SIZE - 4)))
    )


@pytest.fixture
def model():
    torch.manual_seed(0)
    model = TransformerModel.build_model(build_fairseq_model_args(2, 16, 24, HEADS, 0), Task).eval()
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
    return model


def build_padded_ids(*lengths):
    rows = [torch.randint(4, VOCABULARY_SIZE, (length,)) for length in lengths]
    return torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=PAD)


def compute_states(model, source, previous, dtype=torch.float32, dropout=0, row_count=None):
    transformer = FunctionalTransformer(model.state_dict(keep_vars=True), HEADS, dropout, dtype)
    return transformer.compute_decoder_states(source, previous, row_count)


@pytest.mark.parametrize(
    ("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 0.15), (torch.float16, 0.02)]
)
def test_logits_match_fairseq(model, dtype, tolerance):
    source = build_padded_ids(7, 1, 30, 12)
    previous = build_padded_ids(3, 9, 21, 1)
    expected = model(source, None, previous)[0][previous != PAD]
    states = compute_states(model, source, previous, dtype)
    logits = states.float() @ model.decoder.embed_tokens.weight.T
    torch.testing.assert_close(logits[: len(expected)], expected, atol=tolerance, rtol=0)


@pytest.mark.parametrize("lengths", BATCH_LENGTHS)
@pytest.mark.parametrize(("padding", "row_count"), [(0, None), (3, 200)])
def test_loss_and_gradients_match_fairseq(model, lengths, padding, row_count):
    source, previous = (build_padded_ids(*side) for side in lengths)
    targets = torch.randint(EOS, VOCABULARY_SIZE, (sum(lengths[1]),))
    logits = model(source, None, previous)[0][previous != PAD]
    expected = F.cross_entropy(logits, targets, label_smoothing=0.1, reduction="sum")
    inputs = (F.pad(ids, (0, padding, 0, padding), value=PAD) for ids in (source, previous))
    states = compute_states(model, *inputs, row_count=row_count)
    padded_targets = F.pad(targets, (0, len(states) - len(targets)), value=PAD)
    matrix = model.decoder.embed_tokens.weight
    loss, nll = compute_cross_entropy(states, matrix, padded_targets, 0.1)
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(nll, F.cross_entropy(logits, targets, reduction="sum"))
    gradients = [torch.autograd.grad(2 * x, list(model.parameters())) for x in (loss, expected)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def test_bf16_gradients_reach_every_fp32_parameter(model):
    inputs = (build_padded_ids(7, 12), build_padded_ids(9, 4))
    output_gradient = torch.randn(13, 16)
    actual, expected = (
        torch.autograd.grad(
            compute_states(model, *inputs, dtype)[:13].float(), model.parameters(), output_gradient
        )
        for dtype in (torch.bfloat16, torch.float32)
    )
    for actual_gradient, expected_gradient in zip(actual, expected, strict=True):
        assert actual_gradient.dtype == torch.float32
        # The gradient of a key's bias is zero.
        assert (actual_gradient - expected_gradient).norm() < 0.2 * expected_gradient.norm() + 0.1


def test_padded_batch_matches_separate_sentences(model):
    sources = build_padded_ids(3, 17)
    targets = build_padded_ids(14, 2)
    expected = []
    for source, previous in zip(sources, targets, strict=True):
        states = compute_states(model, source[source != PAD][None], previous[previous != PAD][None])
        expected.append(states[: (previous != PAD).sum()])
    torch.testing.assert_close(compute_states(model, sources, targets)[:16], torch.cat(expected))


def test_dropout_follows_the_seed(model):
    inputs = (build_padded_ids(5, 9), build_padded_ids(6, 4))
    states = []
    for seed in (1, 1, 2):
        torch.manual_seed(seed)
        states.append(compute_states(model, *inputs, dropout=0.3))
    assert torch.equal(states[0], states[1])
    assert not torch.equal(states[0], states[2])


def test_conversion_does_not_modify_the_weights(model, tmp_path):
    expected = {name: weight.clone() for name, weight in model.state_dict().items()}
    pieces = Task.source_dictionary.symbols
    write_ctranslate2(model.state_dict(), HEADS, pieces, tmp_path, quantize=True)
    assert EMBEDDING in expected
    torch.testing.assert_close(dict(model.state_dict()), expected, atol=0, rtol=0)


@given(st.integers(1, 10**6), st.integers(2, 4))
def test_round_up_gives_few_sizes_with_little_padding(count, bits):
    size = round_up(count, bits)
    assert count <= size <= count * (1 + 2 ** (1 - bits))
    assert len(f"{size:b}".rstrip("0")) <= bits
    assert round_up(count, bits, 16) % 16 == 0
