"""Batching, noise, BPE-dropout, data mixing and data selection."""

import random

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from lowres.config.sections import NoiseConfig
from lowres.corpus.data_selection import decode_rows, rank_rows
from lowres.corpus.token_file import CachedTokenizer, TokenFile, write_tokens
from lowres.experiments.demo_corpus import generate_sentence_pair
from lowres.run.layout import DataLayout
from lowres.scratch.data.bpe_dropout import BPEDropout
from lowres.scratch.data.dataset import MixedDataset, plan_batches
from lowres.scratch.data.mixing import DataSource, ParallelCorpus, mix_parallel_corpora
from lowres.scratch.data.noise import add_noise
from lowres.text.special_tokens import EOS, MASK, MAX_POSITIONS, PAD
from lowres.text.vocabulary import Vocabulary, encode_case, train_vocabulary

NO_NOISE = {"mask": 0, "delete": 0, "insert": 0, "shuffle_distance": 0}
TOKENS = np.arange(10, 20_010)


def write_token_file(stem, vocabulary, lines):
    write_tokens(stem, map(CachedTokenizer(vocabulary).encode_line, map(encode_case, lines)))
    return TokenFile(stem)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    layout = DataLayout(tmp_path_factory.mktemp("data"))
    rng = random.Random(0)
    sides = zip(*(generate_sentence_pair(rng) for _ in range(400)), strict=True)
    texts = dict(zip(("en", "demo"), sides, strict=True))
    train_vocabulary(
        {code: map(encode_case, texts[code]) for code in texts}, 900, layout.vocabulary
    )
    for code, lines in texts.items():
        write_token_file(layout.get_text_path("train", code), Vocabulary(layout.directory), lines)
    return layout


@pytest.fixture(scope="module")
def vocabulary(data):
    return Vocabulary(data.directory)


@given(st.lists(st.integers(1, 90), max_size=200), st.integers(20, 300))
def test_batches_have_each_example_once_within_the_limit(sizes, limit):
    sizes = np.array(sizes, np.int16)
    batches = plan_batches(sizes, limit, np.random.default_rng(0))
    assert sorted(index for batch in batches for index in batch) == list(range(len(sizes)))
    assert all(sizes[batch].sum() <= limit or len(batch) == 1 for batch in batches)


def corrupt_tokens(**settings):
    noise = NoiseConfig(**NO_NOISE | settings)
    rows = (TOKENS - 10) // 200
    return add_noise(TOKENS, rows, np.ones(20_010, bool), noise, np.random.default_rng(0))


