"""Grouping a stream of lines into batches."""

import contextlib
import io
import queue
import threading
from collections.abc import Iterable, Iterator, Sized

MAX_BATCH_LINES = 2048
# How long `read_available_batches` waits for another line before it ends a batch.
_IDLE_TIMEOUT_SECONDS = 0.02


def can_read_ahead(lines: Iterable[str]) -> bool:
    """Return whether `lines` is known never to wait for a producer."""
    return isinstance(lines, Sized) or (isinstance(lines, io.IOBase) and lines.seekable())


def read_batches(lines: Iterable[str], batch_size: int) -> Iterator[list[str]]:
    """Yield batches of `lines`. If reading fails, the lines before the error are yielded first."""
    batch = []
    try:
        for line in lines:
            batch.append(line)
            if len(batch) == batch_size:
                yield batch
                batch = []
    except Exception:
        if batch:
            yield batch
        raise
    if batch:
        yield batch


def read_available_batches(lines: Iterable[str]) -> Iterator[list[str]]:
    """Yield full batches while `lines` flow, and a partial one whenever they pause.

    A daemon thread reads `lines` until they end, so this is for a command's standard input.
    """
    pending: queue.Queue[str | Exception | None] = queue.Queue(MAX_BATCH_LINES)

    def read_lines() -> None:
        try:
            for line in lines:
                pending.put(line)
        except Exception as error:
            pending.put(error)
        else:
            pending.put(None)

    threading.Thread(target=read_lines, daemon=True).start()
    while True:
        items = [pending.get()]
        with contextlib.suppress(queue.Empty):
            while isinstance(items[-1], str) and len(items) < MAX_BATCH_LINES:
                items.append(pending.get(timeout=_IDLE_TIMEOUT_SECONDS))
        if batch := [item for item in items if isinstance(item, str)]:
            yield batch
        if isinstance(items[-1], Exception):
            raise items[-1]
        if items[-1] is None:
            return
