"""`lowres report`: one self-contained page for one or more runs, with its tables and figures."""

import difflib
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import jinja2

from lowres.corpus.summary import format_held_out
from lowres.metrics.lexical import LABELS
from lowres.metrics.result import collect_signatures
from lowres.reporting import latex, tables
from lowres.reporting.comparison import Comparison, compare_systems
from lowres.reporting.figures import FIGURE_DIRECTORY, ReportFigures
from lowres.reporting.outputs import open_output_directory
from lowres.reporting.run_report import RunReport, load_run_reports
from lowres.reporting.status import tabulate_jobs
from lowres.run.ensembles import describe_combination
from lowres.run.run import Run
from lowres.stages.evaluation_files import EvaluationResult

_PAGE_NAME = "report.html"
_FILE_NAMES = (_PAGE_NAME, "results.csv", "results.tex", "sentences.csv")
_DATA_TABLE_NAME = "data.tex"
_PAGE_MARKER = "<title>lowres report:"
_MAX_SHOWN_SENTENCES = 2000
# Above this, the quadratic word diff uses difflib's junk heuristic.
_MAX_EXACT_DIFF_WORDS = 500


class _DiffSpan(NamedTuple):
    text: str
    is_different: bool


class _SentenceRow(NamedTuple):
    source: str
    reference: list[_DiffSpan]
    output: list[_DiffSpan]


def write_report(runs: Sequence[Run], output_directory: Path) -> Path:
    """Write the report on `runs` to `output_directory`, and return the page's path."""
    outputs = open_output_directory(output_directory, _FILE_NAMES, _PAGE_MARKER)
    outputs.require_writable([_DATA_TABLE_NAME])
    reports = load_run_reports(runs)
    comparisons = compare_systems(reports)
    figures = ReportFigures(reports)
    outputs.require_writable(figures.pdf_files)
    texts = {
        _PAGE_NAME: _render_page(reports, comparisons, figures),
        "results.csv": tables.format_results_csv(reports, comparisons),
        "results.tex": latex.format_results_table(comparisons),
        "sentences.csv": tables.format_sentences_csv(reports),
        _DATA_TABLE_NAME: latex.format_data_table(reports),
    }
    for name, text in texts.items():
        outputs.write_text(name, text)
    for name, content in figures.pdf_files.items():
        with outputs.write(name) as path:
            path.write_bytes(content)
    for name in outputs.list_written_names():
        if Path(name).is_relative_to(FIGURE_DIRECTORY) and name not in figures.pdf_files:
            outputs.remove(name)
    return output_directory / _PAGE_NAME


def _render_page(
    reports: Sequence[RunReport], comparisons: Sequence[Comparison], figures: ReportFigures
) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("lowres.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    return environment.get_template("report.html").render(
        reports=reports,
        labels=LABELS,
        signatures=collect_signatures([e.scores for item in reports for e in item.evaluations]),
        comparisons=comparisons,
        figures=figures,
        describe_combination=describe_combination,
        tabulate_jobs=tabulate_jobs,
        format_held_out=format_held_out,
        build_sentence_rows=_build_sentence_rows,
    )


def _build_sentence_rows(evaluation: EvaluationResult) -> list[_SentenceRow]:
    lines = zip(evaluation.sources, evaluation.references, evaluation.outputs, strict=True)
    return [_diff_sentence(*line) for line in islice(lines, _MAX_SHOWN_SENTENCES)]


def _diff_sentence(source: str, reference: str, output: str) -> _SentenceRow:
    expected = reference.split()
    actual = output.split()
    is_long = max(len(expected), len(actual)) > _MAX_EXACT_DIFF_WORDS
    matcher = difflib.SequenceMatcher(None, expected, actual, autojunk=is_long)
    row = _SentenceRow(source, [], [])
    for tag, expected_start, expected_end, actual_start, actual_end in matcher.get_opcodes():
        if words := expected[expected_start:expected_end]:
            row.reference.append(_DiffSpan(" ".join(words), tag != "equal"))
        if words := actual[actual_start:actual_end]:
            row.output.append(_DiffSpan(" ".join(words), tag != "equal"))
    return row
