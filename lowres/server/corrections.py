"""The append-only files in which the server keeps corrected translations."""

import json
import os
from pathlib import Path

from filelock import FileLock

from lowres.languages import ENGLISH, Direction
from lowres.text.normalization import collapse_whitespace


def get_corrections_path(directory: Path, direction: Direction) -> Path:
    """Return the file of both directions of a language. `external/` marks it as external data."""
    language = direction.target if direction.source == ENGLISH else direction.source
    return directory / "external" / f"corrections.en-{language.code}.jsonl"


def _sync_directory(directory: Path) -> None:
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def append_correction(directory: Path, direction: Direction, source: str, target: str) -> None:
    """Append the pair of `source` and `target` to its file in `directory`, and flush it to disk."""
    path = get_corrections_path(directory, direction)
    record = {
        direction.source.code: collapse_whitespace(source),
        direction.target.code: collapse_whitespace(target),
        "origin": "correction",
    }
    line = json.dumps(record, ensure_ascii=False).encode() + b"\n"
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{path.name}.lock")), path.open("ab+", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        if size and os.pread(file.fileno(), 1, size - 1) != b"\n":
            line = b"\n" + line  # An editor removed the final line break.
        try:
            remaining = line
            while remaining:
                remaining = remaining[file.write(remaining) :]
            os.fsync(file.fileno())
        except OSError:
            file.truncate(size)  # A full disk must not leave half a record.
            raise
        if not size:
            for parent in (path.parent, directory, directory.absolute().parent):
                _sync_directory(parent)
