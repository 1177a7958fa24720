"""The training jobs of a recipe, in order."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from lowres.config.schema import Recipe
from lowres.config.sections import PhaseConfig
from lowres.languages import Direction, Language
from lowres.run.layout import JOINT_JOB, RunLayout
from lowres.run.run import Run
from lowres.text.orthography import Orthography

# For each method: the splits that it translates, and whether by sampling. A sampled translation
# becomes the source side of a synthetic pair, and a beam search translation the target side.
METHODS = {
    "back": [("mono", True)],
    "forward": [("mono", False)],
    "diversify": [("train", True), ("train", False)],
}


class Teacher(Protocol):
    """A finished run's `Translator`, which translates the first round of back-translation."""

    run: Run

    def translate(self, lines: Iterable[str], to: str, *, spelling: Orthography) -> list[str]:
        """Return the translation of each of `lines` into the language `to`."""


@dataclass(frozen=True)
class TrainingJob:
    """The training of one model.

    `name` is its directory in the run, and part of its random seed. `start` names the job whose
    best checkpoint initializes it, and `synthetic` the round of back-translation that it trains on.
    `companions` are the other languages of a multilingual model.
    """

    name: str
    task: str
    phase: PhaseConfig
    directions: tuple[Direction, ...]
    start: str | None
    synthetic: str | None = None
    companions: tuple[str, ...] = ()
    starts_as_translator: bool = False

    @property
    def translates(self) -> bool:
        return self.task == "translation"

    def belongs_to(self, stage: str) -> bool:
        """Return whether the command `stage` trains this job."""
        return self.name.startswith(stage) or (stage == "backtranslate" and bool(self.synthetic))


def derive_seed(*parts: object) -> int:
    """Return a 24-bit seed from a hash of `parts`, so that nearby seeds share no random stream."""
    return int.from_bytes(hashlib.sha256(" ".join(map(str, parts)).encode()).digest()[:3])


def plan_jobs(
    recipe: Recipe, language: Language, companions: Sequence[str] = ()
) -> list[TrainingJob]:
    """Return the jobs of the resolved `recipe` for `language`, in training order.

    `companions` are the codes of the other languages of a multilingual run.
    """
    directions = recipe.directions(language)
    jobs: list[TrainingJob] = []

    def append_job(
        name: str,
        task: str,
        phase: PhaseConfig,
        *,
        synthetic: str | None = None,
        is_multilingual: bool = False,
    ) -> None:
        job = TrainingJob(
            name,
            task,
            phase,
            directions,
            start=jobs[-1].name if jobs else None,
            synthetic=synthetic,
            companions=tuple(companions) if is_multilingual else (),
            starts_as_translator=bool(jobs) and jobs[-1].translates,
        )
        jobs.append(job)

    objective = recipe.pretrain.objective
    if objective != "none" and recipe.pretrain.updates:
        append_job(f"pretrain/{objective}", objective, recipe.pretrain, is_multilingual=True)
    if recipe.adapts_language_model:
        append_job(JOINT_JOB, "translation", recipe.finetune)
        return jobs
    if recipe.joint.updates:
        append_job(JOINT_JOB, "translation", recipe.joint, is_multilingual=True)
    round_count = recipe.backtranslate.rounds if recipe.backtranslate.updates else 0
    for number in range(1, round_count + 1):
        synthetic = f"backtranslate/round-{number}"
        append_job(
            f"finetune/round-{number}", "translation", recipe.backtranslate, synthetic=synthetic
        )
    return jobs + [
        TrainingJob(
            f"finetune/{direction}",
            "translation",
            recipe.finetune,
            (direction,),
            start=jobs[-1].name if jobs else None,
            starts_as_translator=bool(recipe.model) or any(job.translates for job in jobs),
        )
        for direction in directions
    ]


def get_teacher_directory(recipe: Recipe, job: TrainingJob) -> str | None:
    """Return the run that translates the synthetic pairs of `job`; None if `job.start` does."""
    return recipe.backtranslate.teacher if job.synthetic and job.start == JOINT_JOB else None


def find_initial_checkpoints(parent: Run) -> list[Path]:
    """Return the checkpoints that a child of `parent` starts from: joint, then each direction's.

    A parent without a joint model lends the model of its first direction.
    """
    jobs = plan_jobs(parent.recipe, parent.language)
    joint_names = [job.name for job in jobs if job.translates and len(job.directions) > 1]
    direction_names = list(map(parent.get_final_job_name, parent.directions))
    names = [(joint_names[-1:] or direction_names)[0], *direction_names]
    return [parent.layout.get_job(name).best_checkpoint for name in names]


def start_from_parent(job: TrainingJob) -> TrainingJob:
    """Return `job` of a continued run, started from the parent's weights if no job precedes it."""
    if job.start:
        return job
    direction = job.directions[0] if len(job.directions) == 1 else None
    checkpoint = RunLayout(Path()).data.get_parent_checkpoint(direction)
    return replace(job, start=checkpoint.parent.as_posix())


def get_last_job(run: Run, direction: Direction) -> TrainingJob:
    """Return the job of `run` whose model translates `direction`."""
    return [job for job in plan_jobs(run.recipe, run.language) if direction in job.directions][-1]
