import os
import subprocess
import sys
import tarfile

import pytest
from support import ROOT

from lowres.experiments.offline_bundle import DependencyPacker, write_bundle
from lowres.version import __version__

PYTHON_VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"


@pytest.fixture(scope="module")
def bundle_bytes(tmp_path_factory):
    """A bundle of this checkout and one dependency, the module `bundled`."""
    directory = tmp_path_factory.mktemp("bundle")
    (directory / "bundled.py").write_text("")
    with tarfile.open(directory / "bundled.tar.xz", "w:xz") as archive:
        archive.add(directory / "bundled.py", "bundled.py")
    write_bundle(ROOT, [directory / "bundled.tar.xz"], PYTHON_VERSION, directory / "bundle.pyz")
    return (directory / "bundle.pyz").read_bytes()


@pytest.fixture
def run_bundle(bundle_bytes, tmp_path):
    (tmp_path / "bundle.pyz").write_bytes(bundle_bytes)
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    return lambda *command: subprocess.run(
        [sys.executable, "bundle.pyz", *command],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )


def test_commands_use_the_bundled_checkout_and_dependencies(run_bundle, tmp_path):
    program = "import bundled, lowres; print(bundled.__file__, lowres.__file__)"
    paths = run_bundle(sys.executable, "-c", program).stdout.split()
    assert paths == [f"{tmp_path}/bundle/{p}" for p in (".site/bundled.py", "lowres/__init__.py")]
    assert __version__ in run_bundle("lowres", "--version").stdout


def test_existing_directory_is_not_overwritten(run_bundle, tmp_path):
    (tmp_path / "bundle").mkdir()
    assert "was not unpacked from this bundle" in run_bundle("lowres", "--version").stderr
    assert not any((tmp_path / "bundle").iterdir())


def test_closure_follows_dependencies_except_skipped_and_inapplicable_ones(tmp_path):
    requirements = {
        "first": "second\nskipped\nold; python_version < '3.9'\noptional; extra == 'docs'",
        "second": "First",
    }
    (tmp_path / "python3.12").mkdir()
    for name, dependencies in requirements.items():
        (tmp_path / f"python3.12/{name}.tar.xz").touch()
        (tmp_path / f"python3.12/{name}.txt").write_text(dependencies)
    archive_paths = DependencyPacker(ROOT, "3.12", tmp_path).pack_closure(["first"], ["Skipped"])
    assert [path.name for path in archive_paths] == ["first.tar.xz", "second.tar.xz"]
