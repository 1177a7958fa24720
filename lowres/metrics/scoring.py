"""Corpus scores with confidence intervals, trivial baselines and paired significance."""

import random
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np

from lowres.languages import ENGLISH, Language, find_language
from lowres.metrics.bootstrap import SEED, compute_p_value, resample_scores
from lowres.metrics.lexical import (
    LABELS,
    Lines,
    Metric,
    SegmentReferences,
    Statistics,
    build_lexical_metrics,
    compute_segment_statistics,
)
from lowres.metrics.neural import build_neural_metric, compute_neural_statistics, get_coverage_note
from lowres.metrics.references import References, group_references, validate_lines
from lowres.metrics.result import ScoreResult
from lowres.readers import read_segments
from lowres.utils.errors import LowresError
from lowres.utils.hardware import get_cpu_count

_MAX_SHUFFLED_LINES = 250
_NLTK_STATISTICS = ("ribes", "meteor")
_LINES_PER_TASK = 250
_LINES_PER_WORKER = 1000
_PRIMARY_METRICS = ("bleu", "chrf")
_MIN_NOTED_DIFFERENCE = 0.05


class _Trial(NamedTuple):
    """Hypotheses, and the index of the segment that each is scored against."""

    hypotheses: Lines
    indices: Sequence[int]


def score(
    hypotheses: Lines,
    references: References,
    sources: Lines | None = None,
    *,
    neural: Sequence[str] = (),
    language: Language | None = None,
) -> dict[str, Any]:
    """Return every metric of `hypotheses`, from 0 to 100, as the dictionary that `--json` prints.

    `references` has one line per hypothesis, or is a list of such lists for several references.
    `sources` adds the baseline of copying them, and COMET needs it. `neural` names optional
    metrics, and `language` is the language that is paired with English.
    """
    results = score_systems([hypotheses], references, sources, neural=neural, language=language)
    return results[0].to_dict()


def score_systems(
    systems: Sequence[Lines],
    references: References,
    sources: Lines | None = None,
    *,
    neural: Sequence[str] = (),
    language: Language | None = None,
) -> list[ScoreResult]:
    """Score each of `systems` as `score` does. Those after the first get p-values against it.

    A segment without any reference is skipped and counted.
    """
    grouped = group_references(references)
    systems = [validate_lines(system, "hypotheses", len(grouped)) for system in systems]
    if sources is not None:
        sources = validate_lines(sources, "sources", len(grouped))
    indices = [index for index, alternatives in enumerate(grouped) if alternatives]
    skipped_count = len(grouped) - len(indices)
    scored_references = [grouped[index] for index in indices]
    metrics = build_lexical_metrics(scored_references)
    metrics |= {name: build_neural_metric(name, sources is not None) for name in neural}

    outputs = systems if sources is None else [*systems, sources]
    trials = [_Trial([lines[index] for index in indices], indices) for lines in outputs]
    trials += [_shuffle_hypotheses(system, indices) for system in systems]
    statistics = _compute_trial_statistics(trials, grouped, sources, metrics, neural)
    values = [_compute_scores(trial_statistics, metrics) for trial_statistics in statistics]
    samples = resample_scores(statistics[: len(systems)], metrics)

    results = []
    for index, resampled in enumerate(samples):
        result = ScoreResult(
            values=values[index],
            line_count=len(indices),
            skipped_line_count=skipped_count,
            intervals={
                name: np.quantile(scores, [0.025, 0.975]).tolist()
                for name, scores in resampled.items()
            },
            baselines={},
            signatures={name: metric.signature for name, metric in metrics.items()},
            notes=[note for name in neural if (note := get_coverage_note(name, language))],
        )
        if sources is not None:
            result.baselines["source"] = values[len(systems)]
        if len(indices) > 1:
            result.baselines["shuffled"] = values[len(outputs) + index]
        if skipped_count:
            result.notes.append(
                f"Skipped {skipped_count:,} line(s) with no reference to score against."
            )
        result.notes += _describe_unicode_mismatch(
            trials[index].hypotheses, scored_references, statistics[index], metrics
        )
        if index:
            result.p_values = {
                name: compute_p_value(
                    resampled[name] - samples[0][name], values[index][name] - values[0][name]
                )
                for name in metrics
            }
        results.append(result)
    return results


def score_baseline(hypotheses: Lines, references: Lines) -> dict[str, float]:
    """Return the lexical scores of `hypotheses` by metric name, with no resampling."""
    grouped = group_references(references)
    indices = [index for index, alternatives in enumerate(grouped) if alternatives]
    metrics = build_lexical_metrics([grouped[index] for index in indices])
    trial = _Trial([hypotheses[index] for index in indices], indices)
    return _compute_scores(_compute_trial_statistics([trial], grouped, None, metrics)[0], metrics)


def compute_seed_p_values(
    system: Sequence[Lines], baseline: Sequence[Lines], references: Lines
) -> dict[str, float]:
    """Return the p-values of BLEU and chrF. `system` and `baseline` hold one output per seed."""
    matrices = compute_pairwise_p_values([system, baseline], references)
    return {name: matrix[0][1] for name, matrix in matrices.items()}


