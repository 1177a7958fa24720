"""The command line that a run's record attributes a change to."""

import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

_arguments: ContextVar[Sequence[str] | None] = ContextVar("arguments", default=None)


@contextmanager
def use_command_line(arguments: Sequence[str]) -> Iterator[None]:
    """Make `lowres ARGUMENTS` the current command line, unless a caller has already set one."""
    token = _arguments.set(_arguments.get() or arguments)
    try:
        yield
    finally:
        _arguments.reset(token)


def get_command_line() -> str:
    """Return the command line that `use_command_line` set, or else that of this process."""
    if arguments := _arguments.get():
        return shlex.join(["lowres", *arguments])
    program = Path(sys.argv[0]).name.replace("__main__.py", "lowres")
    return shlex.join([program, *sys.argv[1:]])
