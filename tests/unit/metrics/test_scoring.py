import json
import random
import sys
import unicodedata
from importlib import util

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sacrebleu.metrics import BLEU, CHRF, TER
from sacrebleu.metrics.lib_ter import translation_edit_rate
from support import run_cli, write_text_lines

from lowres import LowresError, score
from lowres.experiments.demo_corpus import generate_sentence_pair
from lowres.languages import find_language
from lowres.metrics.scoring import score_files, score_systems
from lowres.metrics.ter import count_edits

REFERENCES = ["মই আজি বজাৰলৈ গৈছিলোঁ।", "তেওঁ ল'ৰাটোক এখন কিতাপ দিলে।", "আমি কাইলৈ একেলগে ভাত খাম।"]
HAS_BERT_SCORE = bool(util.find_spec("bert_score"))


def generate_sentences(count):
    rng = random.Random(0)
    return [generate_sentence_pair(rng)[0] for _ in range(count)]


def drop_words(lines, rate, seed=0):
    rng = random.Random(seed)
    return [" ".join(word for word in line.split() if rng.random() > rate) for line in lines]


@given(*[st.lists(st.sampled_from("abcdefgh"), max_size=14)] * 2)
def test_ter_equals_sacrebleu(hypothesis, reference):
    assert count_edits(hypothesis, reference) == translation_edit_rate(hypothesis, reference)[0]


@pytest.mark.parametrize("seed", range(6))
def test_ter_equals_sacrebleu_at_its_band_width_and_candidate_limit(seed):
    rng = random.Random(seed)
    reference = [str(rng.randrange(20 * seed + 5)) for _ in range(70)]
    hypothesis = reference[38:] + ["x"] * 10 * seed + reference[: rng.randrange(38)]
    assert count_edits(hypothesis, reference) == translation_edit_rate(hypothesis, reference)[0]


def test_word_metrics_do_not_split_indic_words():
    perfect = score(REFERENCES, REFERENCES)
    assert [perfect[name] for name in ("rouge_l", "ribes", "chrf++", "ter")] == [100, 100, 100, 0]
    # One of four words has a different vowel sign; the remaining three are in order.
    result = score(["মই আজু বজাৰলৈ গৈছিলোঁ।"], REFERENCES[:1])
    assert result["rouge_l"] == pytest.approx(75)
    assert result["ribes"] == pytest.approx(100 * 0.75**0.25)
    assert result["meteor"] == pytest.approx(100 * 0.8 * (1 - 0.5 * (2 / 4) ** 3))
    assert "syn:no" in result["signatures"]["meteor"]


def test_baselines_are_the_copied_source_and_the_shuffled_output():
    result = score(REFERENCES, REFERENCES, ["I went.", "", "We eat."])
    assert result["floors"]["source"]["chrf"] == 0
    assert result["floors"]["shuffled"]["chrf"] < 20
    assert result["warnings"] == []


def test_losing_to_the_copied_source_is_a_warning():
    references = generate_sentences(20)
    result = score(drop_words(references, 0.5), references, drop_words(references, 0.1))
    [warning] = result["warnings"]
    assert warning.startswith("Copying the source scores higher")
    assert f"BLEU {result['floors']['source']['bleu']:.2f} against {result['bleu']:.2f}" in warning


def test_lines_without_a_reference_are_skipped_and_counted():
    result = score([*REFERENCES, "a b c", "d"], [*REFERENCES, "", " \t"])
    assert result["bleu"] == pytest.approx(100)
    assert (result["lines"], result["skipped_lines"]) == (3, 2)
    assert "Skipped 2 line(s)" in result["notes"][0]


def test_a_blank_hypothesis_is_scored():
    assert score(["", "a"], ["b", "a"])["rouge_l"] == 50


@pytest.mark.parametrize("has_gaps", [False, True])
def test_multiple_references_equal_sacrebleu(has_gaps):
    sentences = generate_sentences(30)
    hypotheses = drop_words(sentences, 0.2)
    references = [drop_words(sentences, 0.2, seed) for seed in (1, 2, 3)]
    if has_gaps:
        references[0][::4] = [""] * 8
    result = score(hypotheses, references)
    metrics = {"bleu": BLEU(), "chrf": CHRF(), "chrf++": CHRF(word_order=2), "ter": TER()}
    for name, metric in metrics.items():
        streams = [[line or None for line in lines] for lines in references]
        assert result[name] == pytest.approx(metric.corpus_score(hypotheses, streams).score)
        assert result["signatures"][name] == metric.get_signature().format()


def test_every_ref_option_is_a_reference(tmp_path):
    sentences = generate_sentences(4)
    first = write_text_lines(tmp_path / "a.en", sentences[:2])
    second = write_text_lines(tmp_path / "b.en", sentences[2:])
    hypothesis = write_text_lines(tmp_path / "hyp.en", [sentences[0], sentences[3]])
    process = run_cli("score", "--ref", first, "--ref", second, hypothesis, "--json")
    [result] = json.loads(process.stdout)
    assert [result[name] for name in ("bleu", "ribes", "rouge_l")] == pytest.approx([100] * 3)
    assert "nrefs:2" in result["signatures"]["bleu"]


