"""The `__main__` of an offline bundle: `python3 lowres-offline.pyz COMMAND [ARGUMENT ...]`.

It unpacks the bundle once, into the directory of the same name, and runs COMMAND with `lowres`
and its dependencies on the search paths. It imports only the standard library.
"""

import configparser
import hashlib
import os
import shlex
import sys
import tarfile
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SITE_DIRECTORY = ".site"
PYTHON_VERSION_FILE = "python-version"
_SCRIPT_DIRECTORY = ".bin"
_DIGEST_FILE = ".bundle-digest"


def _extract_archives(bundle: zipfile.ZipFile, directory: Path) -> None:
    def extract_archive(name: str) -> None:
        with bundle.open(name) as file, tarfile.open(fileobj=file, mode="r|xz") as archive:
            archive.extractall((directory / name).parent, filter="data")

    (directory / SITE_DIRECTORY).mkdir(parents=True)
    names = [name for name in bundle.namelist() if name.endswith(".tar.xz")]
    with ThreadPoolExecutor() as pool:
        list(pool.map(extract_archive, names))


def _write_console_scripts(directory: Path) -> None:
    config = configparser.ConfigParser()
    config.read(directory / "setup.cfg", encoding="utf-8")
    (directory / _SCRIPT_DIRECTORY).mkdir()
    for line in config["options.entry_points"]["console_scripts"].strip().splitlines():
        name, entry_point = map(str.strip, line.split("="))
        module, function = entry_point.split(":")
        program = f"import sys, {module}; sys.argv[0] = {name!r}; {module}.{function}()"
        script_path = directory / _SCRIPT_DIRECTORY / name
        script_path.write_text(
            f'#!/bin/sh\nexec "$LOWRES_PYTHON" -Pc {shlex.quote(program)} "$@"\n'
        )
        script_path.chmod(0o755)


def unpack_bundle(bundle_path: Path) -> Path:
    """Unpack `bundle_path` unless that is already done, and return the directory."""
    directory = bundle_path.with_suffix("")
    with zipfile.ZipFile(bundle_path) as bundle:
        required_version = bundle.read(PYTHON_VERSION_FILE).decode()
        actual_version = f"{sys.version_info.major}.{sys.version_info.minor}"
        if actual_version != required_version:
            sys.exit(
                f"Error: {bundle_path} is for Python {required_version}, not {actual_version}. "
                f"Build it with PYTHON_VERSION={actual_version}."
            )
        checksums = [member.CRC for member in bundle.infolist()]
        digest = hashlib.sha256(repr(checksums).encode()).hexdigest()
        if not directory.exists():
            with tempfile.TemporaryDirectory(dir=directory.parent) as temporary_directory:
                new_directory = Path(temporary_directory, directory.name)
                _extract_archives(bundle, new_directory)
                _write_console_scripts(new_directory)
                (new_directory / _DIGEST_FILE).write_text(digest)
                try:
                    new_directory.rename(directory)
                except OSError:
                    # Another process of the same job may have finished unpacking first.
                    if not directory.exists():
                        raise
    digest_path = directory / _DIGEST_FILE
    if not digest_path.exists() or digest_path.read_text() != digest:
        sys.exit(
            f"Error: {directory} exists and was not unpacked from this bundle. "
            "Move that directory, or rename the bundle."
        )
    return directory


def _prepend_search_paths(variable: str, *paths: Path) -> None:
    existing_paths = [os.environ[variable]] if os.environ.get(variable) else []
    os.environ[variable] = os.pathsep.join([*map(str, paths), *existing_paths])


def main() -> None:
    directory = unpack_bundle(Path(sys.argv[0]).resolve())
    _prepend_search_paths("PYTHONPATH", directory, directory / SITE_DIRECTORY)
    _prepend_search_paths("PATH", directory / _SCRIPT_DIRECTORY, Path(sys.executable).parent)
    os.environ["LOWRES_PYTHON"] = sys.executable
    # make treats this as a command-line variable, so it installs nothing.
    os.environ["MAKEFLAGS"] = "PYTHON=" + sys.executable.replace(" ", "\\ ")
    command = sys.argv[1:] or ["lowres", "--help"]
    try:
        os.execvp(command[0], command)
    except FileNotFoundError:
        sys.exit(f"Error: the command {command[0]} was not found.")


if __name__ == "__main__":
    main()
