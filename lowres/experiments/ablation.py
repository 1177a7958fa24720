"""`lowres ablate`: variants of a recipe, over several seeds, at an equal number of updates."""

import logging
import re
import shlex
import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from tabulate import tabulate

from lowres.config.loader import load_recipe
from lowres.experiments.grid import expand_grid
from lowres.metrics.lexical import LABELS
from lowres.metrics.scoring import compute_seed_p_values
from lowres.stages.evaluate import evaluate_run
from lowres.stages.evaluation_files import EvaluationResult
from lowres.stages.prepare import PrepareRequest, prepare_run
from lowres.stages.train import train_runs
from lowres.utils.errors import LowresError
from lowres.utils.files import escape_markdown
from lowres.utils.outputs import OutputDirectory
from lowres.utils.progress import format_duration

logger = logging.getLogger(__name__)

TABLE_FILE = "ablation.md"
_BASELINE = "baseline"
_METRICS = ("bleu", "chrf")
_TABLE_NOTE = (
    "Each score is the mean over {seed_count} seed(s), with their standard deviation. p is from a "
    "paired bootstrap of the lines against the baseline, with the seeds pooled; it does not "
    "cover variance between seeds. Every run has {updates:,} updates in all."
)


@dataclass
class _Variant:
    """A variant's overrides, and the results of its finished runs in seed order."""

    name: str
    overrides: list[str]
    training_seconds: list[float] = field(default_factory=list)
    # By test set and direction.
    evaluations: dict[str, list[EvaluationResult]] = field(
        default_factory=lambda: defaultdict(list)
    )


def _parse_variants(arguments: Sequence[str], grid: Mapping[str, list[str]]) -> list[_Variant]:
    variants = [_Variant(_BASELINE, [])]
    for argument in arguments:
        match = re.fullmatch(r"\s*(\w[\w.-]*)\s*:(.+)", argument)
        if not match or match[1].lower() in (variant.name.lower() for variant in variants):
            raise LowresError(
                f"--variant {argument!r}: give a new name, a colon and settings, as in "
                "'no-pretraining: pretrain.objective=none'."
            )
        # A value may contain spaces, as a list does.
        overrides = re.split(r"\s+(?=[\w.]+=)", match[2].strip())
        if match[1].lower() in grid:
            raise LowresError(f"--variant {argument!r}: a point of the grid has that name.")
        variants.append(_Variant(match[1], overrides))
    variants += [_Variant(name, overrides) for name, overrides in grid.items()]
    for variant in variants:
        if any(override.startswith(("updates=", "seed=")) for override in variant.overrides):
            raise LowresError(f"Variant {variant.name}: all variants share --updates and --seeds.")
    if len(variants) == 1:
        raise LowresError("Give --variant or --grid (with make, VARIANTS or GRID).")
    return variants


def run_ablation(
    directory: Path,
    base: PrepareRequest,
    variant_arguments: Sequence[str],
    updates: int,
    seed_count: int,
    tests: Mapping[str, Path],
    grid_arguments: Sequence[str] = (),
) -> list[str]:
    """Train and evaluate the unfinished runs in `directory`, and return the table's lines.

    Each of `variant_arguments` is `name: key=value ...`, applied over `base`. Each of
    `grid_arguments` is `key=value,value`, and each of their combinations is a further variant.
    The table file is rewritten after every run, so an interrupted study shows what it has finished.
    """
    grid = expand_grid(grid_arguments)
    variants = _parse_variants(variant_arguments, grid)

    def build_request(variant: _Variant, seed: int) -> PrepareRequest:
        overrides = [*base.overrides, *variant.overrides, f"updates={updates}", f"seed={seed}"]
        return replace(base, overrides=overrides)

    # Validate every variant before hours of training.
    recipes = [load_recipe(base.recipe or "auto", build_request(v, 1).overrides) for v in variants]
    notes = []
    for variant, recipe in zip(list(variants), recipes, strict=True):
        if any(phase.updates for phase, _ in recipe.list_phases()):
            raise LowresError(
                f"Variant {variant.name} fixes a phase's updates, so the budgets would differ. "
                "Give the phase a share, and set its updates to null."
            )
        if variant.name in grid and recipe == recipes[0]:
            variants.remove(variant)
            settings = escape_markdown(shlex.join(variant.overrides))
            notes.append(f"The baseline is the grid point {settings}.")
    logger.info("%d variants, with %d seed(s) each", len(variants), seed_count)
    outputs = OutputDirectory(directory)
    outputs.require_writable([TABLE_FILE])
    lines: list[str] = []
    for seed in range(1, seed_count + 1):
        for variant in variants:
            logger.info("%s, seed %d", variant.name, seed)
            run = prepare_run(
                directory / variant.name / f"seed-{seed}", build_request(variant, seed)
            )
            train_runs(run.directory, "finetune")
            variant.training_seconds.append(run.get_training_seconds())
            for result in evaluate_run(run, tests):
                variant.evaluations[f"{result.name} {result.direction}"].append(result)
            if seed == 1 or variant is variants[-1]:
                finished = [variant for variant in variants if variant.training_seconds]
                note = _TABLE_NOTE.format(seed_count=seed, updates=updates)
                lines = [*_format_table(finished, seed).splitlines(), "", note, *notes]
                outputs.write_lines(TABLE_FILE, lines)
    return lines


def _format_table(variants: Sequence[_Variant], seed_count: int) -> str:
    baseline = variants[0]
    columns = [
        column
        for column in baseline.evaluations
        if all(len(variant.evaluations[column]) == seed_count for variant in variants)
    ]
    headers = [
        f"{escape_markdown(name)} {LABELS[metric]}" for name in columns for metric in _METRICS
    ]
    rows = [
        [
            escape_markdown(variant.name),
            *(cell for column in columns for cell in _format_scores(variant, baseline, column)),
            format_duration(statistics.mean(variant.training_seconds)),
            escape_markdown(shlex.join(variant.overrides)),
        ]
        for variant in variants
    ]
    return tabulate(
        rows, ["variant", *headers, "training", "settings"], "github", disable_numparse=True
    )


def _format_scores(variant: _Variant, baseline: _Variant, column: str) -> Iterator[str]:
    results = variant.evaluations[column]
    references = baseline.evaluations[column][0].references
    if results[0].references != references:
        raise LowresError(f"Variant {variant.name} has other references, so it cannot be compared.")
    p_values = {}
    if variant is not baseline:
        p_values = compute_seed_p_values(
            [result.outputs for result in results],
            [result.outputs for result in baseline.evaluations[column]],
            references,
        )
    for metric in _METRICS:
        scores = [result.scores[metric] for result in results]
        deviation = f" ± {statistics.stdev(scores):.1f}" if len(scores) > 1 else ""
        significance = f" (p {p_values[metric]:.3f})" if p_values else ""
        yield f"{statistics.mean(scores):.2f}{deviation}{significance}"
