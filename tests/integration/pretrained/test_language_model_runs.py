"""A language model in the same stages as any run."""

import shutil
import signal
from dataclasses import replace

import pytest
import tiny_models
import torch
import transformers
from pretrained_support import (
    build_engine,
    build_loader,
    load_card_translator,
    prepare_demo_run,
    train_unfinished_jobs,
)
from span_examples import assert_spans_and_sentences_survive
from support import (
    LOWRES,
    interrupt_after_log_entries,
    load_weights,
    read_log,
    run_cli,
    run_make,
)
from typer.testing import CliRunner

from lowres import LowresError, Translator
from lowres.cli.language_models import app
from lowres.corpus.data_paths import DataPaths
from lowres.experiments import adaptation_comparison
from lowres.languages import ENGLISH
from lowres.pretrained.llm.pipeline import load_llm_pipeline
from lowres.pretrained.records import ProbeResult
from lowres.pretrained.sides import TARGET
from lowres.run.layout import CAUSAL_LM_JOB, JOINT_JOB
from lowres.run.run import Run
from lowres.stages.export import export_runs
from lowres.stages.prepare import PrepareRequest, prepare_run
from lowres.training.jobs import plan_jobs

RECIPE = "llm-interface"
SIZE_SETTINGS = "model.new_tokens=300 model.sequence_tokens=32 training.precision=fp32"
SETTINGS = (
    f"{SIZE_SETTINGS} model.valid_pairs=10 "
    "pretrain.updates=30 pretrain.validations=1 pretrain.learning_rate=0.01 "
    "finetune.updates=100 finetune.validations=2 finetune.learning_rate=0.01"
)
BLOCK_INDICES = set(range(4))


@pytest.fixture(scope="module")
def model_directory(build_once):
    return build_once("tiny-llama", tiny_models.write_language_model)


@pytest.fixture(scope="module")
def run(model_directory, tiny_corpus, build_once):
    def train_run(directory):
        train_unfinished_jobs(
            prepare_demo_run(directory / "run", tiny_corpus, RECIPE, model_directory, SETTINGS)
        )

    return Run(build_once("tiny-llama-run", train_run) / "run")


def test_training_learns_the_language_and_measures_forgetting(run):
    bits = run.load_training_results()[CAUSAL_LM_JOB].bits_per_byte
    assert bits.after["demo"] < bits.before["demo"] / 3
    assert "en" in bits.after
    assert run.load_training_result(run.directions[1]).valid_scores["chrf"] > 10


def test_make_reports_the_probe_and_forgetting(run, tmp_path):
    directory = shutil.copytree(run.directory, tmp_path / "run")
    process = run_make("LANG=demo", f"RUN={directory}", "pretrain", "all")
    assert process.returncode == 0, process.stderr
    page = (directory / "report/report.html").read_text()
    assert "Sentence retrieval" in page
    assert "Forgetting" in page


@pytest.mark.parametrize("method", ["interface", "reasoning", "all", "lora", "ia3"])
def test_frozen_weights_are_unchanged_and_have_no_optimizer_state(run, method):
    job = plan_jobs(run.recipe, run.language)[0]
    job = replace(job, phase=job.phase.model_copy(update={"weights": method}))
    engine = build_engine(run, job)
    engine.train_step()
    engine.train_step()
    loader = build_loader(run)
    before = loader.load_base_model().state_dict()
    after = loader.load_merged_model(job, engine.get_trained_weights()).state_dict()

    changed_keys = {key for key in before if not torch.equal(before[key], after[key])}
    changed_blocks = {int(key.split(".")[2]) for key in changed_keys if ".layers." in key}
    interface_blocks = set(ProbeResult.load(run.layout.data.probe).blocks)
    expected_blocks = {"interface": interface_blocks, "reasoning": BLOCK_INDICES - interface_blocks}
    assert changed_blocks == expected_blocks.get(method, BLOCK_INDICES)
    assert set(engine._optimizer.state) == set(engine.trainable_parameters.values())

    assert "lm_head.weight" in changed_keys
    first_new_id = min(loader.metadata.trained_token_ids[TARGET])
    released_rows = [weights["lm_head.weight"][:first_new_id] for weights in (before, after)]
    assert torch.equal(*released_rows) == (method not in ("interface", "all"))


def test_few_shot_examples_exclude_the_input(run):
    pipeline = load_llm_pipeline(run, run.directions[0], base=False, shot_count=3)
    prompt = pipeline.build_prompt_template([]).prefix
    examples = [line for line in run.read_text("train", ENGLISH) if f": {line}\n" in prompt]
    assert len(examples) == 3
    prompt = pipeline.build_prompt_template([line.upper() for line in examples]).prefix
    assert prompt.count("।") == 3
    assert not any(line in prompt for line in examples)


def test_batching_does_not_change_few_shot_translations(run):
    translator = Translator(run.directory, shots=2)
    lines = run.read_text("test", ENGLISH)[:4]
    expected = [translator.translate([line], "demo")[0] for line in lines]
    assert translator.translate(lines, "demo") == expected


