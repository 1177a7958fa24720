import json
import os
import pty
import subprocess

from in_process import prepare_demo_run
from support import LOWRES, read_log

SHOW_CURSOR = b"\x1b[?25h"


def test_demo_learns_its_language_and_writes_every_result(demo_output):
    directory, process = demo_output
    scores = json.loads((directory / "evaluate/test/scores.json").read_text())
    assert min(direction_scores["chrf"] for direction_scores in scores.values()) >= 90
    for name in ("submission/Demo.zip", "report/report.html", "checklist.md"):
        assert (directory / name).is_file()
    assert "made-up" in process.stdout
    assert "make LANG=mz" in process.stdout
    assert "tokens/s" in process.stderr
    assert "\x1b" not in process.stderr


def test_each_job_has_a_cumulative_log(demo_run):
    results = demo_run.load_training_results()
    expected_names = [
        "pretrain/denoising",
        "finetune/joint",
        "finetune/en-demo",
        "finetune/demo-en",
    ]
    assert list(results) == expected_names
    for name, result in results.items():
        entries = read_log(demo_run.directory, name)
        for key in ("update", "target_tokens", "seconds"):
            values = [entry[key] for entry in entries]
            assert values == sorted(set(values))
        assert entries[-1]["update"] == result.update_count
        assert entries[-1]["target_tokens"] == result.target_token_count


def test_terminal_shows_a_progress_bar(tiny_corpus, tiny_recipe, tmp_path):
    prepare_demo_run(tmp_path, tiny_corpus, tiny_recipe, "joint.updates=12", "joint.validations=1")
    controller, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    command = [*LOWRES, "finetune", tmp_path]
    with subprocess.Popen(command, stderr=terminal, env=environment) as process:
        os.close(terminal)
        screen = b""
        while b"12/12" not in screen:
            screen += os.read(controller, 4096)
        process.terminate()
        while process.poll() is None and SHOW_CURSOR not in screen:
            screen += os.read(controller, 4096)
    os.close(controller)
    assert "━" in screen.decode(errors="ignore")
    assert b"left" in screen
