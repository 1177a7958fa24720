"""The assignment of runs to the primary and contrastive entries of each direction."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from lowres.languages import Direction, get_directions
from lowres.run.run import Run, open_runs
from lowres.submission import naming
from lowres.utils.errors import LowresError


class SubmittedSystem(NamedTuple):
    """One entry. `kind` is `naming.PRIMARY` or one of `naming.CONTRASTIVE`."""

    kind: str
    direction: Direction
    run: Run


def assign_systems(primary: Sequence[str], contrastive: Sequence[str]) -> list[SubmittedSystem]:
    """Return the entries for `primary` and `contrastive`, whose items are `RUN` or `RUN:en-lus`."""
    if not (primary or contrastive):
        raise LowresError("Give at least one run, as --best, --primary or --contrastive RUN.")
    run_cache: dict[Path, Run] = {}
    systems: list[SubmittedSystem] = []
    for arguments, kinds in ((primary, (naming.PRIMARY,)), (contrastive, naming.CONTRASTIVE)):
        for argument in arguments:
            for run, direction in _parse_run_argument(argument, run_cache):
                used_kinds = [system.kind for system in systems if system.direction == direction]
                free_kinds = [kind for kind in kinds if kind not in used_kinds]
                if not free_kinds:
                    raise LowresError(
                        f"{direction} takes one primary and two contrastive runs, and "
                        f"{run.directory} is one too many. To use a run for one direction, write "
                        f"{run.directory}:{direction}."
                    )
                if naming.PRIMARY in kinds and (reasons := run.list_contrastive_reasons()):
                    raise LowresError(
                        f"{run.directory} cannot be primary: {'; '.join(reasons)}. "
                        "Give it as --contrastive."
                    )
                run.get_trained_model(direction)
                systems.append(SubmittedSystem(free_kinds[0], direction, run))
    return systems


def list_candidates(arguments: Sequence[str]) -> dict[Direction, list[Run]]:
    """Return the distinct runs of each direction. An argument is `RUN` or `RUN:en-lus`."""
    run_cache: dict[Path, Run] = {}
    candidates: dict[Direction, list[Run]] = {}
    for argument in arguments:
        for run, direction in _parse_run_argument(argument, run_cache):
            if run not in candidates.setdefault(direction, []):
                candidates[direction].append(run)
    return candidates


def _parse_run_argument(argument: str, run_cache: dict[Path, Run]) -> list[tuple[Run, Direction]]:
    directory, _, direction_name = argument.rpartition(":")
    if Path(argument).exists() or not directory:
        directory = argument
        direction_name = ""
    runs = [run_cache.setdefault(run.directory.resolve(), run) for run in open_runs(directory)]
    # Runs may name a language differently, so the first run's definition stands for all.
    directions = {
        str(direction): direction
        for run in reversed(run_cache.values())
        for direction in get_directions(run.language)
    }
    models = {name: (run, directions[name]) for run in runs for name in run.directions_by_name}
    if not direction_name:
        return list(models.values())
    if direction_name not in models:
        raise LowresError(f"{directory} translates {' and '.join(models)}, not {direction_name}.")
    return [models[direction_name]]
