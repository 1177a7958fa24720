"""The report's LaTeX tables. They need the `booktabs` package."""

from collections.abc import Iterable, Iterator, Sequence

from lowres.languages import ENGLISH
from lowres.metrics.bootstrap import RESAMPLES
from lowres.metrics.lexical import LABELS
from lowres.metrics.result import collect_signatures
from lowres.reporting.comparison import SIGNIFICANCE_LEVEL, Comparison, SystemRow
from lowres.reporting.run_report import RunReport
from lowres.stages.evaluate import BASE_SUFFIX
from lowres.text.normalization import collapse_whitespace

# pandas leaves out < > | and ", which LaTeX's default font encoding prints as other glyphs, and
# [ and *, which the line break of the previous row takes as its arguments.
_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': "''",
    }
)
_RESULTS_LEGEND = (
    f"Below each score is its 95% interval, from {RESAMPLES:,} bootstrap resamples of the lines.",
    "Bold: the best system on that set. Lower TER is better.",
    f"Dagger: BLEU or chrF differs from the best (paired bootstrap, p < {SIGNIFICANCE_LEVEL}).",
    "Asterisk: the system was trained on lines of that set, which inflates its scores.",
    "Italics: a published score, copied from its paper and not recomputed.",
)


def escape_latex(text: str) -> str:
    """Return `text` on one line, as LaTeX that prints it literally in a table cell."""
    return collapse_whitespace(text).translate(_LATEX_ESCAPES)


def format_results_table(comparisons: Sequence[Comparison]) -> str:
    """Return a table of the scores and intervals in `comparisons`, with a block for each."""
    rows = [row for comparison in comparisons for row in comparison.rows]
    signatures = collect_signatures([row.evaluation.scores for row in rows])
    metrics = list(signatures)
    comments = [*_RESULTS_LEGEND, *(f"{LABELS[name]}|{text}" for name, text in signatures.items())]
    for row in rows:
        notes = [*row.evaluation.scores.notes, *row.evaluation.scores.list_warnings()]
        comments += [f"{row.report.name}, {row.evaluation.title}: {note}" for note in notes]
    body = [line for comparison in comparisons for line in _format_block(comparison, metrics)]
    headers = ["system", *(LABELS[metric] for metric in metrics)]
    return _format_table("l" + "c" * len(metrics), headers, body, comments)


def _format_block(comparison: Comparison, metrics: Sequence[str]) -> Iterator[str]:
    title = f"{comparison.direction}, {comparison.set_name} ({comparison.line_count:,} lines)"
    yield r"\midrule"
    yield _format_row(
        [rf"\multicolumn{{{len(metrics) + 1}}}{{l}}{{\textbf{{{escape_latex(title)}}}}}"]
    )
    for row in comparison.rows:
        intervals = row.evaluation.scores.intervals
        cells = [_format_score(row, metric) for metric in metrics]
        label = escape_latex(row.label) + ("$^*$" if row.is_contaminated else "")
        yield _format_row([label, *cells]) + "[-3pt]"
        yield _format_row(["", *(_format_interval(intervals.get(metric)) for metric in metrics)])
    for score in comparison.published_scores:
        cells = [rf"\textit{{{score.bleu:.1f}}}" if metric == "bleu" else "" for metric in metrics]
        yield _format_row([rf"\textit{{{escape_latex(score.system)}}}", *cells])


def _format_score(row: SystemRow, metric: str) -> str:
    if metric not in row.evaluation.scores.values:
        return ""
    text = f"{row.evaluation.scores[metric]:.1f}"
    if metric in row.best_metrics:
        return rf"\textbf{{{text}}}"
    is_significant = row.p_values.get(metric, 1) < SIGNIFICANCE_LEVEL
    return text + r"\rlap{$^\dagger$}" if is_significant else text


def _format_interval(interval: Sequence[float] | None) -> str:
    return rf"{{\scriptsize {interval[0]:.1f}--{interval[1]:.1f}}}" if interval else ""


def format_data_table(reports: Sequence[RunReport]) -> str:
    """Return a table of the line counts of the data of each of `reports`."""
    counts = [_count_data(report) for report in reports]
    columns = [
        column
        for column in dict.fromkeys(column for row in counts for column in row)
        if any(row.get(column) for row in counts)
    ]
    body = [r"\midrule"]
    for report, row in zip(reports, counts, strict=True):
        cells = [f"{row[column]:,}" if row.get(column) else "--" for column in columns]
        labels = map(escape_latex, (report.name, report.run.language.name))
        body.append(_format_row([*labels, *cells]))
    comments = [
        "read, kept: training pairs before and after cleaning. synthetic: pairs of all rounds.",
        "mono: monolingual sentences in English (en) and in the other language (xx).",
        "pieces: vocabulary size. Any other column: the lines of that evaluation set.",
        "An ensemble has the counts of its first member.",
    ]
    headers = ["run", "language", *(name for _, name in columns)]
    return _format_table("ll" + "r" * len(columns), headers, body, comments)


def _count_data(report: RunReport) -> dict[tuple[str, str], int]:
    """Return the counts of `report` by group and name, since a set may have any name."""
    run = report.run
    summary = run.summary
    counts = {"read": summary.pairs.read_count, "kept": summary.pairs.kept_count}
    counts["synthetic"] = sum(
        pairs.kept_count
        for result in run.load_backtranslation_results().values()
        for pairs in result.pairs.values()
    )
    for label, language in (("mono en", ENGLISH), ("mono xx", run.language)):
        monolingual = summary.monolingual.get(language.code)
        counts[label] = monolingual.sentence_count if monolingual else 0
    counts["pieces"] = summary.vocabulary_size or 0
    set_sizes = {
        name: statistics.line_count
        for name, statistics in summary.held_out.items()
        if name in ("valid", "test")
    }
    for evaluation in report.evaluations:
        set_sizes[evaluation.name.removesuffix(BASE_SUFFIX)] = evaluation.scores.line_count
    training_counts = {("training", name): count for name, count in counts.items()}
    return training_counts | {("set", name): count for name, count in set_sizes.items()}


def _format_row(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _format_table(
    alignments: str, headers: Sequence[str], body: Sequence[str], comments: Sequence[str]
) -> str:
    lines = [
        *(f"% {collapse_whitespace(comment)}" for comment in comments),
        rf"\begin{{tabular}}{{{alignments}}}",
        r"\toprule",
        _format_row(map(escape_latex, headers)),
        *body,
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"
