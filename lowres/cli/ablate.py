"""The `ablate` command."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from lowres.api.keywords import parse_named_tests
from lowres.cli.options import (
    Data,
    Domain,
    External,
    Lang,
    NamedTests,
    Overrides,
    RecipeName,
    make_example,
    print_lines,
)

app = typer.Typer()


@app.command(
    "ablate",
    epilog=make_example(
        "lowres ablate runs/ablation --lang kh --variant 'r-drop: joint.r_drop=1' --seeds 2",
        "lowres ablate runs/grid --lang kh --grid joint.dropout=0.1,0.3 --grid network.layers=2,3",
    ),
)
def compare_variants(
    out: Annotated[Path, Argument(metavar="DIRECTORY", help="For the runs and the table.")],
    lang: Lang,
    variant: Annotated[
        list[str] | None, Option(metavar="'NAME: KEY=VALUE...'", help="A variant. Repeatable.")
    ] = None,
    grid: Annotated[
        list[str] | None,
        Option(metavar="KEY=V1,V2", help="A grid axis; each combination is a variant. Repeatable."),
    ] = None,
    updates: Annotated[int, Option(min=1, help="Total updates per run.")] = 2000,
    seeds: Annotated[int, Option(min=1, help="Runs per variant.")] = 3,
    data: Data = None,
    external: External = None,
    domain: Domain = None,
    test: NamedTests = None,
    recipe: RecipeName = None,
    overrides: Overrides = None,
) -> None:
    """Compare variants of a recipe at an equal number of updates."""
    from lowres.corpus.data_paths import DataPaths
    from lowres.experiments.ablation import run_ablation
    from lowres.stages.prepare import PrepareRequest

    sources = DataPaths(data or [], external or [], domain=domain or [])
    base = PrepareRequest(lang, sources, recipe, overrides or [])
    tests = parse_named_tests(test)
    print_lines(run_ablation(out, base, variant or [], updates, seeds, tests, grid or []))
