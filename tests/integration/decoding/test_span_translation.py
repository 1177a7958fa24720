"""Protected spans and sentences survive translation by a stored run of each kind."""

import random
import shutil

import pytest
from span_examples import assert_each_expression_once, generate_line
from support import ROOT

from lowres import Translator
from lowres.text.orthography import Orthography
from lowres.text.protected_spans import find_missing_spans

ENGLISH_WORDS = "the old farmer helps weaver in market Sitoki".split()
DEMO_WORDS = "পালি কুশতে হিব জুদো".split()
TOKENIZED_BENGALI = Orthography.learn(["ক , খ ( গ ) ১ % ; ঘ : ঙ . চ ।"])


@pytest.fixture(scope="module")
def load_translator(tmp_path_factory):
    def load_stored_run(name):
        directory = tmp_path_factory.mktemp(name)
        shutil.unpack_archive(ROOT / f"tests/stored_runs/{name}.tar.xz", directory, filter="data")
        return Translator(directory / "run")

    return load_stored_run


@pytest.mark.parametrize(
    ("name", "target", "keywords", "line_count"),
    [
        ("format-1-placeholders", "demo", {}, 30),
        ("format-1-placeholders", "demo", {"sample": True, "spelling": TOKENIZED_BENGALI}, 30),
        ("format-1-placeholders", "en", {"rerank": "mbr"}, 10),
        ("format-1", "demo", {"spelling": TOKENIZED_BENGALI}, 15),
        ("format-1-pretrained", "demo", {"beam": 1}, 3),
    ],
)
def test_each_span_appears_once_and_unchanged(load_translator, name, target, keywords, line_count):
    rng = random.Random(0)
    words = DEMO_WORDS if target == "en" else ENGLISH_WORDS
    examples = [generate_line(rng, words) for _ in range(line_count)]
    outputs = load_translator(name).translate([line for line, _ in examples], target, **keywords)
    for (line, expressions), output in zip(examples, outputs, strict=True):
        assert_each_expression_once(expressions, output)
        assert find_missing_spans(line, output) == []


def test_every_sentence_of_a_short_line_is_translated(load_translator):
    translator = load_translator("format-1-placeholders")
    sentences = ["The weaver calls the farmer.", "The old farmer helps the farmer."]
    expected = translator.translate(sentences, "demo")
    assert translator.translate([" ".join(sentences)], "demo") == [" ".join(expected)]
    html = "".join(f"<p>{sentence}</p>" for sentence in sentences)
    assert translator.translate([html], "demo") == ["".join(f"<p>{text}</p>" for text in expected)]
