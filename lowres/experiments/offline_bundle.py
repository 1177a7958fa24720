"""`make offline-bundle`: the checkout and its dependencies as one zip application.

Each distribution is installed for the host's Python and stored as a cached `.tar.xz`, which is
about half the size of its wheel. `offline_launcher.py` unpacks the archives on the host.
"""

import argparse
import configparser
import logging
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from importlib.metadata import distributions
from pathlib import Path

import numpy as np
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from lowres.experiments import offline_launcher
from lowres.utils.errors import LowresError
from lowres.utils.files import atomic_write

logger = logging.getLogger(__name__)

_FAIRSEQ = "fairseq-fixed"
_CHECKOUT_PATHS = (
    *("lowres", "user_dir", "recipes", "requirements", "benchmarks", "tests", "docs"),
    *("Makefile", "setup.cfg", "pyproject.toml", ".python-version", "README.md", "LICENSE"),
)
# `make bench-gpu` runs the GPU tests.
_TEST_REQUIREMENTS = ("hypothesis", "pytest", "pytest-timeout")
# Declared by fairseq or indic-nlp-library for their builds, documentation and speech models.
_UNUSED_DISTRIBUTIONS = frozenset(
    ["cffi", "cython", "scikit-learn", "sphinx-argparse", "sphinx-rtd-theme", "torchaudio"]
)
# 43 MB, and only Parquet input needs it.
_OVERSIZED_DISTRIBUTIONS = frozenset(["pyarrow"])
# The readers need only English names. Babel's other locales take 6 MB.
_BABEL_LOCALES = ("root", "en")
# fairseq's other extension modules link against torch, and translation does not import them.
_FAIRSEQ_CYTHON_MODULES = ("data/data_utils_fast", "data/token_block_utils_fast")


def _run_command(*arguments: object) -> str:
    """Run a command and return its standard output. Raise `LowresError` if it fails."""
    command = list(map(str, arguments))
    process = subprocess.run(command, capture_output=True, encoding="utf-8")
    if process.returncode:
        raise LowresError(f"{' '.join(command)} failed:\n{process.stderr[-2000:]}")
    return process.stdout


