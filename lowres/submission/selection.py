"""`submit --best`: ranking the runs of each direction on a set that they were all scored on."""

import logging
import shlex
from collections.abc import Collection, Sequence
from typing import NamedTuple

from sacrebleu.metrics import BLEU, CHRF

from lowres.languages import Direction
from lowres.metrics.scoring import compute_seed_p_values
from lowres.run.run import Run
from lowres.stages.evaluate import BASE_SUFFIX, evaluate_run
from lowres.stages.evaluation_files import EvaluationResult
from lowres.stages.trained_lines import find_trained_lines
from lowres.submission import naming
from lowres.submission.systems import SubmittedSystem
from lowres.utils.errors import LowresError

logger = logging.getLogger(__name__)

DEFAULT_SET = "valid"


class _ScoredRun(NamedTuple):
    run: Run
    outputs: list[str]
    bleu: float
    chrf: float


def select_systems(
    candidates: dict[Direction, list[Run]], set_name: str | None = None
) -> list[SubmittedSystem]:
    """Return the entries of each direction of `candidates`, and log the reasons for them.

    Runs are ranked by chrF, then BLEU, on the set `set_name`. The best run that the rules allow
    is primary, and the best two of the rest are contrastive.
    """
    runs = list(dict.fromkeys(run for group in candidates.values() for run in group))
    for direction, group in candidates.items():
        for run in group:
            run.get_trained_model(direction)
            is_compared_on_valid = len(group) > 1 and set_name in (None, DEFAULT_SET)
            if is_compared_on_valid and run.record.is_trained_on_valid:
                raise LowresError(
                    f"{run.directory} was trained on the validation set, so it cannot be compared "
                    "on it. Name another set with --select-on, or give the run as --primary."
                )
    evaluations = {
        run: [item for item in evaluate_run(run) if not item.name.endswith(BASE_SUFFIX)]
        for run in runs
    }
    names = dict.fromkeys(item.name for items in evaluations.values() for item in items)
    if set_name is not None and set_name not in names:
        choices = ", ".join(names) or "none"
        raise LowresError(f"No run was scored on {set_name}. Sets for --select-on: {choices}.")
    systems = []
    for direction, group in candidates.items():
        if len(group) == 1:
            systems += _assign_kinds(direction, group)
            logger.info(f"{direction}: {_format_entry(group[0], systems[-1:])}; the only run")
        else:
            matches = _match_evaluations(
                {run: evaluations[run] for run in group}, direction, set_name or DEFAULT_SET
            )
            systems += _compare_runs(matches, direction, set_name or DEFAULT_SET)
    return systems


def _match_evaluations(
    evaluations: dict[Run, list[EvaluationResult]], direction: Direction, set_name: str
) -> dict[Run, EvaluationResult]:
    """Return each run's evaluation on the lines of the set `set_name`, under whatever name."""
    entries = [
        (run, item)
        for run, items in evaluations.items()
        for item in items
        if str(item.direction) == str(direction)
    ]
    named = {run: item for run, item in entries if item.name == set_name}
    if not named:
        raise LowresError(
            f"No {direction} run was scored on {set_name}. Score each with: "
            f"lowres evaluate RUN --test {set_name}=PATH"
        )
    first_run, expected = next(iter(named.items()))
    expected_pairs = sorted(_list_pairs(expected))
    same_lines = {run: item for run, item in entries if sorted(_list_pairs(item)) == expected_pairs}
    for run in evaluations:
        if run not in same_lines:
            problem = "has other lines in" if run in named else "was not scored on"
            raise LowresError(
                f"{run.directory} {problem} {set_name}, so it cannot be compared with "
                f"{first_run.directory}. Score every run on one set, and name it with --select-on: "
                f"lowres evaluate {shlex.quote(str(run.directory))} --test NAME=PATH"
            )
    return {run: same_lines[run] for run in evaluations}


def _list_pairs(evaluation: EvaluationResult) -> list[tuple[str, str]]:
    return list(zip(evaluation.sources, evaluation.references, strict=True))


def _compare_runs(
    evaluations: dict[Run, EvaluationResult], direction: Direction, set_name: str
) -> list[SubmittedSystem]:
    """Rank the runs on the pairs that none of them was trained on, and assign their entries."""
    first = next(iter(evaluations.values()))
    all_pairs = [pair for pair in _list_pairs(first) if all(map(str.strip, pair))]
    sources = [source for source, _ in all_pairs]
    trained = {run: find_trained_lines(run, direction.source, sources) for run in evaluations}
    excluded = set().union(*trained.values())
    pairs = [pair for index, pair in enumerate(all_pairs) if index not in excluded]
    if len(pairs) <= len(excluded):
        run = max(trained, key=lambda item: len(trained[item]))
        raise LowresError(
            f"{run.directory} was trained on {len(trained[run]):,} of the {len(all_pairs):,} lines "
            f"of {set_name}, so it cannot be compared on it. Name another set with --select-on."
        )
    references = [reference for _, reference in pairs]
    ranking = [_score_run(run, evaluation, pairs) for run, evaluation in evaluations.items()]
    ranking.sort(key=lambda item: (item.chrf, item.bleu), reverse=True)
    systems = _assign_kinds(direction, [item.run for item in ranking])

    exclusion = f", without {len(excluded):,} that were trained on" if excluded else ""
    logger.info(f"{direction}, by chrF on {len(pairs):,} lines of {set_name}{exclusion}:")
    for item in ranking:
        scores = f"chrF {item.chrf:.2f}, BLEU {item.bleu:.2f}"
        if item is not ranking[0]:
            p_values = compute_seed_p_values([item.outputs], [ranking[0].outputs], references)
            scores += f", p = {p_values['chrf']:.3f} against the best"
        logger.info(f"  {_format_entry(item.run, systems)}; {scores}")
    return systems


def _score_run(
    run: Run, evaluation: EvaluationResult, pairs: Sequence[tuple[str, str]]
) -> _ScoredRun:
    outputs_by_pair = dict(zip(_list_pairs(evaluation), evaluation.outputs, strict=True))
    outputs = [outputs_by_pair[pair] for pair in pairs]
    references = [[reference for _, reference in pairs]]
    bleu = BLEU(force=True).corpus_score(outputs, references).score
    return _ScoredRun(run, outputs, bleu, CHRF().corpus_score(outputs, references).score)


def _assign_kinds(direction: Direction, ranking: Sequence[Run]) -> list[SubmittedSystem]:
    """Return the entries of `direction`, given its runs from best to worst."""
    primary = [run for run in ranking if not run.list_contrastive_reasons()][:1]
    remaining = [run for run in ranking if run not in primary]
    entries = [(naming.PRIMARY, run) for run in primary]
    entries += zip(naming.CONTRASTIVE, remaining, strict=False)
    return [SubmittedSystem(kind, direction, run) for kind, run in entries]


def _format_entry(run: Run, systems: Collection[SubmittedSystem]) -> str:
    kind = next((system.kind for system in systems if system.run is run), "not entered")
    reasons = "; ".join(run.list_contrastive_reasons())
    restriction = f" (it cannot be primary, as {reasons})" if reasons else ""
    return f"{run.directory} is {kind}{restriction}"
