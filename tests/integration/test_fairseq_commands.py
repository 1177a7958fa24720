"""The commands of docs/fairseq.md, exactly as written there."""

import re
import shlex
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from sacrebleu import corpus_chrf
from support import ROOT, run_fairseq

from lowres.training.checkpoints import load_checkpoint

PAGE = (ROOT / "docs/fairseq.md").read_text().replace("\\\n", " ")
COMMANDS = [shlex.split(line) for line in re.findall(r"^fairseq-.*", PAGE, re.MULTILINE)]
PACKAGE_DATA = (
    "recipes/cpu.yaml",
    "reporting/templates/report.html",
    "scratch/templates/model_card.md",
)


@pytest.fixture
def checkout(demo_run, tmp_path):
    shutil.copytree(demo_run.directory, tmp_path / "runs/demo")
    (tmp_path / "user_dir").symlink_to(ROOT / "user_dir")
    return tmp_path


def run_command(command, directory, *options):
    return run_fairseq(command[0].removeprefix("fairseq-"), *command[1:], *options, cwd=directory)


def test_documented_commands_train_resume_and_generate(checkout, demo_run):
    assert [command[0] for command in COMMANDS] == ["fairseq-train"] * 3 + ["fairseq-generate"]
    for command in COMMANDS[:3]:
        run_command(command, checkout, "--max-update", 3)
    log = run_command(COMMANDS[2], checkout, "--max-update", 5)
    assert "nll_loss" in log
    assert "ppl" in log
    resumed = load_checkpoint(checkout / "runs/by-hand/en-demo/checkpoint_last.pt")
    assert [entry["num_updates"] for entry in resumed["optimizer_history"]] == [3, 5]

    lines = re.findall(r"^D-(\d+)\t.*\t(.*)", run_command(COMMANDS[3], checkout), re.MULTILINE)
    hypotheses = [text for _, text in sorted(lines, key=lambda line: int(line[0]))]
    assert corpus_chrf(hypotheses, [demo_run.read_text("valid", demo_run.language)]).score > 90


@pytest.fixture
def installed_package(checkout, monkeypatch):
    """Makes `lowres`, and the checkout's `user_dir`, those of a built and installed wheel."""
    source_directory = checkout / "source"
    for name in ("lowres", "recipes", "user_dir"):
        shutil.copytree(ROOT / name, source_directory / name)
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source_directory)
    options = ["--no-deps", "--no-build-isolation", "--no-index", "--target", checkout / "site"]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "--quiet", *options, source_directory], check=True
    )
    for name in PACKAGE_DATA:
        assert (checkout / "site/lowres" / name).is_file()
    (checkout / "user_dir").unlink()
    (checkout / "user_dir").symlink_to(checkout / "site/lowres/user_dir")
    monkeypatch.setenv("PYTHONPATH", str(checkout / "site"))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


@pytest.mark.usefixtures("installed_package")
def test_two_workers_load_the_plug_in_and_match_gradient_accumulation(checkout):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        url = f"tcp://127.0.0.1:{probe.getsockname()[1]}"
    command = [*COMMANDS[1], "--max-update", 3, "--precision", "fp32", "--cpu", "--num-workers", 0]
    options = ["--distributed-world-size=2", f"--distributed-init-method={url}"]
    options += ["--distributed-no-spawn", "--distributed-backend=gloo", "--ddp-backend=legacy_ddp"]

    def run_rank(rank):
        run_command(command, checkout, *options, "--save-dir=parallel", "--distributed-rank", rank)

    with ThreadPoolExecutor() as pool:
        list(pool.map(run_rank, (0, 1)))
    run_command(command, checkout, "--update-freq=2", "--save-dir=accumulated")
    weights = [
        load_checkpoint(checkout / name / "checkpoint_last.pt")["model"]
        for name in ("accumulated", "parallel")
    ]
    name = "decoder.layers.0.fc1.weight"
    torch.testing.assert_close(weights[0][name], weights[1][name], atol=1e-4, rtol=0)
