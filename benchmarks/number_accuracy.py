"""Whether protected spans survive translation, and in position, on each evaluated set of a run.

A span is in position if it is within a quarter of the line of its position in the reference.
"""

import math
from collections.abc import Iterator
from statistics import mean

from benchmarks.config import BenchmarkConfig
from lowres.placeholders.masking import find_protected_spans, find_target_spans
from lowres.stages.evaluate import evaluate_run
from lowres.text.normalization import normalize_text
from lowres.text.protected_spans import find_missing_spans
from lowres.text.repetition import has_repetition

_TOLERANCE = 0.25


def _find_positions(source: str, line: str) -> dict[str, float]:
    """Return the relative position of each span of `source` that occurs once in `line`."""
    span_pairs = find_target_spans(find_protected_spans(source), line)
    return {span.replacement: (span.start + span.end) / 2 / len(line) for _, span in span_pairs}


def _score_positions(source: str, output: str, reference: str) -> Iterator[tuple[float, ...]]:
    """Yield, per span, whether `output` and `source` have it in position, and the chance level."""
    position_tables = [_find_positions(source, line) for line in (output, source)]
    for text, expected in _find_positions(source, reference).items():
        hits = [
            abs(table.get(text, math.inf) - expected) <= _TOLERANCE for table in position_tables
        ]
        yield *hits, min(expected + _TOLERANCE, 1) - max(expected - _TOLERANCE, 0)


def run_benchmark(config: BenchmarkConfig) -> Iterator[str]:
    """Yield one line of results for each evaluated set and direction of the run in `config`."""
    yield "\nspans preserved; in position (output, source order, chance); repetitive lines"
    for result in evaluate_run(config.get_trained_run()):
        span_count = 0
        missing_count = 0
        position_scores: list[tuple[float, ...]] = []
        for source, output, reference in zip(
            result.sources, result.outputs, result.references, strict=True
        ):
            span_count += len(find_protected_spans(source))
            missing_count += len(find_missing_spans(source, output))
            position_scores += _score_positions(*map(normalize_text, (source, output, reference)))
        rates = ", ".join(f"{mean(column):.0%}" for column in zip(*position_scores, strict=True))
        repetitive_count = sum(map(has_repetition, result.outputs))
        yield (
            f"  {result.name} {result.direction}: {span_count - missing_count} of {span_count}; "
            f"{rates or 'no spans'}; {repetitive_count} of {len(result.outputs)}"
        )
