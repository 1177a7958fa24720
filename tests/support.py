"""Functions that run the real commands, and a recipe that trains in seconds."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from lowres.corpus.inspection import format_pair_lines
from lowres.languages import find_language
from lowres.readers import read_corpus

ROOT = Path(__file__).parent.parent
LOWRES = [sys.executable, "-m", "lowres"]
TINY = """
extends: demo
network: {pieces: 600, layers: 1, width: 32, ffn: 64, heads: 2}
training: {batch_tokens: 512}
pretrain: {objective: none}
joint: {updates: 60, dropout: 0.1, validations: 3}
finetune: {updates: 0}
decoding: {beam: 2}
"""


def _build_thread_options(threads):
    return {"env": os.environ | {"OMP_NUM_THREADS": str(threads)}} if threads else {}


def run_cli(*arguments, text=None, fails=False, threads=None, **options):
    options |= _build_thread_options(threads)
    process = subprocess.run(
        [*LOWRES, *map(str, arguments)],
        input=text,
        capture_output=True,
        encoding="utf-8",
        **options,
    )
    assert "Traceback" not in process.stderr, process.stderr
    assert (process.returncode != 0) == fails, process.stdout + process.stderr
    return process


def run_make(*arguments, python=sys.executable, **variables):
    environment = {key: value for key, value in os.environ.items() if not key.startswith("MAKE")}
    command = ["make", "-s", f"PYTHON={python}", *arguments]
    return subprocess.run(
        command, cwd=ROOT, env=environment | variables, capture_output=True, text=True
    )


def run_fairseq(command, *arguments, text=None, **options):
    process = subprocess.run(
        [Path(sys.executable).with_name(f"fairseq-{command}"), *map(str, arguments)],
        input=text,
        capture_output=True,
        encoding="utf-8",
        **options,
    )
    assert process.returncode == 0, process.stderr[-3000:]
    return process.stdout


def write_text_lines(path, lines, encoding="utf-8", end="\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes("".join(line + end for line in lines).encode(encoding))
    return path


def build_set_arguments(*changes):
    return [argument for change in changes for argument in ("--set", change)]


def read_log(directory, name):
    return [json.loads(line) for line in (directory / name / "log.jsonl").read_text().splitlines()]


def load_weights(directory, name):
    from lowres.training.checkpoints import load_checkpoint  # Imports torch, which is slow.

    return load_checkpoint(directory / name / "checkpoint_best.pt")["model"]


def interrupt_after_log_entries(command, log_file, entries, interrupt, threads=None, **options):
    """Start `command`, and call `interrupt` on it once `log_file` has that many entries."""
    arguments = list(map(str, command))
    options |= _build_thread_options(threads)
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, **options) as process:
        while not (log_file.exists() and log_file.read_text().count("\n") >= entries):
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.005)
        interrupt(process)
        stderr = process.stderr.read()
    assert process.returncode != 0 and "Traceback" not in stderr, stderr
    return stderr


def list_child_pids(process):
    process = subprocess.run(["pgrep", "-P", str(process.pid)], capture_output=True, text=True)
    return list(map(int, process.stdout.split()))


def read_pair_tuples(*paths, lang="kha", columns=None, language=None):
    corpus = read_corpus(paths, language or find_language(lang), columns)
    return [tuple(line.split("\t")) for line in format_pair_lines(corpus)]


@contextmanager
def start_server(*arguments, **options):
    """Run `lowres serve` on a free loopback port, and yield the process and its URL."""
    command = [*LOWRES, "serve", *map(str, arguments), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            url = process.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:")
            yield process, url
        finally:
            process.terminate()


def get_real_data_directory():
    if not os.environ.get("LOWRES_TEST_DATA"):
        pytest.skip("LOWRES_TEST_DATA does not name the folder of real corpora")
    return Path(os.environ["LOWRES_TEST_DATA"])