def compute_pairwise_p_values(
    systems: Sequence[Sequence[Lines]], references: Lines
) -> dict[str, list[list[float]]]:
    """Return, for BLEU and chrF, the matrix of paired p-values between all of `systems`.

    Each system holds one output per seed, and its seeds are pooled.
    """
    indices = [index for index, reference in enumerate(references) if reference.strip()]
    grouped = [[references[index]] for index in indices]
    lexical_metrics = build_lexical_metrics(grouped)
    metrics = {name: lexical_metrics[name] for name in _PRIMARY_METRICS}
    keys = [metric.statistics_key for metric in metrics.values()]
    pooled = []
    for outputs in systems:
        per_seed = [
            compute_segment_statistics(keys, [lines[index] for index in indices], grouped)
            for lines in outputs
        ]
        pooled.append({key: np.sum([rows[key] for rows in per_seed], 0) for key in keys})
    samples = resample_scores(pooled, metrics)
    scores = [_compute_scores(rows, metrics) for rows in pooled]
    indices = list(range(len(systems)))
    return {
        name: [
            [
                compute_p_value(
                    samples[row][name] - samples[column][name],
                    scores[row][name] - scores[column][name],
                )
                for column in indices
            ]
            for row in indices
        ]
        for name in metrics
    }


def score_files(
    hypothesis_paths: Sequence[Path],
    reference_paths: Sequence[Path],
    source_path: Path | None,
    language_name: str | None,
    neural: Sequence[str],
    header_rows: int | None = None,
) -> list[ScoreResult]:
    """Apply `score_systems` to files. `language_name` is the references' language, if stated."""
    language = find_language(language_name) if language_name else None
    first_reference = read_segments(reference_paths[0], language, header_rows)

    def read_aligned_file(path: Path, file_language: Language | None) -> list[str]:
        lines = read_segments(path, file_language, header_rows)
        if len(lines) != len(first_reference):
            raise LowresError(
                f"{path} has {len(lines):,} lines and {reference_paths[0]} has "
                f"{len(first_reference):,}. They must match line for line."
            )
        return lines

    references = [first_reference]
    references += [read_aligned_file(path, language) for path in reference_paths[1:]]
    systems = [read_aligned_file(path, language) for path in hypothesis_paths]
    foreign_language = None if language == ENGLISH else language
    source_language = ENGLISH if foreign_language else None
    sources = read_aligned_file(source_path, source_language) if source_path else None
    return score_systems(systems, references, sources, neural=neural, language=foreign_language)


def _shuffle_hypotheses(hypotheses: Lines, indices: Sequence[int]) -> _Trial:
    """Pair each segment of a random sample with the hypothesis of the next one in the sample."""
    sample = random.Random(SEED).sample(indices, min(len(indices), _MAX_SHUFFLED_LINES))
    return _Trial([hypotheses[index] for index in sample[1:] + sample[:1]], sample)


def _compute_scores(
    statistics: Mapping[str, Statistics], metrics: Mapping[str, Metric]
) -> dict[str, float]:
    return {
        name: metric.compute_score(statistics[metric.statistics_key].sum(0).tolist())
        for name, metric in metrics.items()
    }


def _compute_trial_statistics(
    trials: Sequence[_Trial],
    references: SegmentReferences,
    sources: Lines | None,
    metrics: Mapping[str, Metric],
    neural: Sequence[str] = (),
) -> list[dict[str, Statistics]]:
    """Score all `trials` as one batch, because COMET loads its model on each call."""
    hypotheses = [line for trial in trials for line in trial.hypotheses]
    indices = [index for trial in trials for index in trial.indices]
    references = [references[index] for index in indices]
    sources = [sources[index] if sources else "" for index in indices]
    # NLTK is slow to import, so its metrics are one task, for one worker.
    keys = sorted({m.statistics_key for m in metrics.values()} - {*_NLTK_STATISTICS, *neural})
    tasks: list[tuple[Sequence[str], slice]] = [(_NLTK_STATISTICS, slice(None))]
    for start in range(0, len(hypotheses), _LINES_PER_TASK):
        tasks.append((keys, slice(start, start + _LINES_PER_TASK)))
    worker_count = min(get_cpu_count(), len(hypotheses) // _LINES_PER_WORKER + 1)
    statistics, *chunks = joblib.Parallel(worker_count, batch_size=1)(
        joblib.delayed(compute_segment_statistics)(task_keys, hypotheses[span], references[span])
        for task_keys, span in tasks
    )
    statistics |= {key: np.concatenate([chunk[key] for chunk in chunks]) for key in keys}
    for name in neural:
        statistics[name] = compute_neural_statistics(name, hypotheses, references, sources)
    ends = np.cumsum([len(trial.indices) for trial in trials])
    return [
        {key: rows[end - len(trial.indices) : end] for key, rows in statistics.items()}
        for trial, end in zip(trials, ends, strict=True)
    ]


def _describe_unicode_mismatch(
    hypotheses: Lines,
    references: SegmentReferences,
    statistics: Mapping[str, Statistics],
    metrics: Mapping[str, Metric],
) -> Iterator[str]:
    """Yield a note if converting both sides to NFC changes BLEU or chrF."""
    segments = {
        index: [unicodedata.normalize("NFC", line) for line in (hypothesis, *references[index])]
        for index, hypothesis in enumerate(hypotheses)
        if not unicodedata.is_normalized("NFC", "\n".join((hypothesis, *references[index])))
    }
    if not segments:
        return
    metrics = {name: metrics[name] for name in _PRIMARY_METRICS}
    replacements = compute_segment_statistics(
        [metric.statistics_key for metric in metrics.values()],
        [lines[0] for lines in segments.values()],
        [lines[1:] for lines in segments.values()],
    )
    normalized = {key: statistics[key].copy() for key in replacements}
    for key, rows in replacements.items():
        normalized[key][list(segments)] = rows
    scores = _compute_scores(statistics, metrics)
    nfc_scores = _compute_scores(normalized, metrics)
    if any(nfc_scores[name] - scores[name] >= _MIN_NOTED_DIFFERENCE for name in metrics):
        summary = " and ".join(f"{LABELS[name]} {nfc_scores[name]:.2f}" for name in metrics)
        yield (
            "Some words differ from the reference only in Unicode normalization form, which "
            f"sacreBLEU counts as errors. With both sides in NFC, the scores are {summary}."
        )
