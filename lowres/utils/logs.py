"""Logging configuration for the command line, the Python API and worker processes."""

import logging
import os
import sys

# Worker processes inherit the log level through this environment variable.
LOG_LEVEL_VARIABLE = "LOWRES_LOG_LEVEL"


class _StderrHandler(logging.Handler):
    """Writes to the current `sys.stderr`, which a progress bar or a notebook may have replaced."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr, flush=True)


def configure_logging(level: str | None = None) -> None:
    """Send the `lowres` logger's records to standard error.

    `level` is a name such as `DEBUG`. It defaults to `LOWRES_LOG_LEVEL`, or else to `INFO`.
    """
    if level:
        os.environ[LOG_LEVEL_VARIABLE] = level
    logger = logging.getLogger("lowres")
    logger.setLevel(os.environ.get(LOG_LEVEL_VARIABLE, "INFO").upper())
    if not logger.handlers:
        logger.addHandler(_StderrHandler())
        logger.propagate = False
