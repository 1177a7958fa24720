"""Memory-mapped token ids: one flat array, and the offset at which each line ends."""

from array import array
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lowres.text.special_tokens import MAX_POSITIONS
from lowres.text.vocabulary import Vocabulary

MAX_LINE_PIECES = MAX_POSITIONS - 2  # The language tag and EOS take two positions.
_MAX_CACHED_WORDS = 1_000_000
_TOKEN_DTYPE = np.dtype("<u2")
_MAX_LINE_BYTES = MAX_LINE_PIECES * _TOKEN_DTYPE.itemsize


class CachedTokenizer(dict[str, bytes]):
    """Encodes case-encoded text as packed ids. No piece spans words, so words are cached."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._encode_word = vocabulary.processor.encode

    def __missing__(self, word: str) -> bytes:
        if len(self) > _MAX_CACHED_WORDS:
            self.clear()
        self[word] = np.array(self._encode_word(word), _TOKEN_DTYPE).tobytes()
        return self[word]

    def encode_line(self, text: str) -> bytes:
        """Return the packed ids of `text`."""
        return b"".join(map(self.__getitem__, text.split()))

    def fits_position_limit(self, text: str) -> bool:
        """Return whether `text` has at most `MAX_LINE_PIECES` pieces."""
        return len(self.encode_line(text)) <= _MAX_LINE_BYTES


def write_tokens(stem: Path, lines: Iterable[bytes]) -> int:
    """Write packed `lines`, truncated to `MAX_LINE_PIECES`, at `stem`. Return the token count."""
    end_offsets = array("q")
    token_count = 0
    with open(f"{stem}.tokens", "wb") as file:
        for line in lines:
            token_count += file.write(line[:_MAX_LINE_BYTES]) // _TOKEN_DTYPE.itemsize
            end_offsets.append(token_count)
    np.asarray(end_offsets, "<i8").tofile(f"{stem}.ends")
    return token_count


class TokenFile:
    """The lines that `write_tokens` wrote at `stem`."""

    def __init__(self, stem: Path) -> None:
        self.stem = stem
        self._tokens = np.memmap(f"{stem}.tokens", _TOKEN_DTYPE, "r")
        self._end_offsets = np.memmap(f"{stem}.ends", "<i8", "r")
        self.lengths = np.diff(self._end_offsets, prepend=0).astype(np.int16)

    @staticmethod
    def exists(stem: Path) -> bool:
        """Return whether there is a token file at `stem`."""
        return Path(f"{stem}.tokens").exists()

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return TokenFile, (self.stem,)  # A worker process maps the file; it gets no copy.

    def __len__(self) -> int:
        return len(self.lengths)

    def take(self, rows: NDArray[np.intp]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Return the concatenated ids of `rows`, and for each id its line's index in `rows`."""
        lengths = self.lengths[rows].astype(np.int64)
        sentence_indices = np.repeat(np.arange(len(rows)), lengths)
        shifts = self._end_offsets[rows] - np.cumsum(lengths)
        positions = np.arange(len(sentence_indices)) + shifts[sentence_indices]
        return np.asarray(self._tokens[positions], np.int64), sentence_indices
