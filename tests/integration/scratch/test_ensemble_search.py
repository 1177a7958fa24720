"""The NumPy ensemble search, compared with CTranslate2 on the same weights in fp32."""

from functools import partial

import ctranslate2
import numpy as np
import pytest

from lowres import LowresError
from lowres.decoding.ct2_search import CTranslate2Search
from lowres.decoding.search import SearchConstraints
from lowres.languages import ENGLISH
from lowres.scratch.ensemble_search import EnsembleSearch
from lowres.text.vocabulary import Vocabulary


@pytest.fixture(autouse=True)
def _compute_in_fp32(monkeypatch):
    translator_class = partial(ctranslate2.Translator, compute_type="float32")
    monkeypatch.setattr(ctranslate2, "Translator", translator_class)


@pytest.fixture(scope="module")
def vocabulary(demo_run):
    return Vocabulary(demo_run.data)


@pytest.fixture(scope="module")
def sources(demo_run, vocabulary):
    lines = [*demo_run.read_text("test", ENGLISH)[:12], "king", "the old king " * 5]
    return [["<2demo>", *vocabulary.encode_source(line)] for line in lines]


@pytest.fixture(scope="module")
def model_directories(demo_run):
    """The models from and into English, which differ but share a vocabulary."""
    return [demo_run.get_trained_model(direction).ct2_model for direction in demo_run.directions]


@pytest.mark.parametrize(
    ("beam", "constraints", "no_repeat"),
    [(1, (0, 1), 0), (4, (0, 1), 0), (4, (1.5, 1.2), 0), (3, (0, 0.5), 3)],
)
def test_single_model_equals_ctranslate2(
    model_directories, vocabulary, sources, beam, constraints, no_repeat
):
    constraints = SearchConstraints(*constraints)
    searches = (
        CTranslate2Search(model_directories[0], vocabulary, constraints=constraints),
        EnsembleSearch(model_directories[:1], vocabulary, constraints=constraints),
    )
    expected, actual = (
        [hypotheses[0] for hypotheses in search.generate(sources, beam, False, no_repeat)]
        for search in searches
    )
    assert [item.pieces for item in actual] == [item.pieces for item in expected]
    expected_scores = [item.log_probability for item in expected]
    assert [item.log_probability for item in actual] == pytest.approx(expected_scores, abs=0.01)


def test_scores_are_of_the_mean_probability_at_each_step(model_directories, vocabulary, sources):
    search = EnsembleSearch(model_directories, vocabulary)
    hypotheses = [nbest[-1] for nbest in search.generate(sources, 3)]
    targets = [hypothesis.text_pieces for hypothesis in hypotheses]
    results = [
        ctranslate2.Translator(str(directory)).score_batch(sources, targets)
        for directory in model_directories
    ]
    expected = [
        np.log(np.exp([first.log_probs, second.log_probs]).mean(0)).sum()
        for first, second in zip(*results, strict=True)
    ]
    pairs = list(zip(sources, targets, strict=True))
    assert search.score_pairs(pairs) == pytest.approx(expected, abs=1e-3)
    # The search renormalizes without the suppressed tokens, which adds a little.
    assert [item.log_probability for item in hypotheses] == pytest.approx(expected, abs=0.1)


def test_sampling_depends_only_on_the_seed(model_directories, vocabulary, sources):
    def sample_with_seed(seed):
        return EnsembleSearch(model_directories, vocabulary, seed).generate(sources, 1, True)

    assert sample_with_seed(1) == sample_with_seed(1)
    assert sample_with_seed(1) != sample_with_seed(2)


@pytest.mark.parametrize("size", [0, 30, 5000, -3])
def test_truncated_model_is_named(model_directories, vocabulary, tmp_path, size):
    (tmp_path / "model.bin").write_bytes((model_directories[0] / "model.bin").read_bytes()[:size])
    with pytest.raises(LowresError, match="model.bin"):
        EnsembleSearch([tmp_path], vocabulary)
