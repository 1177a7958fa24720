"""The `serve` command."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from lowres.cli.options import make_example

app = typer.Typer()


@app.command("serve", epilog=make_example("lowres serve runs/lus runs/kha --port 5000"))
def serve_runs(
    runs: Annotated[list[Path], Argument(metavar="RUN", help="Runs or bundles.")],
    host: Annotated[
        str, Option(metavar="HOST", help="Any other than a loopback address needs an API key.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 selects a free port.")] = 5000,
    corrections: Annotated[
        Path, Option(help="The directory to which corrections are appended.")
    ] = Path("corrections"),
    api_key: Annotated[
        str | None, Option(metavar="KEY", envvar="LOWRES_API_KEY", help="Required of every POST.")
    ] = None,
) -> None:
    """Serve a translation page and the LibreTranslate API."""
    from lowres.server.app import run_server

    run_server(runs, host, port, corrections, api_key)
