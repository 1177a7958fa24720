import os
import resource
import shutil
import signal
from itertools import product

import pytest
import torch
from in_process import prepare_demo_run, train_in_process
from sacrebleu import corpus_chrf
from support import (
    LOWRES,
    interrupt_after_log_entries,
    list_child_pids,
    load_weights,
    read_log,
    run_cli,
    write_text_lines,
)

from lowres import LowresError, Translator
from lowres.config.loader import load_recipe
from lowres.corpus.data_paths import DataPaths
from lowres.run.layout import JOINT_JOB
from lowres.run.records import DataSummary
from lowres.run.run import lock_directory
from lowres.scratch.budget import _Planner
from lowres.stages.evaluate import evaluate_run
from lowres.stages.export import export_runs
from lowres.stages.prepare import PrepareRequest, prepare_run
from lowres.training.checkpoints import load_checkpoint
from lowres.training.state import TrainerState
from lowres.utils.sampling import sample_evenly


@pytest.fixture
def prepare_tiny_run(tiny_corpus, tiny_recipe, tmp_path):
    """Return a function that prepares the tiny recipe with overrides."""
    return lambda *overrides: prepare_demo_run(
        tmp_path / "run", tiny_corpus, tiny_recipe, *overrides
    )


@pytest.fixture
def tiny_run_directory(tiny_run, tmp_path):
    return shutil.copytree(tiny_run.directory, tmp_path / "copy")


def read_log_without_times(directory):
    return [entry | {"seconds": None} for entry in read_log(directory, JOINT_JOB)]


def terminate_parent(process):
    process.send_signal(signal.SIGTERM)


def kill_parent(process):
    process.kill()


def kill_parent_and_workers(process):
    for pid in (*list_child_pids(process), process.pid):
        os.kill(pid, signal.SIGKILL)


def test_interrupted_run_equals_uninterrupted_run(tiny_run, tiny_options, tmp_path):
    directory = tmp_path / "run"
    command = ["train", directory, *tiny_options, "--set", "training.checkpoint_seconds=0.001"]
    interruptions = {8: terminate_parent, 23: kill_parent_and_workers, 42: kill_parent}
    for entry_count, interrupt in interruptions.items():
        log_path = directory / JOINT_JOB / "log.jsonl"
        interrupt_after_log_entries([*LOWRES, *command], log_path, entry_count, interrupt)
    assert "resuming at update" in run_cli(*command).stderr

    assert [entry["update"] for entry in read_log(directory, JOINT_JOB)] == list(range(1, 61))
    assert read_log_without_times(directory) == read_log_without_times(tiny_run.directory)
    expected_weights = load_weights(tiny_run.directory, JOINT_JOB)
    torch.testing.assert_close(load_weights(directory, JOINT_JOB), expected_weights, atol=0, rtol=0)
    assert not list(directory.rglob("checkpoint_last.pt"))


def test_validation_preserves_the_thread_count(prepare_tiny_run, monkeypatch):
    # CTranslate2 sets OpenMP's thread count to 1, so the test needs more than that.
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    run = prepare_tiny_run("joint.updates=2", "joint.validations=1", "training.valid_pairs=2")
    train_in_process(run.directory)
    assert run.load_training_results()[JOINT_JOB].hardware.thread_count == 2


def test_repeated_command_changes_nothing(tiny_run_directory, tiny_options):
    paths = [path for path in tiny_run_directory.glob("*/*/*") if path.suffix]
    before = [path.stat().st_mtime_ns for path in paths]
    assert "already trained" in run_cli("train", tiny_run_directory, *tiny_options).stderr
    run_cli("train", tiny_run_directory, "--lang", "DEMO")
    assert [path.stat().st_mtime_ns for path in paths] == before


def test_changed_settings_are_named(tiny_run_directory, tiny_options):
    changes = ["--seed", 2, "--set", "network.ffn=8"]
    process = run_cli("train", tiny_run_directory, *tiny_options, *changes, fails=True)
    assert "seed: 1 -> 2" in process.stderr
    assert "network.ffn: 64 -> 8" in process.stderr


def test_changed_data_is_named_and_moved_data_is_accepted(
    tiny_run_directory, tiny_corpus, tmp_path
):
    moved_corpus = shutil.copytree(tiny_corpus, tmp_path / "moved")
    late_tests = write_text_lines(tmp_path / "en-demo.txt", ["The king."])
    sources = DataPaths([moved_corpus], tests=[late_tests])
    prepare_run(tiny_run_directory, PrepareRequest("demo", sources))
    (moved_corpus / "mono.en").write_text("Something else.\n")
    with pytest.raises(LowresError, match="mono.en is new"):
        prepare_run(tiny_run_directory, PrepareRequest("demo", DataPaths([moved_corpus])))


