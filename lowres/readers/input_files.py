"""The files behind a path (loose, in a directory, in a zip or gzipped), and their lines."""

import codecs
import gzip
import hashlib
import io
import json
import os
import re
import zipfile
import zlib
from collections.abc import Buffer, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import IO, cast

from lowres.readers.limits import (
    MAX_ARCHIVE_MEMBERS,
    MAX_CONSECUTIVE_BLANK_LINES,
    MAX_LINE_CHARACTERS,
    check_limit,
    check_unpacked_size,
    make_limit_error,
)
from lowres.utils.errors import LowresError

_BUFFER_BYTES = 1 << 20
# Formats that give markup or binary data when read line by line.
UNREADABLE = frozenset(
    """.tar .tgz .xz .bz2 .zst .rar .7z .zip .pdf .doc .docx .odt .rtf .xlsb .numbers .arrow
    .feather .xml .xlf .xliff .sgm .sgml""".split()
)
_SIDECAR_SUFFIXES = frozenset(
    """.md .rst .html .png .jpg .jpeg .py .sh .ipynb .yaml .yml .toml .ini .cfg .cff .bib .log .db
    .lock .md5 .sha1 .sha256 .sha512 .sig .bak .orig .tmp .swp .ids .idx .meta .bin .pt
    .safetensors""".split()
)
_SIDECAR_NAME = re.compile(
    r"(read[ _-]?me|licen[cs]e|copying|config|citation|changelog).*|.*~"
    r"|(checksums?|(md5|sha\d+)(sums?)?|manifest)(\.\w+)?"
    r"|(.*[._-])?(meta(data)?|infos?|stats|statistics|state|schema|dataset_dict)\.(json|txt)"
)
_ARCHIVE_ERRORS = (zipfile.BadZipFile, gzip.BadGzipFile, EOFError, zlib.error, NotImplementedError)


@dataclass(frozen=True)
class InputFile:
    """A file on disk, or the `member` of the zip at `path`.

    `parts` are its directories and name, from the last component of the user's path on.
    """

    path: Path
    parts: tuple[str, ...]
    member: str | None = None

    def __str__(self) -> str:
        return f"{self.path}/{self.member}" if self.member else str(self.path)

    @property
    def is_named_by_user(self) -> bool:
        return len(self.parts) == 1

    @property
    def is_gzipped(self) -> bool:
        return self.parts[-1].lower().endswith(".gz")

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.parts[-1].lower().removesuffix(".gz")).suffix

    @property
    def skip_reason(self) -> str | None:
        """Why the file is not read, or None. A file that the user named is never a sidecar."""
        if self.suffix in UNREADABLE:
            return "unpack it, or save it as .xlsx, .csv, .tmx or text"
        is_sidecar = self.suffix in _SIDECAR_SUFFIXES or _SIDECAR_NAME.fullmatch(
            self.parts[-1].lower()
        )
        return "documentation or metadata" if is_sidecar and not self.is_named_by_user else None

    @property
    def may_be_data(self) -> bool:
        return self.skip_reason is None

    @contextmanager
    def _open_stored(self) -> Iterator[tuple[IO[bytes], int]]:
        """Yield the file's bytes, before any gzip decompression, and their size on disk."""
        with _report_corruption(str(self)):
            if self.member is None:
                with self.path.open("rb") as stream:
                    yield stream, self.path.stat().st_size
                return
            archive = _open_archive(self.path)
            member_info = archive.getinfo(self.member)
            if member_info.flag_bits & 1:
                raise LowresError(f"{self} needs a password. Unzip it and give the directory.")
            check_unpacked_size(str(self), member_info.file_size, member_info.compress_size)
            with archive.open(member_info) as member_stream:
                yield member_stream, member_info.compress_size

    @contextmanager
    def open(self) -> Iterator[io.BufferedReader]:
        """Yield the decompressed content as a binary stream."""
        with self._open_stored() as (stream, packed_bytes):
            content = (
                _SizeLimitedGzipFile(stream, str(self), packed_bytes) if self.is_gzipped else stream
            )
            yield io.BufferedReader(cast(io.RawIOBase, content), _BUFFER_BYTES)

    def read_bytes(self, max_bytes: int) -> bytes:
        """Return the decompressed content; raise LowresError if it exceeds `max_bytes`."""
        content = io.BytesIO()
        with self.open() as stream:
            while chunk := stream.read(_BUFFER_BYTES):
                content.write(chunk)
                check_limit(str(self), content.tell(), max_bytes, "bytes")
        return content.getvalue()

    def read_lines(self, max_line_characters: int = MAX_LINE_CHARACTERS) -> Iterator[str]:
        """Yield the decoded lines, each of at most `max_line_characters`, without terminators."""
        with self.open() as stream:
            yield from decode_lines(stream, str(self), max_line_characters)

    def compute_sha256(self) -> str:
        """Return the hexadecimal SHA-256 digest of the file as stored."""
        with self._open_stored() as (stream, _):
            return hashlib.file_digest(stream, "sha256").hexdigest()  # type: ignore[call-overload]