@pytest.mark.parametrize("line", ["Tha mi a’ dèanamh obair mhòr an-diugh", "মোৰ ঘৰ বহুত দূৰত কোনো"])
@pytest.mark.parametrize("forms", [("NFC", "NFD"), ("NFD", "NFC"), ("NFD", "NFD")])
def test_a_difference_in_unicode_form_is_noted(line, forms):
    hypothesis, reference = (unicodedata.normalize(form, line) for form in forms)
    result = score([hypothesis], [reference])
    assert result["chrf"] == CHRF().corpus_score([hypothesis], [[reference]]).score
    assert ("BLEU 100.00 and chrF 100.00" in "".join(result["notes"])) == (forms[0] != forms[1])


def test_paired_bootstrap_separates_a_better_system_from_an_equal_system():
    references = generate_sentences(100)
    baseline = drop_words(references, 0.3)
    systems = [baseline, baseline, drop_words(references, 0.1)]
    first, equal, better = score_systems(systems, references)
    assert "p_values" not in first.to_dict()
    assert equal.p_values["chrf"] == 1
    assert better.p_values["chrf"] < 0.01


@pytest.mark.parametrize(
    ("hypotheses", "references", "message"),
    [
        (["a", "b"], ["a"], "2 lines.*1 references"),
        (["a"], [["a"], ["a", "b"]], "from 1 to 2 lines"),
        (["a", "b", "c"], [["a", "a"]] * 3, "each with one line per hypothesis"),
        ("a", ["a"], "lists of lines"),
        (["a"], "a", "lists of lines"),
        ([None], ["a"], "Line 1 of the hypotheses is NoneType"),
        (["a", "b"], ["a", ["b"]], "Line 2 of the references is list"),
        (["a"], [" "], "no reference lines"),
        ([], [], "no reference lines"),
    ],
)
def test_invalid_arguments_are_rejected(hypotheses, references, message):
    with pytest.raises(LowresError, match=message):
        score(hypotheses, references)


def test_a_file_with_a_different_line_count_is_named(tmp_path):
    reference = write_text_lines(tmp_path / "r", ["a"])
    longer = write_text_lines(tmp_path / "h", ["a", "b"])
    process = run_cli("score", "--ref", reference, longer, fails=True)
    assert "h has 2 lines" in process.stderr
    assert not process.stdout
    with pytest.raises(LowresError, match="h has 2 lines"):
        score_files([reference], [reference, longer], None, None, [])


def test_missing_bertscore_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "bert_score", None)
    with pytest.raises(LowresError, match="neural extra"):
        score(REFERENCES, REFERENCES, neural=["bertscore"])


@pytest.mark.skipif(not HAS_BERT_SCORE, reason="the neural extra is not installed")
def test_bertscore_of_the_references_is_100():
    result = score(REFERENCES, REFERENCES, neural=["bertscore"], language=find_language("as"))
    assert result["bertscore"] == pytest.approx(100, abs=0.01)
    assert result["floors"]["shuffled"]["bertscore"] < result["bertscore"]
    assert "not trained on Assamese" in result["notes"][0]


@pytest.mark.parametrize(
    ("python", "message"), [("", "Python 3.12 of its own"), (sys.executable, "unbabel-comet")]
)
def test_missing_comet_names_what_to_install(monkeypatch, python, message):
    monkeypatch.setenv("LOWRES_COMET_PYTHON", python)
    with pytest.raises(LowresError, match=message):
        score(REFERENCES, REFERENCES, REFERENCES, neural=["comet"])


COMET_STUB = """
from types import SimpleNamespace

def download_model(name):
    return f"{name}.ckpt"

def load_from_checkpoint(path):
    assert path == "Unbabel/wmt22-comet-da.ckpt"
    return SimpleNamespace(predict=predict)

def predict(samples, gpus, progress_bar):
    assert all(sample["src"].startswith("source") for sample in samples)
    return SimpleNamespace(scores=[0.9 if s["mt"] == s["ref"] else 0.1 for s in samples])
"""


def test_comet_scores_come_from_its_worker_process(monkeypatch, tmp_path):
    write_text_lines(tmp_path / "comet.py", [COMET_STUB])
    write_text_lines(tmp_path / "torch.py", ["class cuda:", "    is_available = bool"])
    write_text_lines(tmp_path / "unbabel_comet-9.9.dist-info/METADATA", ["Version: 9.9"])
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("LOWRES_COMET_PYTHON", sys.executable)
    result = score(
        ["a", "b", "c", "d"],
        [["a", "x", "y", "z"], ["", "b", "c", "z"]],
        [f"source {index}" for index in range(4)],
        neural=["comet"],
        language=find_language("lus"),
    )
    assert result["comet"] == pytest.approx(70)
    assert result["floors"]["source"]["comet"] == pytest.approx(10)
    assert result["signatures"]["comet"] == "model:Unbabel/wmt22-comet-da|unbabel-comet:9.9"
    assert "not trained on Mizo" in result["notes"][0]
