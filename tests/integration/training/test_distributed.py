"""Two gloo processes on loopback."""

import os
import shutil
import signal
import subprocess
import sys

import pytest
import torch
from in_process import prepare_demo_run
from support import (
    LOWRES,
    interrupt_after_log_entries,
    list_child_pids,
    load_weights,
    read_log,
    run_cli,
)

from lowres.run.layout import JOINT_JOB
from lowres.run.run import Run

SETTINGS = (
    "training.workers=2",
    "training.precision=fp32",
    "training.checkpoint_seconds=0.001",
    "joint.updates=30",
    "joint.validations=2",
)


def build_cpu_environment(core_count):
    return os.environ | {"OMP_NUM_THREADS": str(core_count), "CUDA_VISIBLE_DEVICES": ""}


@pytest.fixture(scope="module")
def prepared_directory(tiny_corpus, tiny_recipe, tmp_path_factory):
    directory = tmp_path_factory.mktemp("distributed") / "run"
    return prepare_demo_run(directory, tiny_corpus, tiny_recipe, *SETTINGS).directory


@pytest.fixture(scope="module")
def reference_directory(prepared_directory):
    """The same run, trained by a single process with gradient accumulation."""
    directory = shutil.copytree(prepared_directory, prepared_directory.with_name("reference"))
    run_cli("finetune", directory, env=build_cpu_environment(1))
    return directory


@pytest.fixture
def run_directory(prepared_directory, tmp_path):
    return shutil.copytree(prepared_directory, tmp_path / "run")


def assert_two_processes_match_reference(run_directory, reference_directory):
    directories = (reference_directory, run_directory)
    results = [Run(directory).load_training_results()[JOINT_JOB] for directory in directories]
    assert [result.hardware.process_count for result in results] == [1, 2]
    for key in ("update", "target_tokens", "loss"):
        expected, actual = ([entry[key] for entry in read_log(d, JOINT_JOB)] for d in directories)
        assert actual == pytest.approx(expected, abs=2e-3)
    weights = [load_weights(d, JOINT_JOB)["decoder.layers.0.fc1.weight"] for d in directories]
    torch.testing.assert_close(*weights, atol=5e-3, rtol=0)


def test_two_processes_resume_after_a_worker_is_stopped_or_killed(
    run_directory, reference_directory
):
    environment = build_cpu_environment(2)

    def signal_second_worker(entry_count, signal_number):
        return interrupt_after_log_entries(
            [*LOWRES, "finetune", run_directory],
            Run(run_directory).layout.get_job(JOINT_JOB).log,
            entry_count,
            lambda process: os.kill(list_child_pids(process)[1], signal_number),
            env=environment,
        )

    assert signal_second_worker(5, signal.SIGTERM).count("saved.") == 1
    assert "same command resumes" in signal_second_worker(18, signal.SIGKILL)
    stderr = run_cli("finetune", run_directory, env=environment).stderr
    assert stderr.count("resuming at update") == 1
    assert_two_processes_match_reference(run_directory, reference_directory)


def run_torchrun(process_count, *arguments):
    command = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={process_count}"]
    command += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    return subprocess.run(
        [*command, "-m", "lowres", *map(str, arguments)],
        env=build_cpu_environment(1),
        capture_output=True,
        text=True,
    )


def test_torchrun_matches_a_single_process(run_directory, reference_directory):
    process = run_torchrun(2, "finetune", run_directory)
    assert process.returncode == 0, process.stderr
    assert_two_processes_match_reference(run_directory, reference_directory)


def test_torchrun_rejects_indivisible_world_size(run_directory):
    assert "--gpus 3" in run_torchrun(3, "finetune", run_directory).stderr
