"""Hidden commands that answer the Makefile's questions."""

from pathlib import Path

import typer

app = typer.Typer()


@app.command("code", hidden=True)
def print_language_code(lang: str) -> None:
    """Print the codes of the comma-separated languages `lang`, for the default run directory."""
    from lowres.languages import find_builtin_language

    codes = []
    for name in lang.split(","):
        language = find_builtin_language(name)
        codes.append(language.code if language else name.strip())
    print("+".join(codes))


@app.command("kind", hidden=True)
def print_system_kind(run: Path, recipe: str | None = None) -> None:
    """Print the kind of system that `run` is or will be, so that make can install its packages."""
    from lowres.config.loader import load_recipe
    from lowres.run.run import load_run_record

    if recipe in (None, "auto"):
        print(load_run_record(run).kind)
    else:
        print(load_recipe(str(recipe)).kind)


@app.command("category", hidden=True)
def print_submission_category(run: Path) -> None:
    """Print `primary` or `contrastive`: the category in which `run` may be submitted."""
    from lowres.run.run import open_runs

    print("contrastive" if open_runs(run)[0].list_contrastive_reasons() else "primary")


@app.command("threads", hidden=True)
def print_thread_count(job_count: int) -> None:
    """Print the number of threads for each of `job_count` concurrent trainings."""
    from lowres.utils.hardware import get_cpu_count

    print(max(get_cpu_count() // job_count, 1))
