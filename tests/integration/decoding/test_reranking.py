"""Ensembles, noisy channel reranking and the repetition filter, with trained models."""

import shutil

import pytest
from sacrebleu import corpus_chrf
from support import run_cli

from lowres import Translator
from lowres.decoding.ct2_search import CTranslate2Search
from lowres.decoding.reranking import NoisyChannelReranker, RepetitionFilter
from lowres.decoding.search import SearchConstraints
from lowres.languages import ENGLISH
from lowres.text.repetition import has_repetition
from lowres.text.vocabulary import Vocabulary


@pytest.fixture(scope="module")
def vocabulary(demo_run):
    return Vocabulary(demo_run.layout.data.directory)


@pytest.fixture(scope="module")
def sources(demo_run, vocabulary):
    lines = demo_run.read_text("test", ENGLISH)[:30]
    return [["<2demo>", *vocabulary.encode_source(line)] for line in lines]


@pytest.fixture(scope="module")
def model_directories(demo_run):
    """The models from and into English."""
    return [demo_run.get_trained_model(direction).ct2_model for direction in demo_run.directions]


@pytest.fixture(scope="module")
def models(model_directories, vocabulary):
    return [CTranslate2Search(directory, vocabulary) for directory in model_directories]


def test_reverse_model_widens_the_margin_of_the_best_hypothesis(models, sources):
    def sum_margins(search):
        nbest_lists = search.generate(sources, 2, False)
        return sum(best.log_probability - second.log_probability for best, second in nbest_lists)

    forward_model, reverse_model = models
    reranker = NoisyChannelReranker(forward_model, reverse_model, "<2en>")
    assert sum_margins(reranker) > sum_margins(forward_model) + 10


def test_repetitive_hypotheses_are_filtered(models, model_directories, vocabulary):
    # A penalty below 1 rewards repetition, so the test does not depend on how training went.
    constraints = SearchConstraints(repetition_penalty=0.1)
    repetitive = CTranslate2Search(model_directories[0], vocabulary, constraints=constraints)
    words = ("king", "dog", "market", "help", "old", "today")
    lines = [f"{word} " * 3 + "the" for word in words]
    lines += [" ".join(words[index:] + words[:index]) for index in range(len(words))]
    sources = [["<2demo>", *vocabulary.encode_source(line)] for line in lines]

    def count_repetitive_hypotheses(search):
        return sum(
            has_repetition(vocabulary.decode(hypothesis.pieces))
            for hypotheses in search.generate(sources, 8, False)
            for hypothesis in hypotheses
        )

    assert count_repetitive_hypotheses(repetitive) > 0
    assert count_repetitive_hypotheses(RepetitionFilter(repetitive, models[0], vocabulary)) == 0


def test_ensemble_and_rerank_options_take_effect(demo_run, model_directories, tmp_path):
    # The second member's model is the opposite direction's, so its scores differ.
    member = shutil.copytree(demo_run.directory, tmp_path / "member")
    member_model = member / model_directories[0].relative_to(demo_run.directory)
    shutil.copytree(model_directories[1], member_model, dirs_exist_ok=True)
    lines = demo_run.read_text("test", ENGLISH)[:10]
    translator = Translator(demo_run.directory)

    def sum_scores(translator, **keywords):
        results = translator.translate_nbest(lines, "demo", **keywords)
        return sum(result.hypotheses[0].score for result in results)

    assert sum_scores(Translator(demo_run.directory, member)) < sum_scores(translator)
    assert sum_scores(translator, rerank="reverse") < sum_scores(translator)
    (result,) = translator.translate_nbest(lines[:1], "demo", nbest=2, rerank="mbr")
    assert len(result.hypotheses) == 1


@pytest.mark.parametrize("rerank", ["reverse", "mbr"])
def test_reranked_ensemble_translates_accurately(demo_run, rerank):
    options = ["--with", demo_run.directory, "--rerank", rerank, "--to", "demo"]
    text = "\n".join(demo_run.read_text("test", ENGLISH)[:30])
    outputs = run_cli("translate", demo_run.directory, *options, text=text).stdout.splitlines()
    assert corpus_chrf(outputs, [demo_run.read_text("test", demo_run.language)[:30]]).score > 90
