"""Commands that train."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from lowres.cli.options import (
    Data,
    Domain,
    External,
    ModelName,
    Overrides,
    RecipeName,
    RunDirectory,
    Tests,
    Words,
    make_example,
    open_runs,
    print_lines,
)

app = typer.Typer()


@app.command("demo", epilog=make_example("lowres demo"))
def start_demo(run: RunDirectory = Path("runs/demo")) -> None:
    """Run every stage on a generated language, with no network."""
    from lowres.experiments.demo import run_demo

    run_demo(run)


@app.command(
    "train",
    help="Prepare, pretrain, fine-tune and evaluate.",
    epilog=make_example("lowres train runs/lus --lang mz --data data/lus --minutes 30"),
)
@app.command(
    "prepare",
    help="Clean the data, learn a vocabulary and plan the training.",
    epilog=make_example("lowres prepare runs/lus --lang mz --data data/lus --set updates=6000"),
)
def prepare_or_train(
    context: typer.Context,
    run: RunDirectory,
    lang: Annotated[
        str | None,
        Option(
            metavar="LANG",
            help="A code, a name or an abbreviation: lus, Mizo or mz. Default: that of RUN, or of "
            "--init-from.",
        ),
    ] = None,
    data: Data = None,
    external: External = None,
    tests: Tests = None,
    domain: Domain = None,
    words: Words = None,
    recipe: RecipeName = None,
    model: ModelName = None,
    minutes: Annotated[float | None, Option(help="Wall-clock budget for all training.")] = None,
    seed: Annotated[int | None, Option(help="Random seed. Default: 1.")] = None,
    gpus: Annotated[str | None, Option(metavar="N|all", help="GPUs for data parallelism.")] = None,
    init_from: Annotated[
        Path | None,
        Option(metavar="RUN", help="Start from this finished run's weights, data and recipe."),
    ] = None,
    train_on_valid: Annotated[
        bool,
        Option("--train-on-valid", help="With --init-from: a final fit on train and valid."),
    ] = False,
    overrides: Overrides = None,
) -> None:
    from lowres.api import training

    options = {key: value for key, value in context.params.items() if key != "overrides"}
    if context.info_name == "train":
        print(training.train(**options, set=overrides))
    else:
        training.prepare(**options, set=overrides)


@app.command(
    "finetune",
    help="Train both directions, after any unfinished stage.",
    epilog=make_example("lowres finetune runs/lus"),
)
@app.command(
    "backtranslate",
    help="Generate synthetic pairs and train on them, in rounds.",
    epilog=make_example("lowres backtranslate runs/lus"),
)
@app.command(
    "pretrain",
    help="Pretrain on monolingual text.",
    epilog=make_example("lowres pretrain runs/lus"),
)
def run_training_stage(context: typer.Context, run: RunDirectory) -> None:
    from lowres.stages.train import train_runs

    train_runs(run, str(context.info_name))


@app.command("reproduce", epilog=make_example("lowres reproduce runs/lus --out runs/lus-repeat"))
def reproduce_run(
    run: RunDirectory,
    out: Annotated[Path, Option(help="The directory of the new run.")],
    data: Annotated[
        list[Path] | None, Option(help="The data's current path, if it has moved. Repeatable.")
    ] = None,
    external: External = None,
    tests: Tests = None,
    domain: Domain = None,
    words: Words = None,
) -> None:
    """Train a run again from its record, and compare."""
    from lowres.corpus.data_paths import DataPaths
    from lowres.experiments import reproduction

    moved_paths = DataPaths(data or [], external or [], tests or [], domain or [], words or [])
    print_lines(reproduction.reproduce_runs(open_runs(run), out, moved_paths))