def test_beam_search_generates_the_target_script(run):
    lines = run.read_text("test", ENGLISH)[:4]
    outputs = Translator(run.directory).translate(lines, "demo", beam=2)
    assert not any(map(str.isascii, outputs))


def test_protected_spans_occur_once_and_no_sentence_is_dropped(run):
    assert_spans_and_sentences_survive(Translator(run.directory), tiny_models.ENGLISH_LINES[:3])


@pytest.mark.parametrize("export_format", ["huggingface", "ctranslate2"])
def test_card_code_of_an_export_matches_lowres(run, tmp_path, export_format):
    (directory,) = export_runs([run], export_format, tmp_path / "out")
    line = run.read_text("test", run.language)[0]
    (expected,) = Translator(run.directory).translate([line], "en")
    assert load_card_translator(directory)(line) == expected
    assert len(transformers.AutoTokenizer.from_pretrained(directory)) > 600
    card = (directory / "README.md").read_text()
    assert "interface layers" in card
    assert "vocabulary expansion" in card


def test_two_sharded_processes_match_a_single_process_and_resume(
    model_directory, tiny_corpus, tmp_path
):
    settings = f"{SETTINGS} model.shard=true training.workers=2 pretrain.learning_rate=0.001"
    settings += " model.batch_size=4"
    reference = prepare_demo_run(
        tmp_path / "single", tiny_corpus, RECIPE, model_directory, settings
    )
    sharded = Run(shutil.copytree(reference.directory, tmp_path / "sharded"))
    train_unfinished_jobs(reference, "pretrain")
    interrupt_after_log_entries(
        [*LOWRES, "pretrain", sharded.directory],
        sharded.layout.get_job(CAUSAL_LM_JOB).log,
        5,
        lambda process: process.send_signal(signal.SIGTERM),
        threads=2,
    )
    assert "resuming" in run_cli("pretrain", sharded.directory, threads=2).stderr
    runs = (sharded, reference)
    results = [run.load_training_results()[CAUSAL_LM_JOB] for run in runs]
    assert [result.hardware.process_count for result in results] == [2, 1]
    actual_losses, expected_losses = (
        [entry["loss"] for entry in read_log(run.directory, CAUSAL_LM_JOB)] for run in runs
    )
    assert actual_losses == pytest.approx(expected_losses, abs=2e-3)
    weights = [load_weights(run.directory, CAUSAL_LM_JOB) for run in runs]
    torch.testing.assert_close(*weights, atol=1e-3, rtol=0)


def invoke_probe(model_directory, corpus, output_directory):
    arguments = ["probe", "--lang", "demo", "--data", corpus, "--model", model_directory]
    arguments += ["--out", output_directory, "--set", "language.script=Bengali"]
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def test_probe_prints_a_table_and_writes_json_and_a_plot(model_directory, tiny_corpus, tmp_path):
    assert "block 3" in invoke_probe(model_directory, tiny_corpus, tmp_path)
    assert (tmp_path / "probe.png").read_bytes().startswith(b"\x89PNG")
    assert len(ProbeResult.load(tmp_path / "probe.json").accuracy["paper"]) == 5


def test_probe_and_comparison_refuse_to_replace_a_users_file(
    model_directory, tiny_corpus, tmp_path
):
    for name in ("probe.png", "comparison.md"):
        (tmp_path / name).write_text("the user's")
    with pytest.raises(LowresError, match="probe.png"):
        invoke_probe(model_directory, tiny_corpus, tmp_path)
    request = PrepareRequest("demo", DataPaths([tiny_corpus]))
    with pytest.raises(LowresError, match="comparison.md"):
        adaptation_comparison.compare_adaptation_methods(tmp_path, request, 1, 1, 1)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["the user's"] * 2


def test_comparison_writes_both_tables(model_directory, tiny_corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(adaptation_comparison, "train_stage", train_unfinished_jobs)
    overrides = ["language.script=Bengali", *SIZE_SETTINGS.split(), f"model.name={model_directory}"]
    request = PrepareRequest("demo", DataPaths([tiny_corpus]), None, overrides)
    lines = adaptation_comparison.compare_adaptation_methods(
        tmp_path, request, token_count=1024, update_count=3, pair_count=1
    )
    assert (tmp_path / "comparison.md").read_text().splitlines() == lines
    labels = {line.split(" | ")[0].removeprefix("| ") for line in lines}
    assert {"nothing", "interface", "ia3", "base, with 5 examples", "base, fine-tuned"} <= labels
    assert Run(tmp_path / "base").load_training_results()[JOINT_JOB].shot_count == 5
    assert Run(tmp_path / "base-mt").load_training_results()[JOINT_JOB].shot_count == 0
    assert "1,024 tokens" in lines[-1]
    # Each directory is an ordinary run, which a later `prepare` leaves trained.
    reopened_run = prepare_run(tmp_path / "all", PrepareRequest("demo", DataPaths()))
    assert CAUSAL_LM_JOB in reopened_run.load_training_results()
