"""`lowres compare`: the two comparisons of Tran et al. (2024), for any model and language."""

import logging
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from lowres.config.loader import load_recipe
from lowres.config.schema import Recipe
from lowres.pretrained.model_names import get_public_name
from lowres.run.layout import CAUSAL_LM_JOB, JOINT_JOB
from lowres.run.records import TrainingResult
from lowres.run.run import Run
from lowres.stages.prepare import PrepareRequest, prepare_run
from lowres.stages.train import train_stage
from lowres.utils.errors import LowresError
from lowres.utils.files import atomic_write, escape_markdown
from lowres.utils.outputs import OutputDirectory

logger = logging.getLogger(__name__)

TABLE_FILE = "comparison.md"
_METHODS = ("interface", "reasoning", "all", "lora", "ia3")
# The paper trains adapters at ten times the learning rate of the model's weights.
_ADAPTER_LEARNING_RATE_FACTOR = 10


class _Condition(NamedTuple):
    """One run. `method` is that of continued pretraining, which None skips."""

    name: str
    method: str | None
    is_finetuned: bool


_CONDITIONS = (
    _Condition("base", None, False),
    *(_Condition(method, method, False) for method in _METHODS),
    _Condition("base-mt", None, True),
    _Condition("interface-mt", "interface", True),
)


def compare_adaptation_methods(
    directory: Path, request: PrepareRequest, token_count: int, update_count: int, pair_count: int
) -> list[str]:
    """Train the unfinished runs of `request` in `directory`, then write and return the tables.

    Continued pretraining has `token_count` tokens, and fine-tuning has `update_count` updates.
    Each run is scored on `pair_count` validation pairs.
    """
    request = replace(request, recipe=request.recipe or "llm-interface")
    recipe = load_recipe(str(request.recipe), request.overrides)
    if not recipe.adapts_language_model:
        raise LowresError("compare is for language models. For other recipes, use ablate.")
    outputs = OutputDirectory(directory)
    outputs.require_writable([TABLE_FILE])

    runs: dict[str, Run] = {}
    for condition in _CONDITIONS:
        logger.info(condition.name)
        overrides = _build_overrides(recipe, condition, token_count, update_count, pair_count)
        run = prepare_run(
            directory / condition.name, replace(request, overrides=[*request.overrides, *overrides])
        )
        pretraining = run.layout.get_job(CAUSAL_LM_JOB)
        if condition.method and condition.is_finetuned and not pretraining.directory.exists():
            source = runs[condition.method].layout.get_job(CAUSAL_LM_JOB)
            with atomic_write(pretraining.directory) as destination:
                shutil.copytree(source.directory, destination)
        train_stage(run, "finetune")
        runs[condition.name] = run

    model_name = escape_markdown(get_public_name(recipe.adapted.name or ""))
    caption = (
        f"{model_name}; {_load_result(runs['all'], CAUSAL_LM_JOB).target_token_count:,} tokens of "
        f"continued pretraining, {update_count:,} updates of fine-tuning. Scores are greedy, on "
        f"{_load_result(runs['base'], JOINT_JOB).valid_pair_count} validation pairs."
    )
    lines = [*_format_adaptation_table(runs), "", *_format_finetuning_table(runs), "", caption]
    outputs.write_lines(TABLE_FILE, lines)
    return lines


def _build_overrides(
    recipe: Recipe, condition: _Condition, token_count: int, update_count: int, pair_count: int
) -> list[str]:
    learning_rate = recipe.pretrain.learning_rate
    if condition.method in ("lora", "ia3"):
        learning_rate *= _ADAPTER_LEARNING_RATE_FACTOR
    tokens_per_update = recipe.adapted.sequence_tokens * recipe.update_examples
    settings = {
        "model.valid_pairs": pair_count,
        "pretrain.weights": condition.method or "all",
        "pretrain.updates": max(token_count // tokens_per_update, 1) if condition.method else 0,
        "pretrain.learning_rate": f"{learning_rate:.9f}",
        "finetune.updates": update_count if condition.is_finetuned else 0,
        "pretrain.validations": 1,
        "finetune.validations": 1,
    }
    return [f"{key}={value}" for key, value in settings.items()]


def _load_result(run: Run, job_name: str) -> TrainingResult:
    return run.load_training_results()[job_name]


def _format_row(cells: Sequence[object]) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def _format_header(leading_columns: Sequence[str], run: Run) -> list[str]:
    columns = [
        *leading_columns,
        *(f"{direction} {metric}" for direction in run.directions for metric in ("BLEU", "chrF")),
    ]
    return [_format_row(columns), "|---" * len(columns) + "|"]


def _format_scores(run: Run) -> list[str]:
    return [
        f"{run.load_training_result(direction).valid_scores[metric]:.1f}"
        for direction in run.directions
        for metric in ("bleu", "chrf")
    ]


def _get_bits_per_byte(result: TrainingResult) -> dict[str, float]:
    assert result.bits_per_byte
    return result.bits_per_byte.after


def _format_adaptation_table(runs: Mapping[str, Run]) -> Iterator[str]:
    base_bits = _get_bits_per_byte(_load_result(runs["base"], JOINT_JOB))
    columns = ["trained", "parameters", "tokens per second", "memory"]
    columns += [f"{code} bits per byte" for code in base_bits]
    yield from _format_header(columns, runs["base"])
    bits = [f"{value:.3f}" for value in base_bits.values()]
    yield _format_row(["nothing", 0, "", "", *bits, *_format_scores(runs["base"])])
    for method in _METHODS:
        result = _load_result(runs[method], CAUSAL_LM_JOB)
        costs = [
            f"{(result.trained_parameter_count or 0) / 1e6:.1f}M",
            f"{result.target_token_count / max(result.step_seconds or 0, 0.1):,.0f}",
            f"{result.peak_gigabytes:.1f} GB",
        ]
        bits = [f"{value:.3f}" for value in _get_bits_per_byte(result).values()]
        yield _format_row([method, *costs, *bits, *_format_scores(runs[method])])


def _format_finetuning_table(runs: Mapping[str, Run]) -> Iterator[str]:
    yield from _format_header(["model"], runs["base"])
    labels = {
        "base": f"base, with {_load_result(runs['base'], JOINT_JOB).shot_count} examples",
        "base-mt": "base, fine-tuned",
        "interface-mt": "interface layers adapted, then fine-tuned",
    }
    for name, label in labels.items():
        yield _format_row([label, *_format_scores(runs[name])])
