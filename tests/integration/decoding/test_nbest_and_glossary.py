"""N-best lists, confidence, glossaries and `translate --out`."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import ROOT, run_cli, write_text_lines

from lowres import Translator

SENTENCE = "The old farmer helps the weaver."
LINES = [SENTENCE, "", "42", "The weaver calls 7 farmers. The farmer helps."]


def unpack_run(name, directory):
    shutil.unpack_archive(ROOT / f"tests/stored_runs/{name}.tar.xz", directory, filter="data")
    return directory / "run"


@pytest.fixture(scope="module")
def run_directory(tmp_path_factory):
    return unpack_run("format-1-placeholders", tmp_path_factory.mktemp("stored"))


@pytest.fixture(scope="module")
def translator(run_directory):
    return Translator(run_directory)


@pytest.mark.parametrize("rerank", ["none", "reverse", "mbr"])
def test_nbest_list_starts_with_the_translation(translator, rerank):
    results = translator.translate_nbest(LINES, "demo", nbest=3, beam=5, rerank=rerank)
    expected = translator.translate(LINES, "demo", beam=5, rerank=rerank)
    assert [result.text for result in results] == expected
    assert len(results[0].hypotheses) == (1 if rerank == "mbr" else 3)
    for line, result in zip(LINES, results, strict=True):
        texts = [hypothesis.text for hypothesis in result.hypotheses]
        scores = [hypothesis.score for hypothesis in result.hypotheses]
        assert result.source == line
        assert texts[0] == result.text
        assert len(set(texts)) == len(texts)
        assert scores == sorted(scores, reverse=True)
        assert 0 <= result.confidence <= 1


def test_out_of_domain_input_has_lower_confidence(translator):
    lines = [SENTENCE, "Why do so few of us ever stop to ask what is in it?"]
    in_domain, out_of_domain = translator.translate_nbest(lines, "demo")
    assert in_domain.confidence > out_of_domain.confidence


@pytest.mark.parametrize("name", ["format-1-placeholders", "format-1", "format-1-pretrained"])
def test_glossary_phrase_appears_once_per_occurrence(name, tmp_path):
    translator = Translator(unpack_run(name, tmp_path))
    glossary = {"OLD farmer": "ঋষি ঐ", "farmer": "ঔষধ"}
    lines = [SENTENCE, " and ".join(["the farmer"] * 25)]
    first, second = translator.translate(lines, "demo", glossary=glossary)
    assert first.count("ঋষি ঐ") == 1
    assert "ঔষধ" not in first
    assert second.count("ঔষধ") == 25
    assert "ঋষি" not in translator.translate([SENTENCE], "demo")[0]


def test_threads_share_a_translator(run_directory, translator):
    shared = Translator(run_directory)
    with ThreadPoolExecutor(4) as executor:
        outputs = list(executor.map(lambda line: shared.translate([line], "demo")[0], LINES * 4))
    assert outputs == translator.translate(LINES * 4, "demo")


def test_command_prints_json_and_nbest_rows(run_directory, tmp_path):
    glossary = write_text_lines(tmp_path / "terms.tsv", ["weaver\tঔষধ"])
    command = ["translate", run_directory, "--to", "demo", "--glossary", glossary, "--beam", 4]
    text = "\n".join(LINES)
    json_rows = run_cli(*command, "--json", "--nbest", 2, text=text).stdout.splitlines()
    results = list(map(json.loads, json_rows))
    assert [result["source"] for result in results] == LINES
    assert "ঔষধ" in results[0]["text"]
    assert run_cli(*command, "--nbest", 2, text=text).stdout.splitlines() == [
        f"{line_number}\t{hypothesis['score']:.4f}\t{hypothesis['text']}"
        for line_number, result in enumerate(results, 1)
        for hypothesis in result["hypotheses"]
    ]


def test_out_writes_text_and_documents_but_spares_user_files(run_directory, translator, tmp_path):
    command = ["translate", run_directory, "--to", "demo"]
    source = write_text_lines(tmp_path / "in.en", LINES)
    output_path = tmp_path / "out.demo"
    run_cli(*command, source, "--out", output_path)
    expected = translator.translate(LINES, "demo")
    assert output_path.read_text().splitlines() == expected
    output_path.write_text("edited")
    assert "Refusing" in run_cli(*command, source, "--out", output_path, fails=True).stderr
    assert output_path.read_text() == "edited"

    page = write_text_lines(tmp_path / "in.html", [f"<p>{SENTENCE}</p>"])
    run_cli(*command, page, "--out", tmp_path / "out.html")
    assert f"<p>{expected[0]}</p>" in (tmp_path / "out.html").read_text()
    pdf = write_text_lines(tmp_path / "in.pdf", ["%PDF"])
    assert ".docx" in run_cli(*command, pdf, "--out", tmp_path / "out.pdf", fails=True).stderr
