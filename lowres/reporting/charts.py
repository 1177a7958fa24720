"""The report's figures, and their encoding as SVG and PDF."""

import base64
import io
import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sacrebleu.metrics import CHRF

from lowres.backends import get_backend
from lowres.corpus.statistics import find_words
from lowres.languages import Direction
from lowres.reporting.progress import JobProgress, read_job_progress
from lowres.reporting.run_report import RunReport
from lowres.run.run import Run
from lowres.stages.evaluation_files import EvaluationResult
from lowres.text.normalization import normalize_text

# The inclusive upper bound of each bin, by its label.
_LENGTH_BINS = {"1-9": 9, "10-19": 19, "20-29": 29, "30-49": 49, "50+": math.inf}
_UNSEEN_WORD_BINS = {"0": 0, "1": 1, "2-3": 3, "4+": math.inf}
_BAR_GROUP_WIDTH = 0.8
_COLOR_COUNT = 10
_LINE_STYLES = ("-", "--", ":", "-.")
_METRIC_LABELS = {
    "loss": "training loss (nats)",
    "chrf": "validation chrF (greedy)",
    "valid_loss": "validation loss",
}
_apply_style = matplotlib.rc_context(
    {
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.frameon": False,
        "font.size": 9,
        "text.parse_math": False,
        "svg.hashsalt": "lowres",
        "pdf.fonttype": 42,  # Publishers reject the default, Type 3.
    }
)


def _create_figure() -> Figure:
    return Figure(figsize=(8.5, 2.6), layout="constrained")


@_apply_style
def encode_data_url(figure: Figure) -> str:
    """Return `figure` as an SVG data URL."""
    image = io.BytesIO()
    no_metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
    figure.savefig(image, format="svg", metadata=no_metadata)
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"


@_apply_style
def encode_pdf(figure: Figure) -> bytes:
    """Return `figure` as a PDF with embedded fonts and no timestamp."""
    document = io.BytesIO()
    figure.savefig(document, format="pdf", metadata={"CreationDate": None})
    return document.getvalue()


def _offset_jobs(jobs: Sequence[JobProgress]) -> Iterator[tuple[int, JobProgress]]:
    """Yield each of `jobs` with the number of updates of the jobs that it starts from."""
    end_updates: dict[str | None, int] = {}
    for progress in jobs:
        offset = end_updates.get(progress.job.start, 0)
        end_updates[progress.job.name] = offset + progress.update_count
        yield offset, progress


def _list_points(
    jobs: Sequence[tuple[int, JobProgress]], key: str
) -> Iterator[tuple[float, float]]:
    """Yield the update and the value of `key`, with NaN to break the line where jobs branch."""
    previous_name = None
    for offset, progress in jobs:
        if progress.job.start != previous_name:
            yield math.nan, math.nan
        previous_name = progress.job.name
        for entry in progress.entries:
            if key in entry:
                yield offset + entry["update"], entry[key]


