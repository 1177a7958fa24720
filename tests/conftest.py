import json
import os
import subprocess
import threading
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings
from support import TINY, run_cli

from lowres.experiments.demo_corpus import write_demo_corpus
from lowres.run.run import Run

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=150, database=None)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="fail, not skip, if there is no GPU")


@pytest.fixture(autouse=True)
def _disable_downloads(monkeypatch, tmp_path):
    monkeypatch.setenv("LOWRES_MIRROR", (tmp_path / "no-mirror").as_uri())
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")


@pytest.fixture(scope="module")
def single_process_environment():
    """World size 1, for training in the test's process. Yields a stop event that is never set."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RANK", "0")
        patch.setenv("WORLD_SIZE", "1")
        yield threading.Event()


@pytest.fixture(scope="session")
def build_once(tmp_path_factory):
    """`build_once(name, build)` calls `build(directory)` in one xdist worker only.

    It returns the directory. LOWRES_TEST_CACHE keeps these directories between test sessions.
    """
    root = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        root = root.parent
    root = Path(os.environ.get("LOWRES_TEST_CACHE", root / "fixtures"))

    def get_directory(name, build):
        directory = root / name
        directory.mkdir(parents=True, exist_ok=True)
        with FileLock(root / f"{name}.lock"):
            if not (root / f"{name}.done").exists():
                build(directory)
                (root / f"{name}.done").touch()
        return directory

    return get_directory


@pytest.fixture(scope="session")
def demo_output(build_once):
    """The run directory and the completed process of `lowres demo`."""

    def run_demo(directory):
        process = run_cli("demo", directory / "run", cwd=directory)
        (directory / "process.json").write_text(json.dumps(vars(process)))

    directory = build_once("demo", run_demo)
    fields = json.loads((directory / "process.json").read_text())
    return directory / "run", subprocess.CompletedProcess(**fields)


@pytest.fixture(scope="session")
def demo_run(demo_output):
    """A run that has learned the demo language. A test that modifies it must copy it first."""
    return Run(demo_output[0])


@pytest.fixture(scope="session")
def tiny_data_directory(build_once):
    """Holds a 400-pair demo corpus in `corpus/`, and the recipe `tiny.yaml`."""

    def write_inputs(directory):
        write_demo_corpus(directory / "corpus", pairs=400, held_out=30)
        (directory / "tiny.yaml").write_text(TINY)

    return build_once("tiny-data", write_inputs)


@pytest.fixture(scope="session")
def tiny_corpus(tiny_data_directory):
    return tiny_data_directory / "corpus"


@pytest.fixture(scope="session")
def tiny_recipe(tiny_data_directory):
    return tiny_data_directory / "tiny.yaml"


@pytest.fixture(scope="session")
def tiny_options(tiny_corpus, tiny_recipe):
    return ["--lang", "demo", "--data", tiny_corpus, "--recipe", tiny_recipe]


@pytest.fixture(scope="session")
def tiny_run(build_once, tiny_options):
    """A finished run of the tiny recipe. A test that modifies it must copy it first."""
    directory = build_once("tiny", lambda path: run_cli("train", path / "run", *tiny_options))
    return Run(directory / "run")
