"""A run stored by each released format must open, resume and translate as it did when stored.

Where present, NAME.json beside NAME.tar.xz holds the output of release 0.6.1.
The runs are trained on generated text only. Never regenerate these files with a later release.
"""

import json
import shutil

import pytest
from support import ROOT, run_cli

from lowres import LowresError, Translator

ARCHIVE_DIRECTORY = ROOT / "tests/stored_runs"
# Absolute, in nats per token. Floating-point kernels differ between CPU instruction sets.
LOSS_TOLERANCE = 1e-3


@pytest.fixture
def unpack_run(tmp_path, monkeypatch):
    """Return a function that unpacks an archive by name and returns its run directory."""
    # The language model run refers to its base model by the relative path `model`.
    monkeypatch.chdir(tmp_path)

    def unpack_archive(name):
        shutil.unpack_archive(ARCHIVE_DIRECTORY / f"{name}.tar.xz", tmp_path, filter="data")
        return tmp_path / "run"

    return unpack_archive


def read_expected_output(name):
    return json.loads((ARCHIVE_DIRECTORY / f"{name}.json").read_text(encoding="utf-8"))


def assert_expected_translations(run_directory, name):
    translator = Translator(run_directory)
    expected = read_expected_output(name)["translations"]
    actual = {}
    for target_language, translations in expected.items():
        sources = list(translations)
        hypotheses = translator.translate(sources, to=target_language)
        actual[target_language] = dict(zip(sources, hypotheses, strict=True))
    assert actual == expected


@pytest.mark.parametrize("name", ["format-1-placeholders", "format-1-language-model"])
def test_finished_run_reproduces_its_translations(unpack_run, name):
    assert_expected_translations(unpack_run(name), name)


def test_interrupted_run_reproduces_its_losses_and_translations(unpack_run):
    name = "format-1-interrupted"
    run_directory = unpack_run(name)
    assert "joint: resuming" in run_cli("train", run_directory, "--lang", "demo").stderr

    expected_entries = read_expected_output(name)["final_log_entries"]
    log_lines = (run_directory / "finetune/joint/log.jsonl").read_text().splitlines()
    entries = [json.loads(line) for line in log_lines[-len(expected_entries) :]]
    for entry, expected in zip(entries, expected_entries, strict=True):
        assert entry["update"] == expected["update"]
        assert entry["target_tokens"] == expected["target_tokens"]
        assert entry["loss"] == pytest.approx(expected["loss"], abs=LOSS_TOLERANCE)
    assert_expected_translations(run_directory, name)


def test_format_1_resumes_translates_and_reports(unpack_run, tmp_path):
    # It was stored with en-demo finished and demo-en interrupted.
    run_directory = unpack_run("format-1")
    checkpoint_path = run_directory / "finetune/en-demo/checkpoint_best.pt"
    checkpoint_bytes = checkpoint_path.read_bytes()
    assert "demo-en: resuming" in run_cli("train", run_directory, "--lang", "demo").stderr
    assert checkpoint_path.read_bytes() == checkpoint_bytes
    assert Translator(run_directory).translate(["The king."], to="demo")[0].endswith("।")
    run_cli("report", run_directory)
    run_cli("checklist", run_directory)
    run_cli("export", run_directory, "--format", "ctranslate2", "--out", tmp_path / "exported")


def test_format_1_pretrained_translator_translates_and_reports(unpack_run):
    run_directory = unpack_run("format-1-pretrained")
    (hypothesis,) = Translator(run_directory).translate(["The king."], to="demo")
    assert any("\u0980" <= character <= "\u09ff" for character in hypothesis)  # Bengali block
    run_cli("checklist", run_directory)


def test_newer_format_is_rejected(unpack_run):
    run_directory = unpack_run("format-1")
    (run_directory / "run.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(LowresError, match="format 99"):
        Translator(run_directory)
