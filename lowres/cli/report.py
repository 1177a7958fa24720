"""Commands that report on runs."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from lowres.cli.options import (
    AsJson,
    RunDirectory,
    make_example,
    open_runs,
    print_json,
    print_lines,
)

app = typer.Typer()


@app.command("status", epilog=make_example("lowres status runs/lus"))
def print_status(run: RunDirectory, as_json: AsJson = False) -> None:
    """Show the progress of a run, even while it trains."""
    from lowres.reporting.status import format_status, read_status

    status = read_status(run)
    if as_json:
        print_json(status.model_dump())
    else:
        print_lines(format_status(status))


@app.command("report", epilog=make_example("lowres report runs/kha runs/lus --out report"))
def create_report(
    runs: Annotated[list[Path], Argument(metavar="RUN", help="One or more run directories.")],
    out: Annotated[
        Path | None, Option(help="The output directory. Default: report/ in the first run.")
    ] = None,
) -> None:
    """Compare runs in an HTML report, with CSV, LaTeX and PDF figures."""
    from lowres.reporting.html_report import write_report

    members = [member for directory in runs for member in open_runs(directory)]
    print(write_report(members, out or runs[0] / "report"))


@app.command("checklist", epilog=make_example("lowres checklist runs/lus"))
def create_checklist(run: RunDirectory) -> None:
    """Write the reproducibility checklist, as Markdown and JSON."""
    from lowres.reporting.checklist import write_checklist

    print_lines(map(write_checklist, open_runs(run)))
