"""SIGKILL at random moments of any stage loses nothing and changes no translation."""

import os
import random
import signal
import subprocess
import time
from contextlib import suppress

from in_process import prepare_demo_run, train_in_process
from support import LOWRES, build_set_arguments, run_cli

from lowres.stages.evaluate import evaluate_run

KILL_COUNT = int(os.environ.get("LOWRES_TEST_KILLS", "5"))
# A kill follows the appearance of one of these paths by at most that many seconds.
MAX_DELAYS = {
    "run.json": 0.3,
    ".data.partial": 0.2,
    "pretrain/denoising/checkpoint_last.pt": 0.3,
    "finetune/joint/checkpoint_last.pt": 0.5,
    "finetune/en-demo/checkpoint_last.pt": 0.3,
    "finetune/en-demo/result.json": 0.5,
    "finetune/demo-en/checkpoint_last.pt": 0.3,
    "finetune/demo-en/result.json": 0.5,
    "evaluate": 0.1,
}
OVERRIDES = [
    "pretrain.objective=denoising",
    "pretrain.updates=80",
    "joint.updates=150",
    "finetune.updates=80",
]


def choose_triggers(rng):
    """Return KILL_COUNT trigger paths in order. Five cover every stage, and nine every path."""
    triggers = list(MAX_DELAYS)
    by_priority = [triggers[index] for index in (1, 2, 3, 5, 8, 0, 4, 6, 7)]
    by_priority += rng.choices(triggers[:-2], k=KILL_COUNT)
    return sorted(by_priority[:KILL_COUNT], key=triggers.index)


def get_modification_time(path):
    with suppress(FileNotFoundError):
        return path.stat().st_mtime_ns
    return None


def kill_after_trigger(command, directory, trigger, delay):
    """Run `command` until `delay` seconds after `trigger`. Returns whether it was killed."""
    path = directory / trigger
    is_checkpoint = path.suffix == ".pt"
    # An existing checkpoint must be written again first.
    initial_time = get_modification_time(path) if is_checkpoint else None
    # A temporary trigger can be missed, so also watch for the output that follows it.
    successor = path.with_name("result.json") if is_checkpoint else directory / "data"
    is_temporary = path.suffix in (".pt", ".partial")
    with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True) as process:
        while get_modification_time(path) in (initial_time, None) and process.poll() is None:
            if is_temporary and successor.exists():
                break
            time.sleep(0.002)
        time.sleep(delay)
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        assert process.wait() in (0, -signal.SIGKILL), process.stderr.read()
    return process.returncode != 0


def test_killed_run_translates_as_an_uninterrupted_run(
    tiny_corpus, tiny_recipe, tiny_options, tmp_path
):
    baseline = prepare_demo_run(tmp_path / "baseline", tiny_corpus, tiny_recipe, *OVERRIDES)
    train_in_process(baseline.directory)
    evaluate_run(baseline)

    rng = random.Random(0)
    directory = tmp_path / "killed"
    settings = build_set_arguments(*OVERRIDES, "training.checkpoint_seconds=0.02")
    arguments = ["train", directory, *tiny_options, *settings]
    command = [*LOWRES, *map(str, arguments)]
    outcomes = [
        kill_after_trigger(command, directory, trigger, rng.uniform(0, MAX_DELAYS[trigger]))
        for trigger in choose_triggers(rng)
    ]
    run_cli(*arguments)

    assert outcomes.count(True) >= KILL_COUNT - 1  # The last stage may finish before its kill.
    expected_paths = sorted(baseline.directory.glob("evaluate/*/output.*"))
    assert len(expected_paths) == 4
    for path in expected_paths:
        assert (directory / path.relative_to(baseline.directory)).read_text() == path.read_text()
    assert len(list(directory.rglob("*.pt"))) == 4
