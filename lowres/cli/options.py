"""The options and output functions that several commands share."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

if TYPE_CHECKING:
    from lowres.run.run import Run

RunDirectory = Annotated[Path, Argument(metavar="RUN", help="The run directory.")]
Lang = Annotated[
    str, Option(metavar="LANG", help="A code, a name or an abbreviation: lus, Mizo or mz.")
]
Data = Annotated[
    list[Path] | None, Option(help="A file, directory or zip. Repeatable. Default: data/CODE.")
]
External = Annotated[
    list[Path] | None, Option(help="Parallel data from outside the shared task. Repeatable.")
]
Tests = Annotated[
    list[Path] | None, Option(help="Test sources, to exclude from training. Repeatable.")
]
Domain = Annotated[
    list[Path] | None, Option(help="In-domain text, to select monolingual data by. Repeatable.")
]
Words = Annotated[
    list[Path] | None, Option(help="A bilingual word list, for unseen words. Repeatable.")
]
ModelName = Annotated[
    str | None,
    Option(metavar="NAME", help="A pretrained model: a Hugging Face name or a directory."),
]
NamedTests = Annotated[
    list[str] | None, Option("--test", metavar="NAME=PATH", help="Another test set. Repeatable.")
]
RecipeName = Annotated[
    str | None,
    Option(metavar="NAME|FILE", help="A built-in recipe or a YAML file. Default: auto."),
]
Overrides = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="A setting; see `lowres settings`. Repeatable."),
]
Neural = Annotated[
    list[str] | None, Option("--with", metavar="METRIC", help="comet or bertscore. Repeatable.")
]
Base = Annotated[bool, Option("--base", help="Use the pretrained model before any adaptation.")]
HeaderRows = Annotated[
    int | None,
    Option(min=0, metavar="N", help="Rows above the first segment in a table. Default: detected."),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]


def make_example(*command_lines: str) -> str:
    """Return a help epilog that shows `command_lines` without rewrapping them."""
    return "\n".join(["\b", "Example:", *(f"  {line}" for line in command_lines)])


def print_lines(lines: Iterable[object]) -> None:
    """Print each of `lines` to standard output."""
    for line in lines:
        print(line)


def print_json(value: object) -> None:
    """Print `value` as JSON to standard output."""
    print(json.dumps(value, ensure_ascii=False, indent=1))


def open_runs(directory: Path) -> "list[Run]":
    """Open the runs in `directory`. The import is deferred to keep `--help` fast."""
    from lowres.run import run

    return run.open_runs(directory)
