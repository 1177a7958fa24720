"""The minimum length ratio: its effect on the search, and its tuning."""

import shutil

import pytest
from support import load_weights

from lowres import Translator
from lowres.config.sections import DecodingConfig
from lowres.decoding.ct2_search import CTranslate2Search
from lowres.decoding.options import DecodingOptions
from lowres.decoding.search import SearchConstraints
from lowres.languages import ENGLISH
from lowres.scratch.decoding_tuning import tune_output_length
from lowres.scratch.pipeline import ScratchPipeline
from lowres.scratch.torch_search import TorchSearch
from lowres.text.vocabulary import Vocabulary
from lowres.training.validation import Validator
from lowres.utils.files import read_json, write_json

JOB_NAME = "finetune/en-demo"


def test_both_searches_respect_the_minimum_length_in_any_batch(demo_run):
    vocabulary = Vocabulary(demo_run.layout.data.directory)
    model_directory = demo_run.layout.get_job(JOB_NAME).ct2_model
    lines = demo_run.read_text("test", ENGLISH)[:12]
    sources = [["<2demo>", *vocabulary.encode_source(line)] for line in lines]
    constraints = SearchConstraints(min_length_ratio=3)
    constrained = CTranslate2Search(model_directory, vocabulary, constraints=constraints)
    unconstrained = CTranslate2Search(model_directory, vocabulary)
    weights = load_weights(demo_run.directory, JOB_NAME)
    heads = demo_run.recipe.network.heads
    for search in (constrained, TorchSearch(weights, heads, vocabulary, "cpu", constraints)):
        for source, hypotheses in zip(sources, search.generate(sources, 2), strict=True):
            min_length = min(len(hypothesis.text_pieces) for hypothesis in hypotheses)
            assert min_length >= 12 * (len(source) // 4 - 1)
    batched = constrained.generate(sources, 2)
    for source, hypotheses in zip(sources, batched, strict=True):
        # On some CPUs the batch's shape changes the last bit of a score.
        expected = [(pieces, pytest.approx(score, abs=1e-4)) for pieces, score, *_ in hypotheses]
        assert [hypothesis[:2] for hypothesis in constrained.generate([source], 2)[0]] == expected
    assert batched != unconstrained.generate(sources, 2)
    assert constrained.generate(sources, 1) == unconstrained.generate(sources, 1)


def test_translator_uses_the_tuned_minimum_length(demo_run, tmp_path):
    directory = shutil.copytree(demo_run.directory, tmp_path / "run")
    result = read_json(directory / JOB_NAME / "result.json")
    assert result["length_floor"] == 0
    assert result["length_ratio"] == pytest.approx(1, abs=0.03)
    write_json(directory / JOB_NAME / "result.json", result | {"length_floor": 3})
    lines = demo_run.read_text("test", ENGLISH)[:20]
    unconstrained = "".join(Translator(demo_run.directory).translate(lines, "demo"))
    constrained = "".join(Translator(directory).translate(lines, "demo"))
    assert len(constrained) > 1.2 * len(unconstrained)


def test_minimum_length_is_raised_only_where_it_helps(demo_run):
    direction = demo_run.directions[0]
    sources = demo_run.read_text("test", direction.source)[:40]
    references = demo_run.read_text("test", direction.target)[:40]
    searched_ratios = []

    class RecordingPipeline(ScratchPipeline):
        def search(self, sources, options):
            searched_ratios.append(options.min_length_ratio)
            return super().search(sources, options)

    model_directory = demo_run.layout.get_job(JOB_NAME).ct2_model
    pipeline = RecordingPipeline(model_directory, demo_run, direction, dict)

    def tune_ratio(references, reference_length_ratio, **settings):
        searched_ratios.clear()
        validator = Validator(sources, references)
        config = DecodingConfig(**settings)
        result = tune_output_length(
            validator, pipeline, config, DecodingOptions(), reference_length_ratio
        )
        return result.min_length_ratio

    assert tune_ratio(references, 3) == 0
    assert searched_ratios == [0]
    long_references = pipeline.translate(sources, DecodingOptions(5, min_length_ratio=2.7))
    assert tune_ratio(long_references, 3) == 2.7
    assert tune_ratio([f"{line} x" for line in references], 30) == 0
    assert searched_ratios == [0, 27]
    assert tune_ratio(long_references, 3, length_floor=1) == 1
    assert searched_ratios == [1]


def test_padding_that_raises_chrf_more_than_it_lowers_bleu_is_not_selected():
    references = ["the king went up to the house of his father with all the people"]
    exact = "the king went up a b c d e f g h i j"
    padded = "the king went up houses fathers peoples x y z q r s t u v w k l m n o p a b c d e"

    class PaddingPipeline:
        def sweep_length_penalties(self, lines, options, length_penalties):
            return [[padded if penalty > 1 else exact] for penalty in length_penalties]

    def compute_scores(**settings):
        validator = Validator(["source"], references)
        return validator.tune_length_penalty(PaddingPipeline(), DecodingConfig(**settings))["valid"]

    exact_scores = compute_scores(length_penalty=1)
    assert sum(compute_scores(length_penalty=2).values()) > sum(exact_scores.values())
    assert compute_scores() == exact_scores
