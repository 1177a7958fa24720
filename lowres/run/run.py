"""A run: one directory with its recipe, data, models and results."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from lowres.config.schema import Recipe, select_directions
from lowres.languages import Direction, Language
from lowres.run.integrity import (
    ManifestVerifier,
    SummaryVerifier,
    load_stored_recipe,
    verify_ct2_model,
)
from lowres.run.layout import JOINT_JOB, LOCK_FILE, JobLayout, RunLayout
from lowres.run.records import (
    RUN_FORMAT,
    BacktranslationResult,
    CommandRecord,
    DataSummary,
    RunRecord,
    TrainingResult,
)
from lowres.utils.command_line import get_command_line
from lowres.utils.errors import LowresError, make_missing_file_error
from lowres.utils.files import read_lines


@contextmanager
def lock_directory(directory: Path, wait_seconds: float = 0) -> Iterator[None]:
    """Lock `directory` against other processes, waiting up to `wait_seconds` for the lock.

    The operating system releases the lock if its process is killed.
    """
    directory.mkdir(parents=True, exist_ok=True)
    lock = FileLock(directory / LOCK_FILE, is_singleton=True)
    try:
        lock.acquire(timeout=wait_seconds)
    except Timeout:
        raise LowresError(
            f"Another process is working in {directory}. Wait for it, or use another run directory."
        ) from None
    try:
        yield
    finally:
        lock.release()


def load_run_record(directory: Path) -> RunRecord:
    """Return the record of the run in `directory`; an empty record if there is no run."""
    layout = RunLayout(directory)
    if layout.record.is_file():
        return RunRecord.load(layout.record)
    if layout.recipe.is_file() and layout.data.summary.is_file():
        raise make_missing_file_error(layout.record)
    return RunRecord(format=RUN_FORMAT)


def reject_ensemble(directory: Path) -> None:
    """Raise LowresError if `directory` is an ensemble, for a command that prepares or trains."""
    codes = load_run_record(directory).member_codes or ["."]
    if load_run_record(directory / codes[0]).ensemble_members:
        raise LowresError(
            f"{directory} is an ensemble, which cannot be prepared, trained or continued. Do that "
            "with the runs that it was made from, then run `lowres ensemble` again."
        )


def require_run_or_empty(directory: Path) -> None:
    """Raise LowresError unless `directory` is a trainable run, is empty or does not exist."""
    reject_ensemble(directory)
    is_run = RunLayout(directory).record.is_file()
    if not is_run and (directory.is_file() or any(directory.glob("[!.]*"))):
        raise LowresError(
            f"{directory} already holds something that is not a run. Choose a new directory."
        )


def initialize_run_directory(directory: Path) -> RunRecord:
    """Mark `directory` as a run if it is empty, and return its record."""
    require_run_or_empty(directory)
    path = RunLayout(directory).record
    if not path.is_file():
        RunRecord(format=RUN_FORMAT).save(path)
    return RunRecord.load(path)


def has_trained_model(directory: Path) -> bool:
    """Return whether any job of the run in `directory` has saved a model, finished or not."""
    layout = RunLayout(directory)
    jobs = [*layout.list_jobs(), *layout.get_ensemble_member(0).list_jobs()]
    return any(job.has_model for job in jobs)


def format_language_heading(language: Language) -> str:
    """Return the line above the output for `language` in a multilingual run."""
    return f"{language.name} ({language.code}):"


class Run:
    """The prepared run in `directory`. It stores no path to itself, so it can be moved.

    An ensemble has the recipe and data of its first member, and no jobs but those of its members.
    """

    def __init__(self, directory: str | Path) -> None:
        self.directory = Path(directory)
        self.layout = RunLayout(self.directory)
        self.data = self.layout.data.directory
        self.record = load_run_record(self.directory)
        if self.record.member_codes:
            members = ", ".join(str(self.directory / code) for code in self.record.member_codes)
            raise LowresError(f"{self.directory} holds several languages. Give one of: {members}.")
        if not self.record.language:
            raise LowresError(
                f"{self.directory} is not a prepared run. Start one with: "
                f"lowres train {shlex.quote(str(self.directory))} --lang L --data PATH"
            )
        self.language = self.record.language
        setting = self.record.model_settings.get("directions", "both")
        # Empty unless this is an ensemble. Each is a finished run, and none is an ensemble.
        self.ensemble_members: list[Run] = [
            Run(self.layout.get_ensemble_member(index).directory)
            for index in range(len(self.record.ensemble_members))
        ]
        self.directions: tuple[Direction, ...] = tuple(
            direction
            for direction in select_directions(self.language, setting)
            if all(str(direction) in member.directions_by_name for member in self.ensemble_members)
        )
        # The other languages of a multilingual run.
        self.companions = [code for code in self.record.group_codes if code != self.language.code]
        self._verified_jobs: set[JobLayout] = set()
        self._is_text_verified = False

    @property
    def directions_by_name(self) -> dict[str, Direction]:
        """The directions by their codes, such as `en-lus`: runs may name a language differently."""
        return {str(direction): direction for direction in self.directions}

    @property
    def trained_runs(self) -> list["Run"]:
        """The runs that hold the models: the members of an ensemble, or else this run."""
        return self.ensemble_members or [self]

    @cached_property
    def recipe(self) -> Recipe:
        """The resolved recipe, with its update counts."""
        return load_stored_recipe(self.layout.recipe, self.record)

    @cached_property
    def summary(self) -> DataSummary:
        """What `prepare` read, kept and dropped."""
        return DataSummary.load(self.layout.data.summary)

    @cached_property
    def _verifier(self) -> ManifestVerifier | SummaryVerifier:
        recipe = self.recipe  # Loading it verifies it.
        verifier = ManifestVerifier(self.layout)
        if verifier.paths:
            return verifier
        return SummaryVerifier(self.layout.data, self.record, self.summary, recipe)

    def verify_translation_files(self) -> None:
        """Raise LowresError if a data file that translation reads is missing or corrupted."""
        self._verifier.verify_translation_files()

    def verify_text_files(self) -> None:
        """Raise LowresError if a text file or a file of hashes is missing or corrupted."""
        self.require_training_data()
        if not self._is_text_verified:
            self._verifier.verify_text_files()
            for member in self.ensemble_members:
                member.verify_text_files()
            self._is_text_verified = True

    def verify_training_files(self) -> None:
        """Raise LowresError if the recipe or any data file is missing or corrupted."""
        self.require_training_data()
        reject_ensemble(self.directory)
        self._verifier.verify_training_files()

    def require_training_data(self) -> None:
        """Raise LowresError if this is a bundle, which has no text and no checkpoints."""
        if self.record.is_bundle:
            raise LowresError(
                f"{self.directory} is a bundle, which only translates and serves. Use the run "
                "that it was exported from."
            )

    def open_sibling_run(self, code: str) -> "Run":
        """Return the run of language `code` that was prepared together with this run."""
        sibling = Run(self.layout.get_sibling(code).directory)
        if sibling.layout.data.vocabulary.read_bytes() != self.layout.data.vocabulary.read_bytes():
            raise LowresError(
                f"{sibling.directory} is no longer the run prepared with {self.directory}."
            )
        return sibling

    def get_final_job_name(self, direction: Direction) -> str:
        """Return the name of the job whose model translates `direction`."""
        return JOINT_JOB if self.record.kind == "language_model" else f"finetune/{direction}"

    def get_trained_model(self, direction: Direction) -> JobLayout:
        """Return the paths of the model of `direction`.

        Raises LowresError if it is unfinished, or a file that it needs is missing or corrupted.
        An ensemble verifies the model of each member, and returns that of the first.
        """
        if jobs := [member.get_trained_model(direction) for member in self.ensemble_members]:
            return jobs[0]
        job = self.layout.get_job(self.get_final_job_name(direction))
        if not job.result.is_file():
            raise LowresError(
                f"{self.directory} has no finished {direction} model: there is no {job.result}. "
                f"Train or resume it with: lowres finetune {shlex.quote(str(self.directory))}"
            )
        if not self._verified_jobs:
            self.verify_translation_files()
        # CTranslate2 cannot run every pretrained architecture.
        has_ct2_model = not self.record.model_settings or job.ct2_model.exists()
        if has_ct2_model and job not in self._verified_jobs:
            verify_ct2_model(job)
        self._verified_jobs.add(job)
        return job

    def load_training_result(self, direction: Direction) -> TrainingResult:
        """Return the result of the model of `direction`, with that direction's scores.

        Decoding settings that changed after training replace the tuned ones, and void the scores.
        An ensemble has its first member's decoding settings, all the parameters, and no scores.
        """
        if results := [member.load_training_result(direction) for member in self.ensemble_members]:
            parameter_count = sum(result.parameter_count for result in results)
            overrides = {"parameters": parameter_count, "valid": {}, "best": None}
            return TrainingResult.model_validate(results[0].to_json() | overrides)
        result = TrainingResult.load(self.get_trained_model(direction).result)
        result = result.select_direction(direction)
        if not (initial := self.record.initial_decoding):
            return result
        changes = {
            key: value
            for key, value in self.recipe.decoding
            if value is not None and value != initial.settings.get(key)
        }
        return TrainingResult.model_validate(result.to_json() | changes | {"valid": {}})

    def load_training_results(self) -> dict[str, TrainingResult]:
        """Return the result of each finished job by its name, in training order."""
        if self.ensemble_members:
            return self._merge_member_results(Run.load_training_results)
        patterns = ["pretrain/*", JOINT_JOB, "finetune/round-*"]
        patterns += map(self.get_final_job_name, self.directions)
        return {
            name: TrainingResult.load(self.layout.get_job(name).result)
            for pattern in patterns
            for name in self.layout.list_finished_jobs(pattern)
        }

    def load_backtranslation_results(self) -> dict[str, BacktranslationResult]:
        """Return the result of each finished round of back-translation by its name, in order."""
        if self.ensemble_members:
            return self._merge_member_results(Run.load_backtranslation_results)
        return {
            name: BacktranslationResult.load(self.layout.get_backtranslation(name).result)
            for name in self.layout.list_finished_jobs("backtranslate/round-*")
        }

    def _merge_member_results[T](
        self, load_results: Callable[["Run"], dict[str, T]]
    ) -> dict[str, T]:
        """Return the results of all members, by names such as `members/1/finetune/joint`."""
        return {
            (member.directory / name).relative_to(self.directory).as_posix(): result
            for member in self.ensemble_members
            for name, result in load_results(member).items()
        }

    def get_training_seconds(self) -> float:
        """Return the wall-clock time of all finished jobs and back-translation rounds."""
        jobs = self.load_training_results().values()
        rounds = self.load_backtranslation_results().values()
        return sum(job.wall_seconds for job in jobs) + sum(item.wall_seconds for item in rounds)

    def list_external_files(self) -> list[str]:
        """Return the training files with parallel text from outside the shared task."""
        return [file.path for file in self.record.input_files if file.is_external]

    def list_contrastive_reasons(self) -> list[str]:
        """Return the reasons for which the run is not a primary system of the shared task."""
        files = ", ".join(self.list_external_files())
        data_reasons = [f"it was trained on external parallel data ({files})"] if files else []
        return data_reasons + self.record.contrastive_reasons

    def read_text(self, split: str, language: Language) -> list[str]:
        """Return the lines of `split` in `language`: normalized for `train`, otherwise raw."""
        self.verify_text_files()
        return read_lines(self.layout.data.get_text_path(split, language.code))

    def record_command(self) -> None:
        """Append this process's command line to the record. The caller holds the run's lock."""
        self.record = load_run_record(self.directory)
        command = get_command_line()
        commands = self.record.commands
        if not commands or commands[-1].command != command:
            time = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
            self.record.commands = [*commands, CommandRecord(command=command, time=time)]
            self.record.save(self.layout.record)


def open_runs(directory: str | Path) -> list[Run]:
    """Return the run in `directory`, or the run of each language if it is multilingual."""
    codes = load_run_record(Path(directory)).member_codes or ["."]
    return [Run(Path(directory, code)) for code in codes]
