"""A pretrained translator in the same stages as any run."""

import shutil
import signal
import zipfile

import pytest
import tiny_models
import torch
from pretrained_support import build_loader, prepare_demo_run, train_unfinished_jobs
from span_examples import assert_spans_and_sentences_survive
from support import (
    LOWRES,
    build_set_arguments,
    interrupt_after_log_entries,
    load_weights,
    run_cli,
    run_make,
)

from lowres import LowresError, Translator
from lowres.config.loader import load_recipe
from lowres.decoding.ct2_search import CTranslate2Search
from lowres.decoding.options import DecodingOptions
from lowres.pretrained.seq2seq import pipeline
from lowres.pretrained.seq2seq.loading import load_seq2seq_tokenizer
from lowres.run.run import Run
from lowres.utils.files import read_json

RECIPE = "indictrans2-lora"
SETTINGS = (
    "finetune.updates=400 finetune.validations=1 model.valid_pairs=10 finetune.learning_rate=0.004 "
    "finetune.weights=all model.accumulation=1 decoding.beam=2 training.precision=fp32"
)


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("indictrans2")
    tiny_models.write_indictrans(directory / "en-indic", distilled=True)
    tiny_models.write_indictrans(directory / "indic-en", distilled=False, into_english=True)
    return directory


@pytest.fixture(scope="module")
def run(model_directory, tiny_corpus, tmp_path_factory):
    directory = tmp_path_factory.mktemp("adapted")
    return train_unfinished_jobs(
        prepare_demo_run(directory, tiny_corpus, RECIPE, model_directory, SETTINGS)
    )


@pytest.fixture
def missing_base_model(run, model_directory):
    moved_directory = model_directory.rename(model_directory.with_name("moved"))
    yield
    moved_directory.rename(model_directory)


def contains_bengali(text):
    return any("\u0980" <= character <= "\u09ff" for character in text)


def test_make_builds_a_contrastive_submission(run, model_directory, tiny_corpus):
    variables = {
        "LANG": "demo",
        "DATA": tiny_corpus,
        "RUN": run.directory,
        "RECIPE": RECIPE,
        "MODEL": model_directory,
        "SET": f"language.script=Bengali {SETTINGS}",
        "TEAM": "T",
        "TESTS": tiny_corpus / "tests",
    }
    assignments = [f"{name}={value}" for name, value in variables.items()]
    process = run_make(*assignments, "evaluate-base", "all")
    assert process.returncode == 0, process.stderr
    with zipfile.ZipFile(run.directory / "submission/T.zip") as archive:
        assert "T_contrastive1_en_to_demo.txt" in archive.namelist()
    assert "all weights" in (run.directory / "submission/T_system_description.md").read_text()
    assert "pretrained model: " in run.layout.checklist_markdown.read_text()
    assert "valid+base" in (run.directory / "report/report.html").read_text()
    base_scores = read_json(run.layout.get_evaluation("valid+base").scores)
    scores = read_json(run.layout.get_evaluation("valid").scores)
    for direction in map(str, run.directions):
        assert scores[direction]["chrf"] > base_scores[direction]["chrf"] + 5


def test_neither_the_run_nor_its_student_can_be_primary(run, tiny_options, tiny_corpus, tmp_path):
    student_directory = tmp_path / "run"
    settings = build_set_arguments(
        "joint.updates=2",
        "backtranslate.updates=2",
        "backtranslate.sentences=20",
        f"backtranslate.teacher={run.directory}",
    )
    run_cli("prepare", student_directory, *tiny_options, *settings)
    run_cli("backtranslate", student_directory)
    shard = read_json(student_directory / "backtranslate/round-1/pairs/mono.demo.sampled.0.json")
    synthetic_lines, original_lines, _ = zip(*shard, strict=True)
    expected = Translator(run.directory).translate(original_lines, "en")
    assert list(map(str.lower, synthetic_lines)) == list(map(str.lower, expected))
    for directory in (run.directory, student_directory):
        options = ["--team", "T", "--tests", tiny_corpus / "tests", "--primary", directory]
        assert "cannot be primary" in run_cli("submit", *options, fails=True).stderr


