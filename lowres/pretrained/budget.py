"""The update counts of a pretrained recipe, from its limits and its time budget."""

import logging
import math

from lowres.config.schema import Recipe
from lowres.config.sections import PhaseConfig
from lowres.languages import ENGLISH, Language
from lowres.pretrained.dataset import TokenizedDataset
from lowres.run.layout import DataLayout
from lowres.training.budget import MAX_VALIDATION_SHARE, MIN_UPDATES
from lowres.training.jobs import TrainingJob, plan_jobs
from lowres.training.launcher import launch_workers
from lowres.utils.files import read_lines

logger = logging.getLogger(__name__)

_UNBOUNDED_UPDATES = 10**6
# The cost of one validation pair, in training examples.
_TRANSLATOR_VALIDATION_COST = 1.2
_LANGUAGE_MODEL_VALIDATION_COST = 0.5
_FINAL_SCORING_COST = 4
_TOKENS_PER_PAIR = 60


def make_unbounded_recipe(recipe: Recipe) -> Recipe:
    """Return a copy of `recipe` in which each enabled phase has a nominal, large update count."""
    unbounded = recipe.model_copy(deep=True)
    for phase in (unbounded.pretrain, unbounded.finetune):
        phase.updates = _UNBOUNDED_UPDATES if phase.is_enabled else 0
    return unbounded


def plan_updates(recipe: Recipe, language: Language, data: DataLayout) -> Recipe:
    """Return a copy of `recipe` with update counts for the tokenized examples in `data`."""
    planned = recipe.model_copy(deep=True)
    jobs = plan_jobs(make_unbounded_recipe(recipe), language)
    phases: list[tuple[PhaseConfig, list[TrainingJob]]] = [
        (planned.pretrain, [job for job in jobs if not job.translates]),
        (planned.finetune, [job for job in jobs if job.translates]),
    ]
    total_share = sum(
        phase.share for phase, phase_jobs in phases if phase_jobs and phase.updates is None
    )
    for phase, phase_jobs in phases:
        if not (phase_jobs and phase.is_enabled):
            phase.updates = 0
        elif phase.updates is None:
            job = phase_jobs[0]
            limits = [phase.max_updates] if phase.max_updates else []
            if phase.epochs:
                example_count = len(TokenizedDataset(data.get_examples_stem(job.name)))
                limits.append(math.ceil(phase.epochs * example_count / recipe.update_examples))
            if recipe.minutes:
                seconds = 60 * recipe.minutes * phase.share / total_share / len(phase_jobs)
                limits.append(_fit_time_budget(phase, recipe, job, language, data, seconds))
            phase.updates = min(limits)
    return planned


def _fit_time_budget(
    phase: PhaseConfig,
    recipe: Recipe,
    job: TrainingJob,
    language: Language,
    data: DataLayout,
    seconds: float,
) -> int:
    """Return the updates of `job` that fit in `seconds`, and lower `phase.validations` to fit."""
    logger.info(f"Measuring the throughput of {job.name}")
    request = {
        "measure": str(data.directory),
        "recipe": make_unbounded_recipe(recipe).model_dump(),
        "code": language.code,
        "job": job.name,
    }
    timing = launch_workers(request, recipe.training.workers)
    startup_seconds = timing["start_seconds"]
    tokens_per_second = timing["tokens_a_second"]
    tokens_per_example = TokenizedDataset(data.get_examples_stem(job.name)).target_lengths.mean()
    example_seconds = tokens_per_example / tokens_per_second

    valid_line_count = len(read_lines(data.get_text_path("valid", ENGLISH.code)))
    pair_count = min(recipe.adapted.valid_pairs, valid_line_count) * len(job.directions)
    pair_seconds = example_seconds if job.translates else _TOKENS_PER_PAIR / tokens_per_second
    validation_cost = (
        _LANGUAGE_MODEL_VALIDATION_COST
        if recipe.adapts_language_model
        else _TRANSLATOR_VALIDATION_COST
    )
    validation_seconds = startup_seconds / 2 + validation_cost * pair_count * pair_seconds
    max_validations = int(MAX_VALIDATION_SHARE * seconds / validation_seconds)
    phase.validations = max(min(phase.validations, max_validations), 1)

    overhead_seconds = startup_seconds + validation_seconds * (phase.validations + 1)
    if job.translates:
        overhead_seconds += startup_seconds / 2 + _FINAL_SCORING_COST * pair_count * pair_seconds
    training_seconds = max(seconds - overhead_seconds, seconds / 2)
    return max(int(training_seconds / (recipe.update_examples * example_seconds)), MIN_UPDATES)