@pytest.mark.parametrize("objective", ["denoising", "causal_lm"])
def test_pretraining_lowers_the_first_fine_tuning_loss(
    tiny_run, tiny_corpus, tiny_recipe, tmp_path, objective
):
    ignore = shutil.ignore_patterns("mono.demo")
    corpus = shutil.copytree(tiny_corpus, tmp_path / "corpus", ignore=ignore)
    overrides = [f"pretrain.objective={objective}", "joint.updates=0", "finetune.updates=1"]
    overrides.append("training.valid_pairs=2")
    run = prepare_demo_run(tmp_path / "run", corpus, tiny_recipe, *overrides)
    assert "pretraining on its side of the training pairs" in train_in_process(run.directory)
    baseline_loss = read_log(tiny_run.directory, JOINT_JOB)[0]["loss"]
    for direction in run.directions:
        assert read_log(run.directory, f"finetune/{direction}")[0]["loss"] < baseline_loss - 1.5


def test_minutes_become_recorded_update_counts(prepare_tiny_run):
    overrides = ["joint.updates=null", "joint.share=3", "finetune.updates=null"]
    recipe = prepare_tiny_run(*overrides, "training.max_epochs=9999", "minutes=1").recipe
    assert recipe.finetune.updates > 5
    assert recipe.joint.updates / (2 * recipe.finetune.updates) == pytest.approx(3, rel=0.2)


def test_validation_is_sampled_only_when_it_exceeds_the_time_budget():
    def plan_validation(minutes, pair_counts, *overrides):
        recipe = load_recipe("cpu", [f"minutes={minutes}", *overrides])
        phases = [recipe.pretrain, recipe.joint, recipe.finetune]
        summaries = [DataSummary.model_construct(valid_pair_count=count) for count in pair_counts]
        return _Planner(recipe, summaries)._plan_validation(
            phases, 0.04
        ), recipe.training.valid_pairs

    for minutes, pair_counts in product((2, 4, 30, 60), ([50], [1000], [20_000], [300, 3000])):
        seconds, sample_size = plan_validation(minutes, pair_counts)
        assert seconds <= 20 * minutes or sample_size == 100
        assert sample_size is None or 100 <= sample_size < max(pair_counts)
    assert plan_validation(30, [1000])[1] is None
    assert 300 < plan_validation(4, [1000])[1] < 500
    assert plan_validation(4, [1000], "training.valid_pairs=900")[1] == 900


def test_tuning_uses_a_validation_sample_and_evaluation_every_pair(prepare_tiny_run, tmp_path):
    run = prepare_tiny_run("training.valid_pairs=7")
    train_in_process(run.directory)
    direction = run.directions[0]
    sources = run.read_text("valid", direction.source)
    references = run.read_text("valid", direction.target)
    result = run.load_training_result(direction)
    assert result.valid_pair_count == 7 < len(sources)

    translator = Translator(run.directory)
    hypotheses = translator.translate(sample_evenly(sources, 7), direction.target.code)
    expected_chrf = corpus_chrf(hypotheses, [sample_evenly(references, 7)]).score
    assert result.valid_scores["chrf"] == pytest.approx(expected_chrf)
    evaluations = [evaluation for evaluation in evaluate_run(run) if evaluation.name == "valid"]
    assert {len(evaluation.outputs) for evaluation in evaluations} == {len(sources)}
    card = export_runs([run], "ctranslate2", tmp_path / "out")[0] / "README.md"
    assert "On 7 validation pairs" in card.read_text()


def test_training_stops_early(prepare_tiny_run):
    overrides = ["joint.learning_rate=1e-12", "joint.validations=20", "training.patience=2"]
    run = prepare_tiny_run(*overrides, "training.valid_pairs=2")
    assert "stopped early, at update 9" in train_in_process(run.directory)


def test_trainer_state_keeps_the_best_validation():
    state = TrainerState()
    scores = [1, 3, 2, 2]
    is_best = [state.record_validation(update, {}, score) for update, score in enumerate(scores)]
    assert is_best == [True, True, False, False]
    assert state.best_validation == {"update": 1}
    assert state.validations_since_best == 2


def test_non_finite_loss_is_reported(prepare_tiny_run, tmp_path):
    run = prepare_tiny_run("joint.learning_rate=1e30")
    with pytest.raises(LowresError, match="no longer finite"):
        train_in_process(run.directory)
    assert not list(tmp_path.rglob("crash.pt"))


def test_non_finite_weights_are_never_checkpointed(prepare_tiny_run):
    # Losses are read at every sixth update of these 1,000, and a checkpoint follows every update.
    settings = ("joint.updates=1000", "training.checkpoint_seconds=0.000001")
    run = prepare_tiny_run("joint.learning_rate=1e30", *settings)
    with pytest.raises(LowresError, match="no longer finite"):
        train_in_process(run.directory)
    weights = load_checkpoint(run.layout.get_job(JOINT_JOB).last_checkpoint)["model"]
    assert all(weight.isfinite().all() for weight in weights.values())


def test_failed_write_is_reported_and_leaves_no_partial_file(prepare_tiny_run, tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, 150_000))

    run = prepare_tiny_run()
    process = run_cli("finetune", run.directory, fails=True, preexec_fn=limit_file_size)
    assert "disk full" in process.stderr
    assert not list(tmp_path.rglob("*.pt*"))


def test_locked_run_is_refused(tiny_run_directory):
    with lock_directory(tiny_run_directory):
        assert "Another process" in run_cli("finetune", tiny_run_directory, fails=True).stderr
