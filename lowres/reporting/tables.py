"""The report's scores and sentences as CSV tables."""

from collections.abc import Mapping, Sequence

import pandas

from lowres.reporting.comparison import Comparison
from lowres.reporting.run_report import RunReport
from lowres.stages.evaluation_files import EvaluationResult
from lowres.utils.files import escape_formula

_LABEL_COLUMNS = ("run", "set", "direction")
_SENTENCE_COLUMNS = ("source", "reference", "output")


def format_results_csv(reports: Sequence[RunReport], comparisons: Sequence[Comparison]) -> str:
    """Return a row per evaluation, with each metric's score, interval, baselines and p-value."""
    p_values = {
        (row.report.name, row.evaluation.title): row.p_values
        for comparison in comparisons
        for row in comparison.rows
    }
    rows = []
    for report in reports:
        for evaluation in report.evaluations:
            scores = evaluation.scores
            columns: dict[str, str | float] = dict(_get_labels(report, evaluation))
            for metric, (low, high) in scores.intervals.items():
                columns |= {metric: scores[metric], f"{metric}_low": low, f"{metric}_high": high}
                for key, baseline in scores.baselines.items():
                    if metric in baseline:
                        columns[f"{metric}_{key}"] = baseline[metric]
            for metric, p_value in sorted(p_values[report.name, evaluation.title].items()):
                columns[f"{metric}_p"] = f"{p_value:.3f}"
            rows.append(columns)
    return _format_csv(rows, _LABEL_COLUMNS)


def format_sentences_csv(reports: Sequence[RunReport]) -> str:
    """Return a row per evaluated line, with its source, reference and output."""
    rows = [
        _get_labels(report, evaluation) | dict(zip(_SENTENCE_COLUMNS, line, strict=True))
        for report in reports
        for evaluation in report.evaluations
        for line in zip(evaluation.sources, evaluation.references, evaluation.outputs, strict=True)
    ]
    return _format_csv(rows, (*_LABEL_COLUMNS, *_SENTENCE_COLUMNS))


def _get_labels(report: RunReport, evaluation: EvaluationResult) -> dict[str, str]:
    labels = (report.name, evaluation.name, str(evaluation.direction))
    return dict(zip(_LABEL_COLUMNS, labels, strict=True))


def _format_csv(rows: Sequence[Mapping[str, str | float]], empty_columns: Sequence[str]) -> str:
    """Return `rows` as CSV; with no rows, a header of `empty_columns`."""
    table = pandas.DataFrame(rows, columns=None if rows else empty_columns).map(
        lambda cell: escape_formula(cell) if isinstance(cell, str) else cell
    )
    # Excel reads the file as UTF-8 only if it has a byte-order mark.
    return "\ufeff" + table.to_csv(index=False, float_format="%.2f", lineterminator="\n")