def _plot_curves(
    curves: Mapping[str, Sequence[tuple[int, JobProgress]]], runs: Sequence[Run]
) -> Figure:
    """Plot the training loss and the validation metrics of `runs`, a line for each of `curves`."""
    figure = _create_figure()
    metrics = {get_backend(run.recipe).validation_metric for run in runs}
    logged_keys = {
        key for jobs in curves.values() for _, job in jobs for entry in job.entries for key in entry
    }
    keys = ["loss", *sorted(metrics & logged_keys)]
    panels: list[Axes] = list(figure.subplots(1, len(keys), squeeze=False)[0])
    for axes, key in zip(panels, keys, strict=True):
        for index, jobs in enumerate(curves.values()):
            points = list(_list_points(jobs, key))
            axes.plot(
                [update for update, _ in points],
                [value for _, value in points],
                marker="" if key == "loss" else "o",
                markersize=3,
                color=f"C{index % _COLOR_COUNT}",
                linestyle=_LINE_STYLES[index // _COLOR_COUNT % len(_LINE_STYLES)],
            )
        axes.set(xlabel="update", ylabel=_METRIC_LABELS[key])
    figure.legend(panels[0].lines, list(curves), loc="outside right upper")
    return figure


@_apply_style
def plot_learning_curves(report: RunReport) -> Figure | None:
    """Return a curve for each job of `report`, or each member of an ensemble; None if empty."""
    curves = {
        progress.job.name: [(offset, progress)] for offset, progress in _offset_jobs(report.jobs)
    }
    members = zip(report.status.ensemble_members, report.run.ensemble_members, strict=True)
    for number, (name, member) in enumerate(members, 1):
        curves[f"{number}: {name}"] = list(_offset_jobs(read_job_progress(member)))
    curves = {
        label: jobs
        for label, jobs in curves.items()
        if any(progress.entries for _, progress in jobs)
    }
    return _plot_curves(curves, report.run.trained_runs) if curves else None


@_apply_style
def plot_shared_curves(reports: Sequence[RunReport], direction: Direction) -> Figure | None:
    """Return a curve for each of `reports` that trains `direction`; None for fewer than two."""
    curves = {}
    for report in reports:
        jobs = [
            (offset, progress)
            for offset, progress in _offset_jobs(report.jobs)
            if progress.entries and progress.job.translates and direction in progress.job.directions
        ]
        if jobs:
            curves[report.name] = jobs
    runs = [report.run for report in reports if report.name in curves]
    return _plot_curves(curves, runs) if len(curves) > 1 else None


@_apply_style
def plot_breakdown(run: Run, evaluations: Sequence[EvaluationResult]) -> Figure:
    """Return a chart of chrF by source length, and by the source words unseen in training."""
    figure = _create_figure()
    length_axes, unseen_axes = figure.subplots(1, 2)
    vocabularies = {
        language: {word for line in run.read_text("train", language) for word in find_words(line)}
        for language in (direction.source for direction in run.directions)
    }
    bar_width = _BAR_GROUP_WIDTH / len(evaluations)
    for index, evaluation in enumerate(evaluations):
        vocabulary = vocabularies[evaluation.direction.source]
        sources = [find_words(normalize_text(line)) for line in evaluation.sources]
        lengths = list(map(len, sources))
        unseen_counts = [sum(word not in vocabulary for word in words) for words in sources]
        offset = (index + 0.5) * bar_width - _BAR_GROUP_WIDTH / 2
        for axes, values, bins in (
            (length_axes, lengths, _LENGTH_BINS),
            (unseen_axes, unseen_counts, _UNSEEN_WORD_BINS),
        ):
            groups = _group_scored_lines(evaluation, values, list(bins.values()))
            bars = axes.bar(
                [bin_index + offset for bin_index in groups],
                [_compute_chrf(evaluation, indices) for indices in groups.values()],
                bar_width,
                label=evaluation.title,
                color=f"C{index}",
            )
            axes.bar_label(bars, [str(len(indices)) for indices in groups.values()], fontsize=6)
            axes.set_xticks(range(len(bins)), list(bins))
    length_axes.set(xlabel="words in the source", ylabel="chrF")
    unseen_axes.set(xlabel="source words unseen in the training pairs")
    unseen_axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def _group_scored_lines(
    evaluation: EvaluationResult, values: Sequence[int], upper_bounds: Sequence[float]
) -> dict[int, list[int]]:
    """Return the indices of the scored lines, by the index of the bin of their `values`."""
    groups = defaultdict(list)
    for index, value in enumerate(values):
        if evaluation.sources[index].strip() and evaluation.references[index].strip():
            groups[bisect_left(upper_bounds, value)].append(index)
    return groups


def _compute_chrf(evaluation: EvaluationResult, indices: Sequence[int]) -> float:
    hypotheses = [evaluation.outputs[index] for index in indices]
    references = [evaluation.references[index] for index in indices]
    return CHRF().corpus_score(hypotheses, [references]).score


@_apply_style
def plot_probe_figure(probe: Mapping[str, Any]) -> Figure:
    """Return a figure of retrieval accuracy by layer, from the content `probe` of `probe.json`."""
    figure = _create_figure()
    axes = figure.subplots()
    for name, accuracies in probe["accuracy"].items():
        axes.plot([100 * value for value in accuracies], "o-", ms=3, label=f"{name} probe")
    if not probe["is_flat"]:
        axes.axhline(100 * probe["threshold"], color="gray", ls=":", label="threshold")
    label = "trained (the curve is flat)" if probe["is_flat"] else "trained: interface"
    for layer in (0, *(block + 1 for block in probe["blocks"])):
        axes.axvspan(
            layer - 0.5, layer + 0.5, color="C2", alpha=0.15, lw=0, label=None if layer else label
        )
    axes.set(xlabel="layer (0 is the embedding)", ylabel="sentences retrieved (%)", ylim=(0, None))
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return figure
