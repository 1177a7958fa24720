"""The `lowres` command. Each subcommand imports its stage when it runs, for a short start-up."""

import gc
import io
import os
import signal
import sys
from typing import Annotated

import typer
from typer import Option

from lowres.cli import (
    ablate,
    data,
    export,
    language_models,
    make_support,
    report,
    results,
    serve,
    settings,
    training,
    translate,
)
from lowres.cli.command import Command
from lowres.cli.options import make_example
from lowres.utils.command_line import use_command_line
from lowres.utils.errors import LowresError
from lowres.version import __version__

_GC_THRESHOLD = 100_000

app = typer.Typer(
    help="Machine translation for languages with very little data.",
    epilog=make_example("lowres demo", "lowres train runs/lus --lang lus --data data/lus"),
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
_COMMAND_MODULES = (
    data,
    training,
    translate,
    results,
    report,
    ablate,
    export,
    serve,
    language_models,
    settings,
)
for module in (*_COMMAND_MODULES, make_support):
    for command in module.app.registered_commands:
        command.cls = Command
    app.add_typer(module.app)


@app.callback(invoke_without_command=True)
def _print_version(
    version: Annotated[bool, Option("--version", help="Print the version.")] = False,
) -> None:
    if version:
        print(__version__)
        raise typer.Exit


def main() -> None:
    """Run the command line, and report a `LowresError` or an `OSError` without a traceback."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Handle SIGTERM like SIGINT.
    # A notebook exports a backend that matplotlib rejects on import if it is not installed here.
    os.environ["MPLBACKEND"] = "agg"
    # At the default threshold, a lexicon's many small containers trigger frequent collections.
    gc.set_threshold(_GC_THRESHOLD)
    try:
        with use_command_line(sys.argv[1:]):
            app(prog_name="lowres")
    except LowresError as error:
        sys.exit(f"Error: {error}")
    except ModuleNotFoundError as error:
        sys.exit(
            f"Error: this command needs the package {error.name}, which is not installed. A bundle "
            "only translates and serves; for the other commands, install the project."
        )
    except OSError as error:
        sys.exit(f"Error: {error.filename or 'a file'}: {error.strerror or error}.")
