"""Training with placeholders, and translating numbers, listed words and rare words with them."""

import random
import re

import pytest
from support import build_set_arguments, run_cli, write_text_lines

from lowres import LowresError, Translator
from lowres.config.sections import DataConfig
from lowres.corpus.augmentation import WordAligner, make_augmented_pairs
from lowres.corpus.data_paths import DataPaths
from lowres.decoding.ct2_search import CTranslate2Search
from lowres.decoding.options import DecodingOptions
from lowres.experiments.demo_corpus import generate_sentence_pair
from lowres.languages import ENGLISH, find_language
from lowres.run.run import Run
from lowres.scratch.pipeline import ScratchPipeline
from lowres.text.special_tokens import PLACEHOLDERS
from lowres.text.vocabulary import Vocabulary

PLACEHOLDER_SETTINGS = [
    "extra.carry=1",
    "joint.validations=1",
    "joint.dropout=0",
    "network.width=64",
]


def test_english_output_has_no_source_script(tiny_run):
    from_english, into_english = tiny_run.directions
    count_source_characters = into_english.source.count_script_characters
    lines = tiny_run.read_text("train", into_english.source)[:100]
    # Unfiltered, the model of the opposite direction writes that script.
    model_directory = tiny_run.get_trained_model(from_english).ct2_model
    vocabulary = Vocabulary(tiny_run.layout.data.directory)
    sources = [["<2demo>", *vocabulary.encode_source(line)] for line in lines]
    nbest_lists = CTranslate2Search(model_directory, vocabulary).generate(sources, 1, sample=True)
    assert any(count_source_characters("".join(nbest[0].pieces)) for nbest in nbest_lists)

    pipeline = ScratchPipeline(model_directory, tiny_run, into_english, dict, seed=1)
    for options in (DecodingOptions(sample=True), DecodingOptions(beam_size=3)):
        outputs = pipeline.translate(lines, options)
        assert count_source_characters("".join(outputs)) == 0


def test_word_list_with_an_empty_side_is_rejected(tmp_path):
    path = write_text_lines(tmp_path / "words.tsv", ["English\tMizo", "\tkalsan", "\tthei"])
    with pytest.raises(LowresError, match="words.tsv"):
        DataPaths(words=[path]).read_corpus(find_language("lus"), DataConfig())


def test_augmented_pairs_are_parallel():
    rng = random.Random(0)
    clauses = [generate_sentence_pair(rng) for _ in range(3000)]
    pairs = [
        (f"{first[0][:-1]}, {second[0]}", f"{first[1][:-1]}, {second[1]}")
        for first, second in zip(clauses[::2], clauses[1::2], strict=True)
    ]
    augmented = make_augmented_pairs(WordAligner(pairs), ["carry", "short"])
    assert len(augmented["short"]) > 1500
    assert set(augmented["short"]) <= set(clauses)
    for english, foreign in augmented["carry"]:
        assert PLACEHOLDERS & set(english)
        assert PLACEHOLDERS & set(english) == PLACEHOLDERS & set(foreign)


def test_numbers_addresses_and_listed_words_are_translated(tiny_options, tmp_path):
    word_list = write_text_lines(
        tmp_path / "words.tsv", ["English\tdemo", "dragon\tড্রাগন", "robot\tরোবট"]
    )
    settings = build_set_arguments(*PLACEHOLDER_SETTINGS, "joint.updates=600")
    run_cli("prepare", tmp_path / "run", *tiny_options, *settings, "--words", word_list)
    run_cli("finetune", tmp_path / "run")
    translator = Translator(tmp_path / "run")
    test_lines = translator.run.read_text("test", ENGLISH)
    lines = [f"{number * 37} {line}" for number, line in enumerate(test_lines, 1)]
    lines.append("The king helps www.a.in/b, a@b.in and 1 2 3 4 5 6 7 8.")
    for line, output in zip(lines, translator.translate(lines, "demo"), strict=True):
        for expression in re.findall(r"\d+|www\S+b|a@b.in", line):
            assert expression in output
    (output,) = translator.translate(["The dragon helps the robot."], "demo")
    assert output.index("ড্রাগন") < output.index("রোবট")
    contracted, expanded = translator.translate(
        ["The king doesn't help.", "The king does not help."], "demo"
    )
    assert contracted == expanded
    assert translator.translate(["www.a.in"], "demo") == ["www.a.in"]
    assert "words.tsv" in translator.run.list_contrastive_reasons()[0]


def test_undertrained_model_looks_up_rare_words(tiny_options, tmp_path):
    settings = build_set_arguments(*PLACEHOLDER_SETTINGS, "joint.updates=300")
    run_cli("train", tmp_path / "run", *tiny_options, *settings)
    run = Run(tmp_path / "run")
    result = run.load_training_result(run.directions[0])
    untuned_scores = run.load_training_results()["finetune/joint"].best_validation
    assert result.rare_word_threshold > 0
    assert result.valid_scores["chrf"] > untuned_scores["chrf"] + 3

    rng = random.Random(5)
    sources, references = zip(*(generate_sentence_pair(rng) for _ in range(30)), strict=True)
    translator = Translator(run.directory)
    correct_word_count = sum(
        len(set(output.split()) & set(reference.split()))
        for output, reference in zip(translator.translate(sources, "demo"), references, strict=True)
    )
    assert correct_word_count > 30
    # A line of only looked-up words must still get the target's full stop.
    assert translator.translate(["Tiger, goat."], "demo")[0].endswith("।")
