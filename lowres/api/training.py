"""`lowres.train`, and the `prepare` step that it starts with."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from lowres.api.keywords import (
    PathArgument,
    PathArguments,
    Settings,
    build_overrides,
    list_paths,
    list_strings,
    run_as_command,
)
from lowres.corpus.data_paths import DataPaths
from lowres.stages.prepare_multilingual import prepare_languages
from lowres.stages.prepare_request import PrepareRequest, resolve_language
from lowres.stages.train import train_runs
from lowres.utils.hardware import get_gpu_count
from lowres.utils.heartbeat import keep_heartbeat

if TYPE_CHECKING:
    from lowres.api.evaluation import RunScores


@run_as_command
def train(
    run: PathArgument,
    *,
    lang: str | Iterable[str] | None = None,
    data: PathArguments = None,
    external: PathArguments = None,
    tests: PathArguments = None,
    domain: PathArguments = None,
    words: PathArguments = None,
    recipe: PathArgument | None = None,
    model: PathArgument | None = None,
    minutes: float | None = None,
    seed: int | None = None,
    gpus: int | str | None = None,
    init_from: PathArgument | None = None,
    train_on_valid: bool = False,
    set: Settings = None,
) -> "RunScores":
    """Prepare, train and evaluate `run`, as `lowres train` does, and return its scores.

    Each keyword is the option of that name. The same call resumes an interrupted run.
    """
    options = dict(locals())
    from lowres.api.evaluation import evaluate  # `prepare` does not need the metrics' libraries.

    prepare(**options)
    with keep_heartbeat(Path(run)):
        train_runs(Path(run), "finetune")
        return evaluate(run)


def prepare(
    run: PathArgument,
    *,
    lang: str | Iterable[str] | None = None,
    data: PathArguments = None,
    external: PathArguments = None,
    tests: PathArguments = None,
    domain: PathArguments = None,
    words: PathArguments = None,
    recipe: PathArgument | None = None,
    model: PathArgument | None = None,
    minutes: float | None = None,
    seed: int | None = None,
    gpus: int | str | None = None,
    init_from: PathArgument | None = None,
    train_on_valid: bool = False,
    set: Settings = None,
) -> None:
    """Prepare `run`, as `lowres prepare` does. The keywords are those of `train`."""
    workers = max(get_gpu_count(), 1) if gpus == "all" else gpus
    overrides = build_overrides(
        set, minutes=minutes, seed=seed, training__workers=workers, model__name=model
    )
    sources = DataPaths(*map(list_paths, (data, external, tests, domain, words)))
    recipe_name = None if recipe is None else str(recipe)
    parent = None if init_from is None else Path(init_from)
    languages = ",".join(list_strings(lang))
    request = PrepareRequest(languages, sources, recipe_name, overrides, parent, train_on_valid)
    prepare_languages(Path(run), resolve_language(Path(run), request))