def _write_archive(archive_path: Path, paths: Iterable[Path]) -> None:
    """Write `paths`, without bytecode, to the top level of a `.tar.xz` archive."""

    def exclude_bytecode(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        return None if member.name.endswith("__pycache__") else member

    with atomic_write(archive_path) as new_path, tarfile.open(new_path, "w:xz") as archive:
        for path in paths:
            archive.add(path, path.name, filter=exclude_bytecode)


class DependencyPacker:
    """Packs distributions for the interpreter `python{python_version}` into `cache_directory`."""

    def __init__(self, checkout: Path, python_version: str, cache_directory: Path) -> None:
        self._python = f"python{python_version}"
        self._cache_directory = cache_directory / self._python
        self._requirements_directory = checkout / "requirements"
        self._marker_environment = {
            "python_version": python_version,
            "python_full_version": f"{python_version}.0",
            "extra": "",
        }
        self._pins = {
            canonicalize_name(Requirement(line.split()[0]).name): line.split()[0]
            for name in ("lock.txt", "pretrained.txt", "fairseq.txt")
            for line in (self._requirements_directory / name).read_text().splitlines()
            if "==" in line and not line.startswith("#")
        }

    def pack_closure(self, requirements: Iterable[str], skipped: Iterable[str]) -> Iterator[Path]:
        """Yield an archive for each of `requirements` and its dependencies, except `skipped`."""
        visited = {
            *map(canonicalize_name, skipped),
            *_UNUSED_DISTRIBUTIONS,
            *_OVERSIZED_DISTRIBUTIONS,
        }
        pending = list(map(Requirement, requirements))
        while pending:
            requirement = pending.pop()
            name = canonicalize_name(requirement.name)
            marker = requirement.marker
            if name in visited or (marker and not marker.evaluate(self._marker_environment)):
                continue
            visited.add(name)
            specification = self._pins.get(name, f"{name}{requirement.specifier}")
            archive_path = self._cache_directory / f"{specification}.tar.xz"
            dependencies_path = self._cache_directory / f"{specification}.txt"
            if not archive_path.exists():
                self._pack_distribution(specification, archive_path, dependencies_path)
            pending += map(Requirement, dependencies_path.read_text().splitlines())
            yield archive_path

    def _pack_distribution(
        self, specification: str, archive_path: Path, dependencies_path: Path
    ) -> None:
        if not shutil.which(self._python):
            raise LowresError(f"{self._python} is not on PATH. Install it, or set PYTHON_VERSION.")
        logger.info("Packing %s", specification)
        with tempfile.TemporaryDirectory() as temporary_directory:
            site_directory = Path(temporary_directory, "site")
            if specification.startswith(_FAIRSEQ):
                self._build_fairseq(Path(temporary_directory), site_directory)
            else:
                pip = [sys.executable, "-m", "pip", "--python", shutil.which(self._python)]
                options = ["--no-deps", "--no-compile", "--target", site_directory]
                _run_command(*pip, "install", *options, specification)
            shutil.rmtree(site_directory / "bin", ignore_errors=True)
            for locale_path in site_directory.glob("babel/locale-data/*.dat"):
                if locale_path.stem not in _BABEL_LOCALES:
                    locale_path.unlink()
            (distribution,) = distributions(path=[str(site_directory)])
            self._cache_directory.mkdir(parents=True, exist_ok=True)
            dependencies_path.write_text("\n".join(distribution.requires or []))
            _write_archive(archive_path, sorted(site_directory.iterdir()))

    def _build_fairseq(self, build_directory: Path, site_directory: Path) -> None:
        """Install fairseq's Python files and torch-independent extensions in `site_directory`."""
        options = ["--no-deps", "--no-build-isolation", "--require-hashes", "-d", build_directory]
        requirements_path = self._requirements_directory / "fairseq.txt"
        _run_command(sys.executable, "-m", "pip", "download", *options, "-r", requirements_path)
        (sdist_path,) = build_directory.glob("*.tar.gz")
        shutil.unpack_archive(sdist_path, build_directory, filter="data")
        source_directory = build_directory / sdist_path.name.removesuffix(".tar.gz")
        ignore = shutil.ignore_patterns("examples", "clib", "*.pyx", "*.cpp")
        for package in ("fairseq", "fairseq_cli"):
            shutil.copytree(source_directory / package, site_directory / package, ignore=ignore)
        metadata_directory = site_directory / f"{source_directory.name}.dist-info"
        metadata_directory.mkdir()
        shutil.copy(source_directory / "PKG-INFO", metadata_directory / "METADATA")
        shutil.copy(source_directory / "LICENSE", metadata_directory)

        extensions = {"libbleu": sorted(source_directory.glob("fairseq/clib/libbleu/*.cpp"))}
        for module in _FAIRSEQ_CYTHON_MODULES:
            pyx_path = source_directory / f"fairseq/{module}.pyx"
            _run_command(sys.executable, "-m", "cython", "--cplus", pyx_path)
            extensions[module] = [pyx_path.with_suffix(".cpp")]
        program = "import sysconfig; print(sysconfig.get_path('include'))"
        includes = [
            f"-I{_run_command(self._python, '-c', program).strip()}",
            f"-I{np.get_include()}",
        ]
        for module, sources in extensions.items():
            compiler = [os.environ.get("CXX", "c++"), "-shared", "-fPIC", "-O2", "-s"]
            _run_command(
                *compiler, *includes, *sources, "-o", site_directory / f"fairseq/{module}.so"
            )


def read_requirements(checkout: Path, extras: Iterable[str]) -> list[str]:
    """Return the requirements in the `setup.cfg` of `checkout`, with those of `extras`."""
    config = configparser.ConfigParser()
    config.read(checkout / "setup.cfg", encoding="utf-8")
    declarations = [config["options"]["install_requires"]]
    for extra in extras:
        if not config.has_option("options.extras_require", extra):
            raise LowresError(f"setup.cfg has no extra named {extra}.")
        declarations.append(config["options.extras_require"][extra])
    return [line for line in "\n".join(declarations).splitlines() if line]


def write_bundle(
    checkout: Path, archive_paths: Iterable[Path], python_version: str, bundle_path: Path
) -> None:
    """Write `checkout`, the dependencies in `archive_paths` and the launcher to `bundle_path`."""
    with (
        tempfile.TemporaryDirectory() as temporary_directory,
        atomic_write(bundle_path) as new_path,
        zipfile.ZipFile(new_path, "w") as bundle,
    ):
        checkout_archive = Path(temporary_directory, "checkout.tar.xz")
        _write_archive(checkout_archive, [checkout / name for name in _CHECKOUT_PATHS])
        bundle.write(checkout_archive, checkout_archive.name)
        for archive_path in archive_paths:
            bundle.write(archive_path, f"{offline_launcher.SITE_DIRECTORY}/{archive_path.name}")
        bundle.write(offline_launcher.__file__, "__main__.py")
        bundle.writestr(offline_launcher.PYTHON_VERSION_FILE, python_version)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python-version", required=True, help="the host's, such as 3.12")
    parser.add_argument("--skip", nargs="*", default=[], help="distributions that the host has")
    parser.add_argument("--extras", nargs="*", default=[], help="extras of setup.cfg to include")
    parser.add_argument("--cache", type=Path, required=True, help="directory of packed archives")
    parser.add_argument("--out", type=Path, required=True, help="the bundle to write")
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    checkout = Path.cwd()
    try:
        requirements = [*read_requirements(checkout, arguments.extras), *_TEST_REQUIREMENTS]
        packer = DependencyPacker(checkout, arguments.python_version, arguments.cache)
        archive_paths = packer.pack_closure(requirements, arguments.skip)
        write_bundle(checkout, archive_paths, arguments.python_version, arguments.out)
    except LowresError as error:
        sys.exit(f"Error: {error}")
    logger.info("Wrote %s (%.1f MB)", arguments.out, arguments.out.stat().st_size / 1e6)


if __name__ == "__main__":
    main()