def test_each_kind_of_noise_has_its_configured_rate():
    assert np.array_equal(corrupt_tokens()[0], TOKENS)
    masked, _ = corrupt_tokens(mask=0.3)
    assert (masked != MASK).sum() / 20_000 == pytest.approx(0.7, abs=0.03)
    assert 2.5 < (20_000 - (masked != MASK).sum()) / (masked == MASK).sum() < 3.6
    assert len(corrupt_tokens(delete=0.1)[0]) == pytest.approx(18_000, abs=200)
    assert len(corrupt_tokens(insert=0.1)[0]) == pytest.approx(22_000, abs=200)
    shuffled, rows = corrupt_tokens(shuffle_distance=3)
    assert np.abs(shuffled - TOKENS).max() == 3
    assert np.array_equal((shuffled - 10) // 200, rows)


def test_denoising_differs_each_epoch_and_fits_the_position_limit(vocabulary, tmp_path):
    text = write_token_file(
        tmp_path / "text", vocabulary, ["The", "The the", "The" + " the" * 2000]
    )
    noise = NoiseConfig(mask=0.05, insert=0.5, delete=0.2)
    dataset = MixedDataset([DataSource(text, text, "en", is_noisy=True)], vocabulary, noise)
    distinct_sources = set()
    for epoch in range(100):
        sample = dataset.collate([0, 1, 2], (1, epoch))
        source = sample["net_input"]["src_tokens"]
        assert max(source.shape[1], sample["target"].shape[1]) <= MAX_POSITIONS
        assert ((source == EOS).sum(1) == 1).all()
        assert (source[:, 0] == vocabulary.ids["<2en>"]).all()
        assert (sample["target"] != PAD).sum(1).tolist() == [2, 3, MAX_POSITIONS - 1]
        distinct_sources.add(source.numpy().tobytes())
    assert len(distinct_sources) == 100
    assert torch.equal(dataset.collate([0, 1, 2], (1, 99))["net_input"]["src_tokens"], source)


def test_only_the_denoising_lines_of_a_mixed_batch_are_corrupted(data, vocabulary):
    english, foreign = (TokenFile(data.get_text_path("train", code)) for code in ("en", "demo"))
    sources = [
        DataSource(english, foreign, "demo"),
        DataSource(foreign, foreign, "demo", max_lines=30, is_noisy=True),
    ]
    dataset = MixedDataset(sources, vocabulary)
    (batch,) = dataset.batches(10**6, [0])
    is_masked = (dataset.collate(batch, [0])["net_input"]["src_tokens"] == MASK).any(1)
    assert len(batch) == len(foreign) + 30
    assert is_masked[-30:].sum() > 10
    assert not is_masked[:-30].any()


def test_token_dropout_masks_only_the_text_of_the_inputs(data, vocabulary):
    english, foreign = (TokenFile(data.get_text_path("train", code)) for code in ("en", "demo"))
    sources = [DataSource(english, foreign, "demo")]
    clean = MixedDataset(sources, vocabulary).collate(range(400), [0])
    noisy = MixedDataset(sources, vocabulary, token_dropout=0.2).collate(range(400), [0])
    assert torch.equal(noisy["target"], clean["target"])
    for name in ("src_tokens", "prev_output_tokens"):
        is_text = clean["net_input"][name] > vocabulary.ids["<2demo>"]
        is_masked = noisy["net_input"][name] == MASK
        assert is_masked[is_text].float().mean() == pytest.approx(0.2, abs=0.03)
        assert not is_masked[~is_text].any()


@pytest.mark.parametrize("rate", [0.1, 0.9])
def test_bpe_dropout_preserves_the_text(data, vocabulary, rate):
    tokens, rows = TokenFile(data.get_text_path("train", "demo")).take(np.arange(100))
    dropout = BPEDropout(vocabulary, rate)
    new_tokens, new_rows = dropout.split_tokens(tokens, rows, np.random.default_rng(0))
    assert len(new_tokens) > (1 + rate / 2) * len(tokens)
    decode = vocabulary.processor.decode
    for row in range(100):
        assert decode(new_tokens[new_rows == row].tolist()) == decode(tokens[rows == row].tolist())


def test_glossed_pairs_train_only_the_direction_whose_target_is_real(data, vocabulary):
    for code in ("en", "demo"):
        write_token_file(data.get_text_path("gloss.demo-en", code), vocabulary, ["The king"])
    corpus = ParallelCorpus(data, [("en", "demo"), ("demo", "en")])
    sources = mix_parallel_corpora([corpus], {"gloss": 0.5, "carry": 0}, temperature=1)
    assert [(source.target.stem.name, source.max_lines) for source in sources] == [
        ("train.demo", 400),
        ("train.en", 400),
        ("gloss.demo-en.en", 200),
    ]


def test_the_lines_closest_to_the_domain_rank_first(vocabulary, tmp_path):
    layout = DataLayout(tmp_path)
    lines = ["The dog pulls the rope", "The king", "The old king helps the queen"]
    text = write_token_file(layout.get_text_path("mono", "en"), vocabulary, lines * 99)
    domain = ["The old queen helps king"]
    write_token_file(layout.get_text_path("domain", "en"), vocabulary, domain)
    rows = rank_rows(layout, "mono", "en", len(vocabulary), seed=0)
    assert decode_rows(text, rows[::99], vocabulary) == lines[::-1]


@pytest.mark.parametrize(("line_count", "batch_rate"), [(3, 1), (3, 0.2), (400, 1)])
def test_upsampled_lines_rotate_through_the_batches(
    data, vocabulary, tmp_path, line_count, batch_rate
):
    text = TokenFile(data.get_text_path("train", "en"))
    upsampled = write_token_file(tmp_path / "en", vocabulary, ["the old king"] * line_count)
    sources = [
        DataSource(text, text, "en"),
        DataSource(upsampled, upsampled, "en", batch_rate=batch_rate),
    ]
    dataset = MixedDataset(sources, vocabulary)
    batches = dataset.batches(200, [1])
    counts = np.bincount(np.concatenate(batches), minlength=len(dataset.sizes))
    assert set(counts[: len(text)]) == {1}
    assert np.ptp(counts[len(text) :]) <= 1
    assert max(dataset.sizes[batch].sum() for batch in batches) <= 200
    expected_count = min(batch_rate * line_count, 50 / dataset.sizes[-1]) * len(batches)
    assert counts[len(text) :].sum() == pytest.approx(expected_count, abs=1)
