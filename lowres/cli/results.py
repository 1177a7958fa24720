"""Commands that combine runs, score translations or build a submission."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from lowres.cli.options import (
    AsJson,
    Base,
    HeaderRows,
    Lang,
    NamedTests,
    Neural,
    Overrides,
    RecipeName,
    RunDirectory,
    make_example,
    open_runs,
    print_json,
    print_lines,
)
from lowres.languages import BUILTIN_LANGUAGES, ENGLISH, get_directions

app = typer.Typer()

_TestSources = Annotated[Path, Option(help="The organizers' zip, directory or workbook.")]


@app.command(
    "ensemble", epilog=make_example("lowres ensemble runs/lus-ensemble runs/lus-1 runs/lus-2")
)
def combine_runs(
    out: Annotated[Path, Argument(metavar="OUT", help="A new directory for the ensemble.")],
    runs: Annotated[list[Path], Argument(metavar="RUN", help="Two or more finished runs.")],
) -> None:
    """Combine runs into an ensemble, which is used like a finished run."""
    from lowres.stages.ensemble import create_ensemble

    create_ensemble(out, runs)
    print(out)


@app.command("evaluate", epilog=make_example("lowres evaluate runs/lus --test news=news.xlsx"))
def print_evaluations(
    run: RunDirectory,
    test: NamedTests = None,
    neural: Neural = None,
    base: Base = False,
    header_rows: HeaderRows = None,
    as_json: AsJson = False,
) -> None:
    """Score a run on its validation set and any test sets."""
    from lowres.api.evaluation import evaluate

    scores = evaluate(run, test=test, neural=neural, base=base, header_rows=header_rows)
    if as_json:
        print_json(scores.to_records())
    else:
        print_lines(scores.text.splitlines())


@app.command(
    "score",
    epilog=make_example(
        "lowres score --ref ref.lus --source src.en baseline.lus system.lus",
        "lowres score --ref first.en --ref second.en system.en",
    ),
)
def print_scores(
    hypotheses: Annotated[
        list[Path],
        Argument(metavar="HYP", help="Translations. The rest are tested against the first."),
    ],
    references: Annotated[
        list[Path], Option("--ref", help="A reference translation. Repeat it for several.")
    ],
    source: Annotated[
        Path | None, Option(help="The source text, for the copy baseline and for COMET.")
    ] = None,
    lang: Annotated[
        str | None, Option(help="The references' language, to select a table's column.")
    ] = None,
    header_rows: HeaderRows = None,
    neural: Neural = None,
    as_json: AsJson = False,
) -> None:
    """Score translations against references."""
    from lowres.metrics.result import format_scores, format_signatures
    from lowres.metrics.scoring import score_files

    results = score_files(hypotheses, references, source, lang, neural or [], header_rows)
    named_results = zip(map(str, hypotheses), results, strict=True)
    if as_json:
        print_json([{"file": name, **result.to_dict()} for name, result in named_results])
        return
    for name, result in named_results:
        print_lines(format_scores(name, result))
    print_lines(format_signatures(results))


@app.command(
    "submit",
    epilog=make_example(
        "lowres submit --team Acme --tests tests.zip --primary runs/lus --out submission",
        "lowres submit --team Acme --tests tests.zip --best runs/lus --best runs/lus-2",
        "lowres submit --check Acme.zip --tests tests.zip",
    ),
)
def build_or_check_submission(
    tests: _TestSources,
    team: Annotated[str | None, Option(metavar="NAME", help="The team's name.")] = None,
    primary: Annotated[
        list[str] | None,
        Option(metavar="RUN[:en-lus]", help="A primary run, or one direction of it. Repeatable."),
    ] = None,
    contrastive: Annotated[
        list[str] | None, Option(metavar="RUN[:en-lus]", help="A contrastive run. Repeatable.")
    ] = None,
    best: Annotated[
        list[str] | None,
        Option(metavar="RUN[:en-lus]", help="A run to select the entries from. Repeatable."),
    ] = None,
    select_on: Annotated[
        str | None, Option(metavar="SET", help="The set that --best compares on. Default: valid.")
    ] = None,
    out: Annotated[Path, Option(help="The output directory.")] = Path("submission"),
    check: Annotated[Path | None, Option(help="Only check this zip or directory.")] = None,
    header_rows: HeaderRows = None,
) -> None:
    """Translate the tests into a checked zip, or check one."""
    from lowres.api.submission import submit
    from lowres.submission.findings import format_findings

    result = submit(
        tests=tests,
        team=team,
        primary=primary,
        contrastive=contrastive,
        best=best,
        select_on=select_on,
        out=out,
        check=check,
        header_rows=header_rows,
    )
    print_lines(format_findings(result.findings) if check else [result.path])
    raise typer.Exit(0 if result.is_valid else 1)


@app.command("check-submission-inputs", hidden=True)
def check_team_and_tests(
    team: Annotated[str, Option(help="The team's name.")],
    tests: _TestSources,
    lang: Lang,
    recipe: RecipeName = None,
    overrides: Overrides = None,
    header_rows: HeaderRows = None,
    run: Annotated[Path | None, Option(help="If prepared, it gives the languages.")] = None,
) -> None:
    """Check the team name and the test sources before any training, for `make all`."""
    from lowres.config.loader import load_recipe
    from lowres.run.run import load_run_record
    from lowres.stages.prepare_multilingual import means_all_languages
    from lowres.submission.build import check_submission_inputs

    record = load_run_record(run) if run else None
    are_candidates = False
    if run and record and (record.language or record.member_codes):
        directions = {member.language: member.directions for member in open_runs(run)}
    elif are_candidates := means_all_languages(lang):
        languages = [language for language in BUILTIN_LANGUAGES if language != ENGLISH]
        directions = {language: get_directions(language) for language in languages}
    else:
        settings = load_recipe(recipe or "auto", overrides or [])
        languages = [settings.find_language(name.strip()) for name in lang.split(",")]
        directions = {language: settings.directions(language) for language in languages}
    check_submission_inputs(team, tests, directions, header_rows, are_candidates)
