"""Progress bars and progress messages, on standard error."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

logger = logging.getLogger(__name__)

_LOG_INTERVAL_SECONDS = 20


def format_duration(seconds: float) -> str:
    """Return `seconds` as `h:mm:ss`."""
    return str(timedelta(seconds=round(seconds)))


@contextmanager
def track_progress(stage: str, total: int, start: int = 0) -> Iterator[Callable[[int, str], None]]:
    """Yield `report(completed, detail)` for `total` steps of `stage`, of which `start` are done.

    It updates a live bar on a terminal, and otherwise logs a line periodically.
    """
    start_time = time.monotonic()
    last_log_time = start_time

    def format_status(completed: int, detail: str) -> str:
        seconds_per_step = (time.monotonic() - start_time) / max(completed - start, 1)
        remaining_seconds = seconds_per_step * max(total - completed, 0)
        return f"{completed:,}/{total:,}, {format_duration(remaining_seconds)} left, {detail}"

    def log_status(completed: int, detail: str) -> None:
        nonlocal last_log_time
        if completed == total or time.monotonic() - last_log_time >= _LOG_INTERVAL_SECONDS:
            last_log_time = time.monotonic()
            logger.info(f"{stage}: {format_status(completed, detail)}")

    if not (sys.stderr.isatty() and logger.isEnabledFor(logging.INFO)):
        yield log_status
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=None),
        TextColumn("{task.fields[status]}", markup=False),
    )
    with Progress(*columns, console=Console(stderr=True), refresh_per_second=2) as progress:
        task = progress.add_task(stage, total=total, completed=start, status="")

        def update_bar(completed: int, detail: str) -> None:
            progress.update(task, completed=completed, status=format_status(completed, detail))

        yield update_bar
