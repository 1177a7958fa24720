"""Output directories, in which lowres replaces or removes only the files that it wrote."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from lowres.utils.errors import LowresError, make_corrupted_file_error, make_missing_file_error
from lowres.utils.files import atomic_write, read_json, remove_path, write_json

MANIFEST_FILE = ".lowres-outputs.json"
_SHOWN_PATH_COUNT = 5


def hash_file(path: Path) -> str:
    """Return the SHA-256 digest of the file `path`, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def list_files(path: Path) -> list[Path]:
    """Return the files and symbolic links at or under `path`, sorted. Links are not followed."""
    if path.is_dir() and not path.is_symlink():
        return [file for child in sorted(path.iterdir()) for file in list_files(child)]
    return [path] if path.exists(follow_symlinks=False) else []


def format_paths(paths: Iterable[Path]) -> str:
    """Return the first few of `paths` and the number of the rest, for a message."""
    names = [str(path) for path in paths]
    remaining_count = len(names) - _SHOWN_PATH_COUNT
    suffix = f" and {remaining_count:,} more" if remaining_count > 0 else ""
    return ", ".join(names[:_SHOWN_PATH_COUNT]) + suffix


class OutputDirectory:
    """A directory that lowres shares with the user.

    A manifest in it records the digest of each file that lowres wrote. A file that is not in the
    manifest, or whose content differs from it, is the user's. Names are relative to `directory`,
    and may be those of files or of subdirectories.
    """

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._manifest_path = directory / MANIFEST_FILE

    def require_writable(self, names: Iterable[str], inputs: Iterable[Path] = ()) -> None:
        """Raise LowresError if writing `names` would replace a user's file or one of `inputs`.

        Call it before any work, with everything that the command will write.
        """
        paths = [self.directory / name for name in names]
        for input_path in inputs:
            if any(input_path.resolve().is_relative_to(path.resolve()) for path in paths):
                raise LowresError(
                    f"{input_path} is an input of this command, and its output would replace it. "
                    "Move it, or choose another output directory."
                )
        for path in paths:
            if blocker := next((parent for parent in path.parents if parent.is_file()), None):
                raise LowresError(f"{blocker} is a file. Choose another output directory.")
        if user_files := [file for path in paths for file in self._list_user_files(path)]:
            raise LowresError(
                f"Refusing to replace {format_paths(user_files)}: lowres has no record of writing "
                "that content. Move or delete it, or choose another output directory."
            )

    def is_unmodified(self, name: str) -> bool:
        """Return whether `name` exists and contains only what lowres wrote there."""
        path = self.directory / name
        return path.exists() and not self._list_user_files(path)

    def verify_files(self, paths: Iterable[Path]) -> None:
        """Raise LowresError if any of `paths`, which lowres wrote, is missing or has changed."""
        manifest = self._read_manifest()
        for path in paths:
            if not path.is_file():
                raise make_missing_file_error(path)
            if hash_file(path) not in manifest[path.relative_to(self.directory).as_posix()]:
                raise make_corrupted_file_error(path, "it has changed since lowres wrote it")

    def list_written_names(self) -> list[str]:
        """Return the names of the files in the manifest."""
        return list(self._read_manifest())

    @contextmanager
    def write(self, name: str) -> Iterator[Path]:
        """Yield a temporary path at which to build a file or directory, which then becomes `name`.

        Raises LowresError if that would replace a user's file.
        """
        self.require_writable([name])
        with atomic_write(self.directory / name) as temporary_path:
            yield temporary_path
            self.require_writable([name])
            digests = {
                (name / file.relative_to(temporary_path)).as_posix(): [hash_file(file)]
                for file in list_files(temporary_path)
            }
            # Until the rename is done, a kill may leave either version, so both are recorded.
            manifest = self._read_manifest()
            pending = {key: [*manifest.get(key, []), *digests[key]] for key in digests}
            write_json(self._manifest_path, manifest | pending)
        write_json(self._manifest_path, self._read_manifest(excluded_name=name) | digests)

    def write_text(self, name: str, text: str) -> Path:
        """Write `text` to the file `name` in UTF-8, and return its path."""
        with self.write(name) as path:
            path.write_text(text, encoding="utf-8", newline="\n")
        return self.directory / name

    def write_lines(self, name: str, lines: Iterable[str]) -> Path:
        """Write `lines` to the file `name`, and return its path."""
        return self.write_text(name, "".join(f"{line}\n" for line in lines))

    def write_json(self, name: str, value: object) -> Path:
        """Write `value` to the file `name` as JSON, and return its path."""
        with self.write(name) as path:
            write_json(path, value)
        return self.directory / name

    def remove(self, name: str) -> None:
        """Remove the obsolete output `name`, unless it is or contains a user's file."""
        if self.is_unmodified(name):
            remove_path(self.directory / name)
            write_json(self._manifest_path, self._read_manifest(excluded_name=name))

    def _list_user_files(self, path: Path) -> list[Path]:
        manifest = self._read_manifest()

        def is_recorded(file: Path) -> bool:
            digests = manifest.get(file.relative_to(self.directory).as_posix())
            if not digests or file.is_symlink() or not file.is_file():
                return False
            return hash_file(file) in digests

        return [file for file in list_files(path) if not is_recorded(file)]

    def _read_manifest(self, excluded_name: str | None = None) -> dict[str, list[str]]:
        manifest = read_json(self._manifest_path) if self._manifest_path.is_file() else {}
        if not isinstance(manifest, dict):
            raise make_corrupted_file_error(self._manifest_path, "expected a JSON object")
        return {
            name: digests
            for name, digests in manifest.items()
            if not (excluded_name and Path(name).is_relative_to(excluded_name))
        }
