"""Dynamic batching: the lines of concurrent requests go through the model together."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import NamedTuple

from lowres.languages import Direction
from lowres.translator import TranslationResult, Translator

# A long request queues this many lines at a time, so that it cannot block short ones for long.
MAX_BATCH_LINES = 128


class BatchKey(NamedTuple):
    """The options that requests must share in order to be batched."""

    translator: Translator
    direction: Direction
    nbest: int = 1
    glossary: tuple[tuple[str, str], ...] = ()


@dataclass
class _Job:
    key: BatchKey
    lines: Sequence[str]
    future: Future[list[TranslationResult]] = field(default_factory=Future)


def split_into_batches(lines: Sequence[str]) -> Iterator[Sequence[str]]:
    """Yield `lines` in slices that `Batcher.submit` accepts."""
    for start in range(0, len(lines), MAX_BATCH_LINES):
        yield lines[start : start + MAX_BATCH_LINES]


class Batcher:
    """A worker thread that takes all compatible jobs that are queued, without waiting for more."""

    def __init__(self) -> None:
        self._jobs: list[_Job] = []
        self._condition = threading.Condition()
        threading.Thread(target=self._run_worker, daemon=True).start()

    def submit(self, key: BatchKey, lines: Sequence[str]) -> Future[list[TranslationResult]]:
        """Queue at most `MAX_BATCH_LINES` `lines`, and return the future of their translations."""
        job = _Job(key, lines)
        with self._condition:
            self._jobs.append(job)
            self._condition.notify()
        return job.future

    def _take_batch(self) -> list[_Job]:
        with self._condition:
            self._condition.wait_for(lambda: self._jobs)
            key = self._jobs[0].key
            batch = []
            remaining = []
            line_count = 0
            for job in self._jobs:
                if job.key == key and line_count + len(job.lines) <= MAX_BATCH_LINES:
                    batch.append(job)
                    line_count += len(job.lines)
                else:
                    remaining.append(job)
            self._jobs = remaining
        return [job for job in batch if job.future.set_running_or_notify_cancel()]

    def _run_worker(self) -> None:
        while True:
            if batch := self._take_batch():
                self._translate_batch(batch)

    def _translate_batch(self, batch: list[_Job]) -> None:
        translator, direction, nbest, glossary = batch[0].key
        try:
            results = translator.translate_nbest(
                [line for job in batch for line in job.lines],
                direction.target.code,
                source=direction.source.code,
                spelling="natural",
                nbest=nbest,
                glossary=dict(glossary) or None,
            )
        except Exception as error:
            if len(batch) == 1:
                batch[0].future.set_exception(error)
                return
            for job in batch:  # One request's error must not fail the others.
                self._translate_batch([job])
            return
        start = 0
        for job in batch:
            job.future.set_result(results[start : start + len(job.lines)])
            start += len(job.lines)
