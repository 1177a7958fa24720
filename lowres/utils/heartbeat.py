"""A heartbeat file, which shows that a process is training in a directory.

Probing the directory's lock instead could make that process fail to acquire it.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

HEARTBEAT_FILE = ".heartbeat"
TIMEOUT_SECONDS = 90  # Longer than the 60 seconds for which NFS clients cache attributes.
_INTERVAL_SECONDS = 5
_active_paths: set[Path] = set()


@contextmanager
def keep_heartbeat(directory: Path) -> Iterator[None]:
    """Touch the heartbeat file of `directory` periodically, and remove it on exit. Reentrant."""
    path = directory.resolve() / HEARTBEAT_FILE
    if path in _active_paths:
        yield
        return
    stop_event = threading.Event()

    def touch_file() -> None:
        with suppress(OSError):  # The caller reports a missing directory or a full disk.
            path.touch()

    def touch_until_stopped() -> None:
        while not stop_event.wait(_INTERVAL_SECONDS):
            touch_file()

    thread = threading.Thread(target=touch_until_stopped, daemon=True)
    _active_paths.add(path)
    touch_file()
    thread.start()
    try:
        yield
    finally:
        stop_event.set()
        thread.join()
        _active_paths.remove(path)
        with suppress(OSError):
            path.unlink()


def has_heartbeat(directory: Path) -> bool:
    """Return whether a process touched the heartbeat file of `directory` within TIMEOUT_SECONDS."""
    try:
        return time.time() - (directory / HEARTBEAT_FILE).stat().st_mtime < TIMEOUT_SECONDS
    except (FileNotFoundError, NotADirectoryError):
        return False