class _SizeLimitedGzipFile(gzip.GzipFile):
    """A gzip file does not declare its size, so the limit is checked during decompression."""

    def __init__(self, stream: IO[bytes], label: str, packed_bytes: int) -> None:
        super().__init__(fileobj=stream, mode="rb")
        self._label = label
        self._packed_bytes = packed_bytes

    def readinto(self, buffer: Buffer) -> int:
        check_unpacked_size(self._label, self.tell(), self._packed_bytes)
        return super().readinto(buffer)


@contextmanager
def _report_corruption(name: str) -> Iterator[None]:
    try:
        yield
    except _ARCHIVE_ERRORS as error:
        raise LowresError(f"{name} is corrupted ({error}). Download or copy it again.") from None


def _open_archive(path: Path) -> zipfile.ZipFile:
    """Return a shared handle: parsing the zip's directory once per member takes quadratic time."""
    status = path.stat()
    version = (status.st_ino, status.st_ctime_ns, status.st_size, os.getpid())
    return _open_archive_version(path.absolute(), version)


@lru_cache(maxsize=4)
def _open_archive_version(path: Path, version: tuple[int, ...]) -> zipfile.ZipFile:
    """`version` is only a cache key: a rewritten file or a forked process needs a new handle."""
    return zipfile.ZipFile(path)


def detect_encoding(head: bytes) -> str:
    """Return the encoding of a file that starts with `head`: UTF-8, UTF-16 or cp1252."""
    encoding = json.detect_encoding(head)
    text = codecs.getincrementaldecoder("utf-8")("replace").decode(head)
    is_ansi = (
        "\ufffd" in text and text.replace("\ufffd", "").isascii() and b"\xef\xbf\xbd" not in head
    )
    return "cp1252" if encoding == "utf-8" and is_ansi else encoding


def decode_lines(
    stream: io.BufferedReader, name: str, max_line_characters: int = MAX_LINE_CHARACTERS
) -> Iterator[str]:
    """Yield the lines of `stream` without terminators; `name` identifies it in errors.

    Only LF ends a line (CR, in a file with no LF), so that a stray CR or U+2028 shifts nothing.
    """
    head = stream.peek(_BUFFER_BYTES)
    newline = "\r" if b"\n" not in head and head.count(b"\r") > 1 else "\n"
    encoding = detect_encoding(head)
    text = io.TextIOWrapper(stream, encoding, errors="surrogateescape", newline=newline)
    line_number = 0
    last_text_line_number = 0
    try:
        while line := text.readline(max_line_characters + 2):
            line_number += 1
            line = line.rstrip("\r\n")
            if len(line) > max_line_characters:
                raise LowresError(
                    f"{name}, line {line_number}: longer than the limit of "
                    f"{max_line_characters:,} characters. Put one sentence or paragraph on each "
                    "line."
                )
            if line and not line.isspace():
                last_text_line_number = line_number
            elif line_number - last_text_line_number > MAX_CONSECUTIVE_BLANK_LINES:
                raise make_limit_error(name, MAX_CONSECUTIVE_BLANK_LINES, "consecutive blank lines")
            line.encode()  # Fails on the bytes that did not decode, now that the line is known.
            yield line
    except UnicodeError:
        raise LowresError(
            f"{name}, line {line_number}: not readable as text. Save the file as UTF-8."
        ) from None


def _is_hidden(parts: tuple[str, ...]) -> bool:
    return any(part.startswith((".", "~$", "__MACOSX")) for part in parts)


def list_input_files(path: Path, parts: tuple[str, ...] = ()) -> list[InputFile]:
    """Return every file in or under `path`, sorted, without hidden and editor lock files.

    `parts` are the components from the user's path to `path`; the default is its own name.
    """
    parts = parts or (path.absolute().name,)
    if path.is_dir():
        if (path / "run.json").exists() and len(parts) > 1:
            return []  # A run directory holds copies of the data, not more data.
        children = [child for child in sorted(path.iterdir()) if not _is_hidden((child.name,))]
        return [
            entry for child in children for entry in list_input_files(child, (*parts, child.name))
        ]
    if not path.exists():
        raise LowresError(f"{path} does not exist.")
    if path.suffix.lower() == ".zip":
        return _list_archive_members(path, parts)
    return [InputFile(path, parts)]


def _list_archive_members(path: Path, parts: tuple[str, ...]) -> list[InputFile]:
    with _report_corruption(str(path)):
        members = _open_archive(path).infolist()
    check_limit(str(path), len(members), MAX_ARCHIVE_MEMBERS, "archive members")
    check_unpacked_size(str(path), sum(member.file_size for member in members), path.stat().st_size)
    entries = []
    for name in sorted({member.filename for member in members if not member.is_dir()}):
        member_parts = PurePosixPath(name.replace("\\", "/")).parts
        if not _is_hidden(member_parts):
            entries.append(InputFile(path, (*parts, *member_parts), name))
    return entries
