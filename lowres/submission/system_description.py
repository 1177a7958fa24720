"""The one-page system description, written from the runs' records and evaluations."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from lowres.backends import get_backend
from lowres.languages import Direction
from lowres.run.layout import JOINT_JOB
from lowres.run.methods import list_data_sources, list_methods
from lowres.run.run import Run
from lowres.stages.evaluation_files import EvaluationResult
from lowres.submission import naming
from lowres.submission.systems import SubmittedSystem
from lowres.utils.files import escape_markdown
from lowres.utils.outputs import OutputDirectory
from lowres.utils.progress import format_duration
from lowres.version import __version__

_INTRODUCTION = (
    f"All systems were built with lowres {__version__}. Text is normalized, pairs are cleaned, and "
    "text that repeats validation sentences is removed. Scores are sacreBLEU's, on each whole "
    "set. The validation set (valid) also selected the checkpoint and the decoding parameters."
)
_FONT_SIZES = (10, 9, 8, 7, 6, 5, 4)  # In points.
_MARGIN_MILLIMETERS = 18


class _Section(NamedTuple):
    heading: str
    paragraphs: list[str]


def write_description(
    team: str,
    systems: Sequence[SubmittedSystem],
    evaluations: Mapping[Run, Sequence[EvaluationResult]],
    outputs: OutputDirectory,
) -> None:
    """Write the description of `systems` to `outputs`, with each run's `evaluations`."""
    sections = [_Section(f"{team}: system description", [_INTRODUCTION])]
    for run, run_evaluations in evaluations.items():
        run_systems = [system for system in systems if system.run is run]
        sections.append(_describe_run(run, run_systems, run_evaluations))
    blocks = []
    for index, section in enumerate(sections):
        blocks.append(f"{'##' if index else '#'} {escape_markdown(section.heading)}")
        blocks += map(escape_markdown, section.paragraphs)
    markdown_name, pdf_name = naming.get_description_names(team)
    outputs.write_text(markdown_name, "\n\n".join(blocks) + "\n")
    with outputs.write(pdf_name) as path:
        path.write_bytes(_render_pdf(sections))


def _describe_run(
    run: Run, systems: Sequence[SubmittedSystem], evaluations: Sequence[EvaluationResult]
) -> _Section:
    directions = list(dict.fromkeys(system.direction for system in systems))
    scores = [
        f"{item.title} ({item.scores.line_count:,} pairs): "
        f"BLEU {item.scores['bleu']:.1f}, chrF {item.scores['chrf']:.1f}"
        for item in evaluations
        if str(item.direction) in map(str, directions)
    ]
    members = run.trained_runs
    paragraphs = [
        *(" ".join(_describe_data(member)) for member in members),
        *(
            f"Model: {get_backend(member.recipe).describe_model(member, directions[0])}"
            for member in members
        ),
    ]
    paragraphs = [
        *dict.fromkeys(paragraphs),
        *(_describe_training(member, directions[0]) for member in members),
        " ".join(_describe_methods(run, directions)),
    ]
    if run.ensemble_members:
        paragraphs.insert(0, f"An ensemble of {len(members)} runs, with the data and models below.")
    if scores:
        paragraphs.append(f"Scores: {'; '.join(scores)}.")
    if run.record.is_trained_on_valid:
        paragraphs.append("It was trained on train and valid, so it has no validation score.")
    if reasons := run.record.contrastive_reasons:
        paragraphs.append(f"It is contrastive because {'; '.join(reasons)}.")
    entries = ", ".join(f"{system.kind} {system.direction}" for system in systems)
    return _Section(f"English and {run.language.name}: {entries}", paragraphs)


def _describe_data(run: Run) -> Iterator[str]:
    pairs = run.summary.pairs
    origin = "some of them external" if run.list_external_files() else "none declared external"
    monolingual = [
        f"{counts.sentence_count:,} {code}"
        for code, counts in run.summary.monolingual.items()
        if counts.sentence_count
    ]
    yield f"Data: {pairs.kept_count:,} of {pairs.read_count:,} pairs, {origin};"
    yield f"monolingual sentences: {', '.join(monolingual) or 'none'}."
    if rounds := run.load_backtranslation_results().values():
        pair_count = sum(counts.kept_count for item in rounds for counts in item.pairs.values())
        yield f"Synthetic pairs over all rounds: {pair_count:,}."
    yield f"Sources: {', '.join(list_data_sources(run))}."


def _describe_training(run: Run, direction: Direction) -> str:
    jobs = []
    for name, result in run.load_training_results().items():
        label = "both directions" if name == JOINT_JOB else name.removeprefix("finetune/")
        jobs.append(f"{label} {result.update_count:,}")
    seconds = run.get_training_seconds()
    inherited = [item for ancestor in run.record.ancestors for item in ancestor.results.values()]
    if inherited:
        jobs.insert(0, f"earlier runs {sum(item.update_count for item in inherited):,}")
        seconds += sum(item.wall_seconds for item in inherited)
    result = run.load_training_result(direction)
    return (
        f"Updates: {', '.join(jobs)}; seed {run.recipe.seed}; {format_duration(seconds)} on "
        f"{result.hardware.gpu or result.hardware.cpu}. Beam size {result.beam_size}."
    )


def _describe_methods(run: Run, directions: Sequence[Direction]) -> Iterator[str]:
    """Yield the methods common to all `directions`, then those specific to each."""
    methods = {direction: list_methods(run, direction) for direction in directions}
    common = [
        method
        for method in methods[directions[0]]
        if all(method in names for names in methods.values())
    ]
    yield f"Methods: {'; '.join(common) or 'supervised training'}."
    for direction, names in methods.items():
        if specific := [name for name in names if name not in common]:
            yield f"For {direction} also: {'; '.join(specific)}."


def _render_pdf(sections: Sequence[_Section]) -> bytes:
    """Return `sections` as a PDF, at the largest font size at which they fit on one page."""
    import fpdf
    import matplotlib

    font_directory = Path(matplotlib.get_data_path(), "fonts/ttf")
    for font_size in _FONT_SIZES:
        document = fpdf.FPDF()
        document.add_font("text", "", font_directory / "DejaVuSans.ttf")
        document.add_font("text", "B", font_directory / "DejaVuSans-Bold.ttf")
        document.set_margins(_MARGIN_MILLIMETERS, _MARGIN_MILLIMETERS)
        document.add_page()
        for heading, paragraphs in sections:
            for style, text in (("B", heading), ("", "\n".join(paragraphs))):
                document.set_font("text", style, font_size)
                line_height = font_size * 0.48
                document.multi_cell(0, line_height, text, align="L", new_x="LMARGIN", new_y="NEXT")
            document.ln(font_size * 0.4)
        if document.pages_count == 1:
            break
    return bytes(document.output())
