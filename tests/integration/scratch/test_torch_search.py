import pytest
from support import load_weights

from lowres.decoding.ct2_search import CTranslate2Search, run_smoke_test
from lowres.decoding.search import SearchConstraints
from lowres.languages import ENGLISH
from lowres.scratch import torch_search
from lowres.scratch.ct2_conversion import write_ctranslate2
from lowres.scratch.torch_search import TorchSearch
from lowres.text.special_tokens import get_language_tag
from lowres.text.vocabulary import Vocabulary

JOB = "finetune/en-demo"


def load_vocabulary(run):
    return Vocabulary(run.layout.data.directory)


def encode_test_sources(run):
    vocabulary = load_vocabulary(run)
    lines = run.read_text("test", ENGLISH)[:30]
    return [[get_language_tag("demo"), *vocabulary.encode_source(line)] for line in lines]


def build_torch_search(run, **options):
    weights = load_weights(run.directory, JOB)
    return TorchSearch(weights, run.recipe.network.heads, load_vocabulary(run), "cpu", **options)


@pytest.mark.parametrize("run_name", ["demo_run", "tiny_run"])
@pytest.mark.parametrize(
    ("beam", "min_length_ratio", "penalty"), [(1, 9, 3), (3, 0, 1), (2, 9, 1), (3, 0, 3)]
)
def test_nbest_lists_match_ctranslate2(
    request, monkeypatch, tmp_path, run_name, beam, min_length_ratio, penalty
):
    monkeypatch.setattr(torch_search, "_MAX_BATCH_TOKENS", 2000)
    run = request.getfixturevalue(run_name)
    constraints = SearchConstraints(min_length_ratio, penalty)
    vocabulary = load_vocabulary(run)
    weights = load_weights(run.directory, JOB)
    heads = run.recipe.network.heads
    write_ctranslate2(weights, heads, vocabulary.pieces, tmp_path, quantize=False)
    searches = (
        build_torch_search(run, constraints=constraints),
        CTranslate2Search(tmp_path, vocabulary, constraints=constraints),
    )
    sources = encode_test_sources(run)
    hypotheses = [
        [hypothesis for nbest in search.generate(sources, beam) for hypothesis in nbest]
        for search in searches
    ]
    matches = [(a, b) for a, b in zip(*hypotheses, strict=True) if a.pieces == b.pieces]
    assert len(matches) >= 0.95 * len(hypotheses[0])  # Rounding may decide a near tie.
    for actual, expected in matches:
        assert actual.finished == expected.finished
        assert actual.log_probability == pytest.approx(expected.log_probability, abs=0.01)


def test_pair_scores_match_ctranslate2(tiny_run, tmp_path, monkeypatch):
    monkeypatch.setattr(torch_search, "_SCORING_BATCH_SIZE", 7)
    vocabulary = load_vocabulary(tiny_run)
    weights = load_weights(tiny_run.directory, JOB)
    heads = tiny_run.recipe.network.heads
    write_ctranslate2(weights, heads, vocabulary.pieces, tmp_path, quantize=False)
    targets = map(vocabulary.encode, ["", *tiny_run.read_text("test", tiny_run.language)])
    pairs = list(zip(encode_test_sources(tiny_run), targets, strict=False))
    expected = CTranslate2Search(tmp_path, vocabulary).score_pairs(pairs)
    assert build_torch_search(tiny_run).score_pairs(pairs) == pytest.approx(expected, abs=0.01)


def test_samples_vary_and_follow_the_seed(tiny_run):
    sources = encode_test_sources(tiny_run)[:1] * 50

    def sample_outputs(seed):
        nbest_lists = build_torch_search(tiny_run, seed=seed).generate(sources, 1, sample=True)
        return [tuple(hypothesis.pieces) for (hypothesis,) in nbest_lists]

    samples = sample_outputs(1)
    assert len(set(samples)) > 1
    assert sample_outputs(1) == samples
    assert sample_outputs(2) != samples
    assert sample_outputs(None) != sample_outputs(None)
    assert set(load_vocabulary(tiny_run).get_suppressed_tokens()).isdisjoint(set().union(*samples))


def test_smoke_test_runs_the_model(tiny_run):
    vocabulary = load_vocabulary(tiny_run)
    search = CTranslate2Search(tiny_run.layout.get_job(JOB).ct2_model, vocabulary)
    hypothesis = run_smoke_test(search, vocabulary)
    assert hypothesis.pieces
    assert hypothesis.log_probability < 0
