"""All figures of a report: as data URLs for its page, and as PDF files."""

import re
from collections.abc import Sequence

from matplotlib.figure import Figure

from lowres.reporting import charts
from lowres.reporting.run_report import RunReport
from lowres.utils.files import read_json

FIGURE_DIRECTORY = "figures"
_MAX_STEM_LENGTH = 100


class ReportFigures:
    """The figures of `reports`. Those that have no data are omitted."""

    def __init__(self, reports: Sequence[RunReport]) -> None:
        # By path relative to the report's directory.
        self.pdf_files: dict[str, bytes] = {}
        # Data URLs, by direction.
        self.shared_curves: dict[str, str] = {}
        # Data URLs, by run name and then by `curves`, `probe` or `breakdown`.
        self.by_run: dict[str, dict[str, str]] = {}
        for direction in dict.fromkeys(d for report in reports for d in report.run.directions):
            if figure := charts.plot_shared_curves(reports, direction):
                self.shared_curves[str(direction)] = self._add_figure(f"curves-{direction}", figure)
        for report in reports:
            self.by_run[report.name] = {
                kind: self._add_figure(f"{report.name[:_MAX_STEM_LENGTH]}-{kind}", figure)
                for kind, figure in _plot_run_figures(report).items()
            }

    def _add_figure(self, title: str, figure: Figure) -> str:
        """Store `figure` under a name that LaTeX and any file system accept; return its URL."""
        stem = re.sub(r"[^a-z0-9]+", "-", title.lower()).strip("-")
        name = f"{FIGURE_DIRECTORY}/{stem}.pdf"
        if name in self.pdf_files:
            name = f"{FIGURE_DIRECTORY}/{stem}_{len(self.pdf_files)}.pdf"
        self.pdf_files[name] = charts.encode_pdf(figure)
        figure.set_layout_engine("none")  # Reuse the layout, which takes most of the time.
        return charts.encode_data_url(figure)


def _plot_run_figures(report: RunReport) -> dict[str, Figure]:
    figures = {}
    if curves := charts.plot_learning_curves(report):
        figures["curves"] = curves
    if (probe_path := report.run.layout.data.probe).exists():
        figures["probe"] = charts.plot_probe_figure(read_json(probe_path))
    if report.evaluations:
        figures["breakdown"] = charts.plot_breakdown(report.run, report.evaluations)
    return figures
