import os
import shutil
import subprocess
import sys
import zipfile
from importlib import metadata

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from support import ROOT

from lowres import LowresError, Translator
from lowres.run.run import Run, open_runs
from lowres.stages.evaluate import evaluate_run
from lowres.stages.export import export_runs

# Runs the command line as if only the top-level modules in ALLOWED_MODULES were installed.
RESTRICTED_CLI = """
import os, sys
from importlib.machinery import PathFinder

allowed = {*os.environ["ALLOWED_MODULES"].split(), *sys.stdlib_module_names}
find_spec = PathFinder.find_spec

def find_allowed_spec(name, path=None, target=None):
    spec = find_spec(name, path, target)
    is_installed = spec and not path and "site-packages" in (spec.origin or "")
    return None if is_installed and name not in allowed else spec

PathFinder.find_spec = find_allowed_spec
import lowres.server.app, lowres.documents.word, lowres.documents.spreadsheets
import lowres.documents.subtitles, indicnlp.tokenize.sentence_tokenize
from lowres.cli import main
assert lowres.__file__.startswith(os.environ["PYTHONPATH"])
main()
"""


@pytest.fixture(scope="module")
def bundle(demo_run, tmp_path_factory):
    return export_runs([demo_run], "bundle", tmp_path_factory.mktemp("export") / "bundle")[0]


def list_required_distributions(bundle):
    pending = [Requirement(line) for line in (bundle / "requirements.txt").read_text().split()[1:]]
    names = set()
    while pending:
        requirement = pending.pop()
        name = canonicalize_name(requirement.name)
        if name not in names and (not requirement.marker or requirement.marker.evaluate()):
            names.add(name)
            pending += map(Requirement, metadata.requires(name) or [])
    return names


def test_bundle_translates_exactly_with_only_its_wheel_and_requirements(bundle, demo_run, tmp_path):
    names = list_required_distributions(bundle)
    assert names.isdisjoint({"torch", "fairseq-fixed", "sphinx", "pyarrow"})
    modules = [
        module
        for module, distributions in metadata.packages_distributions().items()
        if names.intersection(map(canonicalize_name, distributions))
    ]
    with zipfile.ZipFile(next(bundle.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path)
    lines = demo_run.read_text("valid", demo_run.language)[:40]
    process = subprocess.run(
        [sys.executable, "-c", RESTRICTED_CLI, "translate", ".", "--to", "en"],
        cwd=bundle,
        env=os.environ | {"PYTHONPATH": str(tmp_path), "ALLOWED_MODULES": " ".join(modules)},
        input="\n".join(lines),
        capture_output=True,
        encoding="utf-8",
    )
    assert process.returncode == 0, process.stderr
    assert process.stdout.splitlines() == Translator(demo_run.directory).translate(lines, "en")


def test_bundle_has_no_training_sentence_or_local_path(bundle, demo_run):
    content = b"".join(path.read_bytes() for path in bundle.rglob("*") if path.is_file())
    lines = demo_run.read_text("train", demo_run.language)[:200]
    assert [line for line in lines if " " in line and line.encode() in content] == []
    assert str(demo_run.directory.parent).encode() not in content


def test_bundle_of_a_stored_run_keeps_its_tables(tmp_path):
    archive = ROOT / "tests/stored_runs/format-1-placeholders.tar.xz"
    shutil.unpack_archive(archive, tmp_path, filter="data")
    export_runs(open_runs(tmp_path / "run"), "bundle", tmp_path / "bundle")
    lines = ["Ramesh doesn't see 25 kings.", "The farmer pays ₹5,000 at the café."]
    expected = Translator(tmp_path / "run").translate(lines, "demo")
    assert Translator(tmp_path / "bundle").translate(lines, "demo") == expected
    (tmp_path / "bundle/data/words.en").unlink()
    with pytest.raises(LowresError, match="words.en"):
        Translator(tmp_path / "bundle").translate(lines, "demo")


def test_bundle_is_not_replaced_or_evaluated(bundle, demo_run):
    with pytest.raises(LowresError, match="already holds files"):
        export_runs([demo_run], "bundle", bundle)
    with pytest.raises(LowresError, match="is a bundle"):
        evaluate_run(Run(bundle))
