"""Temporary storage for uploaded documents and their translations."""

import re
import secrets
import shutil
import tempfile
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from lowres.documents import require_supported_type
from lowres.server import limits
from lowres.utils.errors import LowresError

_UNSAFE_CHARACTERS = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|]')
_MAX_STEM_LENGTH = 50


class DocumentStore:
    """Keeps the latest translated documents, each under an unguessable token, until exit."""

    def __init__(self) -> None:
        self._directory = tempfile.TemporaryDirectory(prefix="lowres-")
        self._paths: dict[str, Path] = {}
        self._tokens: deque[str] = deque()

    def add_document(
        self, name: str, content: BinaryIO, tag: str, convert: Callable[[Path, Path], None]
    ) -> str:
        """Call `convert(source, destination)` on an upload, and return the result's token.

        The result is named like the upload's `name`, with `tag` before the suffix.
        """
        safe_name = Path(_UNSAFE_CHARACTERS.sub("_", name) or "document")
        require_supported_type(safe_name)
        stem = safe_name.stem[:_MAX_STEM_LENGTH]
        token = secrets.token_urlsafe(16)
        directory = Path(self._directory.name, token)
        directory.mkdir()
        source = directory / f"{stem}{safe_name.suffix}"
        destination = directory / f"{stem}.{tag}{safe_name.suffix}"
        try:
            with source.open("wb") as file:
                shutil.copyfileobj(content, file)
            convert(source, destination)
        except BaseException as error:
            shutil.rmtree(directory)
            if isinstance(error, LowresError):  # Clients must not see the server's paths.
                raise LowresError(str(error).replace(f"{directory}/", "")) from None
            raise
        source.unlink()
        self._paths[token] = destination
        self._tokens.append(token)
        if len(self._tokens) > limits.MAX_STORED_DOCUMENTS:
            shutil.rmtree(self._paths.pop(self._tokens.popleft()).parent)
        return token

    def get_path(self, token: str) -> Path:
        """Return the translated document with `token`."""
        if token not in self._paths:
            raise LowresError("That document is no longer stored. Upload it again.")
        return self._paths[token]

    def close(self) -> None:
        """Delete every document."""
        self._directory.cleanup()
