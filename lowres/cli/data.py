"""The commands that download and inspect data."""

import logging
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from lowres.cli.options import (
    AsJson,
    Lang,
    Overrides,
    RecipeName,
    Tests,
    make_example,
    print_json,
    print_lines,
)
from lowres.utils.errors import LowresError

logger = logging.getLogger(__name__)

app = typer.Typer()


@app.command("fetch", epilog=make_example("lowres fetch --lang lus"))
def fetch_data(
    lang: Lang,
    output_directory: Annotated[
        Path | None,
        Option("--out", metavar="DIR", help="An empty or new directory. Default: data/<code>."),
    ] = None,
) -> None:
    """Download a language's public data."""
    from lowres.corpus.download import DATA_DIRECTORY, fetch_language
    from lowres.languages import find_language

    languages = [find_language(name) for name in lang.split(",")]
    if output_directory and len(languages) > 1:
        raise LowresError(f"--out holds one language, but --lang is {lang}. Fetch each in turn.")
    for language in languages:
        fetch_language(language, output_directory or DATA_DIRECTORY / language.code)


@app.command("inspect", epilog=make_example("lowres inspect --lang lus data/lus --tests tests.zip"))
def inspect_data(
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Files, directories or zips.")],
    lang: Lang,
    tests: Tests = None,
    as_json: AsJson = False,
    as_tsv: Annotated[
        bool, Option("--tsv", help="Print each pair as read, English first.")
    ] = False,
    recipe: RecipeName = None,
    overrides: Overrides = None,
) -> None:
    """Show what data holds, and what training would drop."""
    from lowres.config.loader import load_recipe
    from lowres.corpus import inspection
    from lowres.corpus.data_paths import DataPaths

    if as_json and as_tsv:
        raise LowresError("Give --json or --tsv, not both.")
    settings = load_recipe("cpu" if recipe in (None, "auto") else str(recipe), overrides or [])
    language = settings.find_language(lang)
    corpus = DataPaths(paths, tests=tests or []).read_corpus(language, settings.data)
    inspection.require_data(corpus)
    if as_tsv:
        for note in corpus.notes:
            logger.warning(note)
        print_lines(inspection.format_pair_lines(corpus))
        return
    report = inspection.inspect_corpus(corpus, settings.data)
    if as_json:
        print_json(report.to_json())
    else:
        print_lines(inspection.format_inspection(report))
