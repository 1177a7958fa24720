"""The `evaluate` stage: translate and score the validation set and any named test sets."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

from lowres.backends import get_backend
from lowres.corpus.glossing import Glosser
from lowres.languages import ENGLISH, Direction, Language
from lowres.metrics.lexical import STATISTICS_FUNCTIONS
from lowres.metrics.result import ScoreResult, format_scores, format_signatures
from lowres.metrics.scoring import score_baseline, score_systems
from lowres.readers import read_corpus
from lowres.run.run import Run, has_trained_model, lock_directory
from lowres.stages.evaluation_files import (
    EvaluationResult,
    load_evaluations,
    require_replaceable,
    save_evaluations,
    save_scores,
)
from lowres.stages.trained_lines import find_trained_lines
from lowres.translator import Translator
from lowres.utils.errors import LowresError

logger = logging.getLogger(__name__)

BASE_SUFFIX = "+base"
_CORPUS_SPLITS = ("valid", "test")
# The aligned lines of a test set, by language.
TestSet = dict[Language, list[str]]


def evaluate_run(
    run: Run,
    tests: Mapping[str, Path] | None = None,
    neural: Sequence[str] = (),
    base: bool = False,
    header_rows: int | None = None,
) -> list[EvaluationResult]:
    """Evaluate `run` where no current result is stored, and return all its evaluations.

    `tests` gives further test sets by name, and `neural` names optional metrics. With `base`, or
    before any training, a pretrained run's model is scored as it was released. `header_rows` is
    the number of rows above the first pair in the tables of `tests`.
    """
    run.verify_text_files()
    test_sets = {
        split: {language: run.read_text(split, language) for language in (ENGLISH, run.language)}
        for split in _CORPUS_SPLITS
        if run.layout.data.get_text_path(split, ENGLISH.code).exists()
    }
    if run.record.is_trained_on_valid:
        logger.info("Trained on the validation set, so it has no validation score.")
        del test_sets["valid"]
    test_sets |= {
        name: _read_test_set(run, name, path, header_rows) for name, path in (tests or {}).items()
    }
    if get_backend(run.recipe).has_base_model and not base and not has_trained_model(run.directory):
        logger.info("Nothing is trained yet, so the pretrained model is scored as it is.")
        base = True
    if base:
        test_sets = {f"{name}{BASE_SUFFIX}": sides for name, sides in test_sets.items()}
    else:
        for direction in run.directions:
            run.get_trained_model(direction)

    names = dict.fromkeys([*test_sets, *run.layout.list_evaluation_names()])
    evaluations = {name: load_evaluations(run, name) for name in names}
    # The sets to translate, and the optional metrics of each.
    pending_sets = {
        name: (test_set, neural)
        for name, test_set in test_sets.items()
        if not _is_same_set(evaluations[name], test_set)
    }
    for name in run.record.stale_evaluations:
        if name not in pending_sets and evaluations.get(name):
            logger.info(f"The scores on {name} are stale, since the decoding settings changed.")
            pending_sets[name] = _restore_request(evaluations[name][0])
    for name in pending_sets:
        require_replaceable(run, name)
    load_translator = cache(lambda is_base: Translator(run.directory, base=is_base))
    load_translator(base)  # It rejects `base` for a run with no base model.
    for name in names:
        metric_names = neural if name in test_sets else ()
        if name in pending_sets:
            translator = load_translator(name.endswith(BASE_SUFFIX))
            evaluations[name] = _evaluate_set(run, translator, name, *pending_sets[name])
        if any(_lacks_scores(item.scores, metric_names) for item in evaluations[name]):
            with lock_directory(run.directory):
                run.record_command()
                for evaluation in evaluations[name]:
                    _add_missing_scores(run, evaluation, metric_names)
                save_scores(run, evaluations[name])
    return [evaluation for name in names for evaluation in evaluations[name]]


def _restore_request(evaluation: EvaluationResult) -> tuple[TestSet, Sequence[str]]:
    """Return the test set and the optional metrics of the stored `evaluation`."""
    direction = evaluation.direction
    test_set = {direction.source: evaluation.sources, direction.target: evaluation.references}
    return test_set, [name for name in evaluation.scores.values if name not in STATISTICS_FUNCTIONS]


def _evaluate_set(
    run: Run, translator: Translator, name: str, test_set: TestSet, neural: Sequence[str]
) -> list[EvaluationResult]:
    """Translate, score and store each direction of `test_set`, which is then no longer stale."""
    with lock_directory(run.directory):
        run.record_command()
        evaluations = [
            _evaluate_direction(run, translator, name, direction, test_set, neural)
            for direction in run.directions
        ]
        save_evaluations(run, evaluations)
        if name in run.record.stale_evaluations:
            run.record.stale_evaluations.remove(name)
            run.record.save(run.layout.record)
    return evaluations


def _read_test_set(run: Run, name: str, path: Path, header_rows: int | None) -> TestSet:
    if name.lower() in _CORPUS_SPLITS or not re.fullmatch(r"\w[\w.-]*", name):
        raise LowresError(
            f"Cannot name a test set {name!r}: use one word other than valid or test."
        )
    corpus = read_corpus([path], run.language, unnamed_split="test", header_rows=header_rows)
    for note in corpus.notes:
        logger.info(note)
    for split in ("test", "valid", "train"):
        if any(pairs.get_complete_pairs() for pairs in corpus.get_split(split)):
            return {
                language: corpus.get_lines(split, language) for language in (ENGLISH, run.language)
            }
    raise LowresError(f"{path} holds no English-{run.language.name} pairs to score against.")


def _is_same_set(evaluations: Sequence[EvaluationResult], test_set: TestSet) -> bool:
    return any(
        evaluation.sources == test_set[evaluation.direction.source]
        and evaluation.references == test_set[evaluation.direction.target]
        for evaluation in evaluations
    )


def _is_corpus_split(name: str) -> bool:
    """Return whether the set `name` is part of the run's corpus, whose orthography it shares."""
    return name.removesuffix(BASE_SUFFIX) in _CORPUS_SPLITS