def test_translation_needs_no_base_model_and_keeps_every_line(run, missing_base_model):
    lines = ["", "12", "the king helps the queen " * 60, "x" * 3000, "See www.a.in today."]
    outputs = Translator(run.directory).translate(lines, "demo")
    assert outputs[:2] == ["", "12"]
    assert all(map(contains_bengali, outputs[2:]))
    assert "www.a.in" in outputs[4]
    with pytest.raises(LowresError, match="Put it back"):
        Translator(run.directory, base=True).translate(lines, "demo")


def test_protected_spans_occur_once_and_no_sentence_is_dropped(run):
    assert_spans_and_sentences_survive(Translator(run.directory), tiny_models.ENGLISH_LINES[:3])


@pytest.fixture
def gpu_without_cublas(monkeypatch):
    """Make every input large enough for a GPU that torch can use but CTranslate2 cannot."""

    def build_fallback_search(model_directory, vocabulary, build_torch_search):
        return build_torch_search()

    monkeypatch.setattr(pipeline, "GPU_SEGMENTS", 0)
    monkeypatch.setattr(pipeline, "build_gpu_search", build_fallback_search)


def test_gpu_fallback_without_the_base_model_translates_on_the_cpu(run, request):
    lines = tiny_models.ENGLISH_LINES[:3]
    expected = Translator(run.directory).translate(lines, "demo")
    request.getfixturevalue("gpu_without_cublas")
    request.getfixturevalue("missing_base_model")
    assert Translator(run.directory).translate(lines, "demo") == expected


def test_gpu_fallback_returns_scored_nbest_lists(run, gpu_without_cublas):
    direction = run.directions[0]
    fallback = pipeline.load_seq2seq_pipeline(run, direction, base=False)
    tokenizer = load_seq2seq_tokenizer(build_loader(run).tokenizer_directory, direction)
    source = tokenizer.encode_source(tiny_models.ENGLISH_LINES[0])
    (nbest,) = fallback.search([source], DecodingOptions(beam_size=4))
    assert len({tuple(hypothesis.pieces) for hypothesis in nbest}) > 1
    ct2_search = CTranslate2Search(run.get_trained_model(direction).ct2_model, tokenizer)
    expected = ct2_search.score_pairs([(source, hypothesis.text_pieces) for hypothesis in nbest])
    # The stored CTranslate2 model is quantized.
    assert [hypothesis.log_probability for hypothesis in nbest] == pytest.approx(expected, rel=0.05)


def test_missing_ctranslate2_model_is_reported(run, tmp_path):
    copy = Run(shutil.copytree(run.directory, tmp_path / "run"))
    shutil.rmtree(copy.get_trained_model(copy.directions[0]).ct2_model)
    with pytest.raises(LowresError, match="ctranslate2.* is missing"):
        Translator(copy.directory).translate(["The king."], "demo")


def test_full_finetuning_resumes_at_a_different_world_size(model_directory, tiny_corpus, tmp_path):
    settings = f"{SETTINGS} finetune.updates=100"
    settings += " model.directions=into_english training.workers=2"
    job_name = "finetune/demo-en"
    reference = prepare_demo_run(tmp_path / "whole", tiny_corpus, RECIPE, model_directory, settings)
    interrupted = Run(shutil.copytree(reference.directory, tmp_path / "interrupted"))
    train_unfinished_jobs(reference)
    job_layout = interrupted.layout.get_job(job_name)
    interrupt_after_log_entries(
        [*LOWRES, "finetune", interrupted.directory],
        job_layout.log,
        5,
        lambda process: process.send_signal(signal.SIGTERM),
        threads=2,
    )
    assert 0 < torch.load(job_layout.last_checkpoint)["update"] < 100
    results = train_unfinished_jobs(interrupted).load_training_results()
    assert results[job_name].best_validation["update"] == 100
    torch.testing.assert_close(
        load_weights(interrupted.directory, job_name),
        load_weights(reference.directory, job_name),
        atol=2e-3,
        rtol=0,
    )


def test_time_budget_lowers_the_update_count(model_directory, tiny_corpus, tmp_path):
    settings = "model.directions=into_english minutes=0.2"
    run = prepare_demo_run(tmp_path, tiny_corpus, RECIPE, model_directory, settings)
    assert 5 <= run.recipe.finetune.updates < 5000
    assert load_recipe(RECIPE).finetune.max_updates == 100_000
