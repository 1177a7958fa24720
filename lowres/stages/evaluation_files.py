"""A run's stored evaluations: the test set, the system's output and the scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from lowres.languages import ENGLISH, Direction
from lowres.metrics.result import ScoreResult
from lowres.run.layout import EvaluationLayout
from lowres.run.run import Run
from lowres.utils.errors import LowresError, make_corrupted_file_error
from lowres.utils.files import atomic_write, read_json, read_lines, write_json, write_lines
from lowres.utils.outputs import format_paths, list_files


@dataclass
class EvaluationResult:
    """One direction of the test set `name`. The lists are aligned, and include skipped lines."""

    name: str
    direction: Direction
    sources: list[str]
    references: list[str]
    outputs: list[str]
    scores: ScoreResult

    @property
    def title(self) -> str:
        """The name of the set and the direction."""
        return f"{self.name}, {self.direction}"


def load_evaluations(run: Run, name: str) -> list[EvaluationResult]:
    """Return the stored result of each direction on the set `name`, or [] if there is none.

    Raises LowresError, naming the file, if one is missing or incomplete.
    """
    layout = run.layout.get_evaluation(name)
    if not any(path.exists() for path in _list_paths(run, layout)):
        return []
    try:
        return [_load_direction(layout, name, direction) for direction in run.directions]
    except LowresError as error:
        raise LowresError(f"{error} Or delete {layout.directory}, to evaluate again.") from None


def _load_direction(layout: EvaluationLayout, name: str, direction: Direction) -> EvaluationResult:
    try:
        scores = ScoreResult.from_dict(read_json(layout.scores)[str(direction)])
    except (KeyError, TypeError, ValidationError):
        raise make_corrupted_file_error(layout.scores, f"no valid {direction} scores") from None
    expected_count = scores.line_count + scores.skipped_line_count

    def read_complete_file(path: Path) -> list[str]:
        lines = read_lines(path)
        if len(lines) != expected_count:
            reason = f"{len(lines):,} complete lines, expected {expected_count:,}"
            raise make_corrupted_file_error(path, reason)
        return lines

    return EvaluationResult(
        name,
        direction,
        sources=read_complete_file(layout.get_reference_path(direction.source.code)),
        references=read_complete_file(layout.get_reference_path(direction.target.code)),
        outputs=read_complete_file(layout.get_output_path(direction.target.code)),
        scores=scores,
    )


def _list_paths(run: Run, layout: EvaluationLayout) -> list[Path]:
    return [
        layout.scores,
        *(layout.get_reference_path(language.code) for language in (ENGLISH, run.language)),
        *(layout.get_output_path(direction.target.code) for direction in run.directions),
    ]


def require_replaceable(run: Run, name: str) -> None:
    """Raise LowresError if the directory of the set `name` holds a user's files."""
    layout = run.layout.get_evaluation(name)
    if user_files := sorted(set(list_files(layout.directory)) - set(_list_paths(run, layout))):
        raise LowresError(
            f"Refusing to replace {layout.directory}: lowres did not write "
            f"{format_paths(user_files)}. Move that, or give the test set another name."
        )


def save_evaluations(run: Run, evaluations: Sequence[EvaluationResult]) -> None:
    """Store `evaluations`, which are the directions of one test set, atomically."""
    with atomic_write(run.layout.get_evaluation(evaluations[0].name).directory) as directory:
        layout = EvaluationLayout(directory)
        for evaluation in evaluations:
            direction = evaluation.direction
            write_lines(layout.get_reference_path(direction.source.code), evaluation.sources)
            write_lines(layout.get_reference_path(direction.target.code), evaluation.references)
            write_lines(layout.get_output_path(direction.target.code), evaluation.outputs)
        _write_scores(layout, evaluations)


def save_scores(run: Run, evaluations: Sequence[EvaluationResult]) -> None:
    """Replace only the scores of the stored `evaluations`, the directions of one test set."""
    _write_scores(run.layout.get_evaluation(evaluations[0].name), evaluations)


def _write_scores(layout: EvaluationLayout, evaluations: Sequence[EvaluationResult]) -> None:
    write_json(layout.scores, {str(item.direction): item.scores.to_dict() for item in evaluations})
