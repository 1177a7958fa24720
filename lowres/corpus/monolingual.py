"""Cleaning monolingual text in parallel, in memory that does not grow with the text."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, compress, islice
from pathlib import Path
from typing import NamedTuple

import joblib
import numpy as np
from joblib.parallel import LokyBackend

from lowres.corpus import cleaning
from lowres.corpus.decontamination import ContaminationDetector, hash_match_key
from lowres.languages import Language
from lowres.readers import MonolingualText
from lowres.readers.escapes import unescape_text
from lowres.run.records import MonolingualCounts
from lowres.text.normalization import make_match_key, normalize_text
from lowres.text.sentence_splitting import split_sentences
from lowres.text.vocabulary import encode_case
from lowres.utils.hardware import get_cpu_count
from lowres.utils.memory import pause_garbage_collection

_CHUNK_CHARACTERS = 4_000_000
_LINE_OVERHEAD_CHARACTERS = 20
# Worker processes take a second to start, which fewer chunks would not repay.
_MIN_PARALLEL_CHUNKS = 3
# By default, idle workers would hold their memory for five minutes.
_IDLE_WORKER_SECONDS = 5
_get_detector = lru_cache(maxsize=1)(ContaminationDetector)


class DroppedLine(NamedTuple):
    """A row of `dropped.tsv`."""

    file: str
    line: int
    drop_reason: str
    text: str


class _LineChunk(NamedTuple):
    file: str
    first_line: int
    lines: list[str]


class _CleanedChunk(NamedTuple):
    line_count: int
    sentences: bytes
    hashes: bytes
    dropped_lines: list[DroppedLine]


def _read_chunks(texts: Iterable[MonolingualText]) -> Iterator[_LineChunk]:
    for text in texts:
        chunk = _LineChunk(str(text.entry), 1, [])
        size = 0
        for line in text.lines():
            chunk.lines.append(line)
            size += len(line) + _LINE_OVERHEAD_CHARACTERS
            if size > _CHUNK_CHARACTERS:
                yield chunk
                chunk = _LineChunk(chunk.file, chunk.first_line + len(chunk.lines), [])
                size = 0
        yield chunk


@pause_garbage_collection()
def _clean_chunk(
    chunk: _LineChunk, language: Language, held_out_keys: frozenset[str], max_words: int
) -> _CleanedChunk:
    detector = _get_detector(held_out_keys)
    lines = (normalize_text(unescape_text(line)) for line in chunk.lines)
    split_lines = [split_sentences(line, language) if line else [] for line in lines]
    line_keys = [list(map(make_match_key, sentences)) for sentences in split_lines]
    near_duplicates = detector.find_near_duplicates(line_keys)
    retained = []
    hashes = []
    dropped_lines = []
    for line_index, (sentences, keys) in enumerate(zip(split_lines, line_keys, strict=True)):
        leaked_indices = detector.find_contaminated(keys)
        for index, (sentence, key) in enumerate(zip(sentences, keys, strict=True)):
            if index in leaked_indices:
                reason = cleaning.LEAK
            elif index in near_duplicates.get(line_index, ()):
                reason = cleaning.NEAR_DUPLICATE
            elif cleaning.is_too_long(sentence, max_words):
                reason = cleaning.TOO_LONG
            elif not cleaning.is_in_script(key, language):
                reason = cleaning.WRONG_SCRIPT
            else:
                retained.append(f"{encode_case(sentence)}\n")
                hashes.append(hash_match_key(key))
                continue
            line_number = chunk.first_line + line_index
            dropped_lines.append(DroppedLine(chunk.file, line_number, reason, sentence))
    return _CleanedChunk(
        len(chunk.lines), "".join(retained).encode(), b"".join(hashes), dropped_lines
    )


class MonolingualCorpus:
    """One language's distinct, decontaminated sentences, case-encoded and spooled to a file.

    Args:
        texts: The files to clean, all in one language.
        held_out_keys: The match keys of the validation and test text.
        max_words: The length above which a sentence is dropped.
        spool_path: A temporary file, which the caller removes.
        on_drop: Called for each dropped sentence, except duplicates.
    """

    def __init__(
        self,
        texts: Sequence[MonolingualText],
        held_out_keys: frozenset[str],
        max_words: int,
        spool_path: Path,
        on_drop: Callable[[DroppedLine], None],
    ) -> None:
        self.texts = texts
        self._spool_path = spool_path
        chunks = _read_chunks(texts)
        first_chunks = list(islice(chunks, _MIN_PARALLEL_CHUNKS))
        worker_count = get_cpu_count() if len(first_chunks) == _MIN_PARALLEL_CHUNKS else 1
        backend = LokyBackend(idle_worker_timeout=_IDLE_WORKER_SECONDS)
        results = joblib.Parallel(worker_count, backend, return_as="generator", batch_size=1)(
            joblib.delayed(_clean_chunk)(chunk, texts[0].language, held_out_keys, max_words)
            for chunk in chain(first_chunks, chunks)
        )
        line_count = 0
        drop_counts: Counter[str] = Counter()
        hash_bytes = bytearray()
        with spool_path.open("wb") as file:
            for result in results:
                line_count += result.line_count
                file.write(result.sentences)
                hash_bytes += result.hashes
                for dropped_line in result.dropped_lines:
                    drop_counts[dropped_line.drop_reason] += 1
                    on_drop(dropped_line)
        hashes = np.frombuffer(hash_bytes, "<u8")
        self.hashes, first_indices = np.unique(hashes, return_index=True)
        self._is_first_occurrence = np.zeros(len(hashes), bool)
        self._is_first_occurrence[first_indices] = True
        drop_counts += Counter({cleaning.DUPLICATE: len(hashes) - len(self.hashes)})
        self.counts = MonolingualCounts(
            line_count=line_count, sentence_count=len(self.hashes), drop_counts=dict(drop_counts)
        )

    def read_sentences(self, max_count: int | None = None) -> Iterator[str]:
        """Yield all sentences, or an evenly spaced sample of `max_count`, with line ends."""
        step = len(self.hashes) // max_count + 1 if max_count else 1
        with self._spool_path.open("rb") as file:
            lines = compress(file, self._is_first_occurrence.data)
            yield from map(bytes.decode, islice(lines, 0, None, step))
