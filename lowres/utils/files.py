"""File input and output. Writes are atomic: a crash leaves the old version or the new one."""

import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from lowres.utils.errors import LowresError, make_corrupted_file_error, make_missing_file_error


def remove_path(path: Path) -> None:
    """Remove the file or directory tree at `path`, if there is one."""
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def remove_files(directory: Path, paths: Iterable[Path]) -> None:
    """Remove those of the files `paths` that exist, then `directory` if that leaves it empty."""
    for path in paths:
        path.unlink(missing_ok=True)
    with suppress(OSError):
        directory.rmdir()


def require_empty(
    directories: Iterable[Path], remedy: str = "Remove it, or choose another --out."
) -> None:
    """Raise LowresError, ending in `remedy`, unless each of `directories` is absent or empty."""
    for directory in directories:
        if directory.is_file() or any(directory.glob("*")):
            raise LowresError(f"{directory} already holds files. {remedy}")


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a temporary path at which to build a file or directory, which then replaces `path`.

    Where `path` could be the user's, use `lowres.utils.outputs.OutputDirectory` instead.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{path.name}.partial")
    remove_path(temporary_path)
    try:
        yield temporary_path
        if temporary_path.is_dir():
            remove_path(path)
        else:
            with temporary_path.open("rb+") as file:
                os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        remove_path(temporary_path)


def link_file(source: str | Path, destination: str | Path) -> None:
    """Create `destination` as a hard link to `source`, or a copy on a file system without links."""
    try:
        os.link(source, destination)
    except OSError:
        shutil.copyfile(source, destination)


def write_text(path: Path, text: str) -> None:
    """Write `text` to `path` in UTF-8."""
    with atomic_write(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8", newline="\n")


def write_lines(path: Path, lines: Iterable[str]) -> None:
    """Write `lines` to `path` in UTF-8, each followed by a line feed."""
    with (
        atomic_write(path) as temporary_path,
        temporary_path.open("w", encoding="utf-8", newline="\n") as file,
    ):
        file.writelines(f"{line}\n" for line in lines)


def read_lines(path: Path) -> list[str]:
    """Return the lines that `write_lines` wrote to `path`. `lowres.readers` reads users' files."""
    try:
        *lines, remainder = path.read_bytes().decode().split("\n")
    except FileNotFoundError:
        raise make_missing_file_error(path) from None
    except UnicodeDecodeError:
        raise make_corrupted_file_error(path, "it is not UTF-8") from None
    if remainder:
        raise make_corrupted_file_error(path, "its last line is truncated")
    return lines


def write_json(path: Path, value: object) -> None:
    """Write `value` to `path` as JSON."""
    write_text(path, json.dumps(value, ensure_ascii=False, indent=1) + "\n")


def read_json(path: Path) -> Any:
    """Return the JSON value in `path`. Raises LowresError if it is missing or invalid."""
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError:
        raise make_missing_file_error(path) from None
    except ValueError as error:
        raise make_corrupted_file_error(path, str(error)) from None


def escape_formula(cell: str) -> str:
    """Return `cell`, marked as text if a spreadsheet would evaluate it as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def escape_markdown(text: str) -> str:
    """Return `text` on one line, with Markdown's special characters escaped."""
    return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", " ".join(text.split()))
