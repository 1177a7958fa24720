"""The `settings` command."""

from typing import Annotated

import typer
from typer import Argument, Option

from lowres.cli.options import AsJson, Overrides, make_example, print_json, print_lines

app = typer.Typer()


@app.command(
    "settings", epilog=make_example("lowres settings decoding", "lowres settings --recipe cpu")
)
def print_settings(
    pattern: Annotated[
        str, Argument(metavar="TEXT", help="List only the keys that contain this.")
    ] = "",
    recipe: Annotated[
        str | None,
        Option(
            metavar="NAME|FILE", help="List the settings that this recipe uses, with its values."
        ),
    ] = None,
    overrides: Overrides = None,
    as_json: AsJson = False,
    markdown: Annotated[bool, Option("--markdown", help="Print a Markdown table.")] = False,
) -> None:
    """List the recipe settings, with their values and descriptions."""
    from lowres.config import reference
    from lowres.config.loader import load_recipe

    resolved = load_recipe(recipe or "auto", overrides or []) if recipe or overrides else None
    settings = reference.list_settings(resolved, pattern)
    if as_json:
        print_json([setting._asdict() for setting in settings])
    else:
        print_lines((reference.format_markdown if markdown else reference.format_text)(settings))
