"""The `export` command."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from lowres.cli.options import RunDirectory, make_example, open_runs, print_lines

app = typer.Typer()

ExportFormat = Annotated[
    str, Option("--format", metavar="FORMAT", help="bundle, ctranslate2, fairseq or huggingface.")
]


@app.command(
    "export", epilog=make_example("lowres export runs/lus --format bundle --out lus-bundle")
)
def export_models(
    run: RunDirectory,
    export_format: ExportFormat,
    out: Annotated[Path, Option(help="A new or empty directory.")],
) -> None:
    """Write a self-contained bundle, or the models for another toolkit."""
    from lowres.stages.export import export_runs

    print_lines(export_runs(open_runs(run), export_format, out))