def _evaluate_direction(
    run: Run,
    translator: Translator,
    name: str,
    direction: Direction,
    test_set: TestSet,
    neural: Sequence[str],
) -> EvaluationResult:
    logger.info(f"Translating and scoring {name}, {direction}")
    sources = test_set[direction.source]
    references = test_set[direction.target]
    # The references of another corpus must not guide the output's orthography.
    outputs = translator.translate(
        sources, direction.target.code, spelling="valid" if _is_corpus_split(name) else "natural"
    )
    scores = _score_outputs(run, sources, references, outputs, neural)
    if seen_count := len(find_trained_lines(run, direction.source, sources)):
        scores.notes.append(
            f"{seen_count:,} of these lines were trained on, which inflates the score."
        )
    evaluation = EvaluationResult(name, direction, sources, references, outputs, scores)
    _add_missing_scores(run, evaluation, neural)
    return evaluation


def _mask_references(sources: Sequence[str], references: Sequence[str]) -> list[str]:
    """Blank the reference of each blank source, so that both directions skip the same lines."""
    return [
        reference if source.strip() else ""
        for source, reference in zip(sources, references, strict=True)
    ]


def _score_outputs(
    run: Run, sources: list[str], references: list[str], outputs: list[str], neural: Sequence[str]
) -> ScoreResult:
    masked = _mask_references(sources, references)
    return score_systems([outputs], masked, sources, neural=neural, language=run.language)[0]


def _translate_word_for_word(run: Run, evaluation: EvaluationResult) -> list[str]:
    orthography = run.summary.languages[evaluation.direction.target.code].orthography
    if not _is_corpus_split(evaluation.name):
        orthography = orthography.to_natural()
    glosses = Glosser(run, evaluation.direction).gloss_lines(evaluation.sources)
    return list(map(orthography.apply, glosses))


# The baselines that need the run, by their keys in `metrics.result.BASELINES`.
_BASELINE_SYSTEMS = {"word_for_word": _translate_word_for_word}


def _lacks_scores(scores: ScoreResult, neural: Sequence[str]) -> bool:
    return bool(set(neural) - set(scores.values) or set(_BASELINE_SYSTEMS) - set(scores.baselines))


def _add_missing_scores(run: Run, evaluation: EvaluationResult, neural: Sequence[str]) -> None:
    """Add the `neural` metrics and the baselines that `evaluation` lacks, from its outputs."""
    scores = evaluation.scores
    if missing_metrics := [name for name in neural if name not in scores.values]:
        scores.merge(
            _score_outputs(
                run, evaluation.sources, evaluation.references, evaluation.outputs, missing_metrics
            )
        )
    references = _mask_references(evaluation.sources, evaluation.references)
    for key, translate_sources in _BASELINE_SYSTEMS.items():
        if key not in scores.baselines:
            scores.baselines[key] = score_baseline(translate_sources(run, evaluation), references)


def format_evaluations(evaluations: Sequence[EvaluationResult]) -> Iterator[str]:
    """Yield a score table for each of `evaluations`."""
    for evaluation in evaluations:
        yield from format_scores(evaluation.title, evaluation.scores)
    yield from format_signatures([evaluation.scores for evaluation in evaluations])
