"""`lowres submit`: from runs and the organizers' test files to a checked zip."""

import logging
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from lowres.corpus.glossing import Glosser
from lowres.decoding.confidence import LOW_CONFIDENCE
from lowres.decoding.results import TranslationResult
from lowres.languages import ENGLISH, Direction, Language
from lowres.readers import find_test_sources
from lowres.readers.input_files import InputFile
from lowres.readers.test_sources import SourceText
from lowres.stages.evaluate import BASE_SUFFIX, evaluate_run
from lowres.stages.evaluation_files import EvaluationResult
from lowres.stages.trained_lines import find_trained_lines
from lowres.submission import naming
from lowres.submission.findings import Finding, format_verdict, has_error
from lowres.submission.heuristics import detect_unsupported_words
from lowres.submission.selection import select_systems
from lowres.submission.source_checks import check_source, describe_source
from lowres.submission.system_description import write_description
from lowres.submission.systems import SubmittedSystem, assign_systems, list_candidates
from lowres.submission.validation import check_files
from lowres.text.orthography import Orthography
from lowres.translator import Translator
from lowres.utils.errors import LowresError
from lowres.utils.outputs import OutputDirectory

logger = logging.getLogger(__name__)

_REVIEW_LINE_COUNT = 5
_PRETRAINED_NOTE = (
    "Primary systems here use no declared external pairs and no pretrained model. Teams disagree "
    "on whether a pretrained model may be primary; training from scratch is, under every reading."
)


def build_submission(
    team: str,
    tests: Path,
    primary: Sequence[str],
    contrastive: Sequence[str],
    output_directory: Path,
    header_rows: int | None = None,
    best: Sequence[str] = (),
    select_on: str | None = None,
) -> Path:
    """Translate `tests` into `output_directory`, check the result, and return the zip's path.

    Each item of `primary`, `contrastive` and `best` is a run directory, or `directory:en-lus` for
    one direction of it. The entries are selected from `best` by their scores on the set
    `select_on`. `header_rows` is the number of rows above the first segment in a table.
    """
    naming.validate_team_name(team)
    if best and (primary or contrastive):
        raise LowresError("--best selects all entries, so give no --primary or --contrastive.")
    if select_on is not None and not best:
        raise LowresError("--select-on names the set that --best compares runs on. Give --best.")
    if best:
        candidates = list_candidates(best)
        sources = _read_covered_sources(tests, list(candidates), header_rows)
        candidates = {key: runs for key, runs in candidates.items() if key in sources}
        systems = select_systems(candidates, select_on)
    else:
        systems = assign_systems(primary, contrastive)
        sources = _read_covered_sources(tests, [item.direction for item in systems], header_rows)
        systems = [system for system in systems if system.direction in sources]
    output_names = [naming.get_output_name(team, item.kind, item.direction) for item in systems]
    member_names = [*output_names, *naming.get_description_names(team)]
    archive_name = naming.get_archive_name(team)
    outputs = OutputDirectory(output_directory)
    outputs.require_writable([*member_names, archive_name], inputs=[tests])
    if output_directory.resolve().is_relative_to(tests.resolve()):
        raise LowresError(
            f"{output_directory} is inside --tests {tests}, where the translations would be read "
            "as test sources. Choose another --out."
        )

    findings = []
    for direction in dict.fromkeys(system.direction for system in systems):
        logger.info(describe_source(direction, sources[direction]))
        findings += check_source(direction, sources)
    evaluations = {
        run: [item for item in evaluate_run(run) if not item.name.endswith(BASE_SUFFIX)]
        for run in dict.fromkeys(system.run for system in systems)
    }
    for system, name in zip(systems, output_names, strict=True):
        logger.info(f"Translating {name}")
        results = _translate_source(system, sources)
        hypotheses = [result.text or naming.BLANK_SOURCE_OUTPUT for result in results]
        path = outputs.write_lines(name, hypotheses)
        findings += check_files([InputFile(path, (name,))], sources)
        lines = list(sources[system.direction].lines())
        findings += _check_system(system, name, lines, hypotheses, evaluations[system.run])
        findings += _list_least_confident(name, results)
    write_description(team, systems, evaluations, outputs)

    if any(system.kind == naming.PRIMARY for system in systems):
        logger.info(_PRETRAINED_NOTE)
    _log_findings(findings)
    if has_error(findings):
        raise LowresError(f"No zip was written. The translations are in {output_directory}.")
    with (
        outputs.write(archive_name) as temporary_path,
        zipfile.ZipFile(temporary_path, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        for name in member_names:
            archive.write(output_directory / name, name)
    return output_directory / archive_name


def _read_covered_sources(
    tests: Path, directions: Sequence[Direction], header_rows: int | None
) -> Mapping[Direction, SourceText]:
    """Return the sources in `tests`, and log where they and the runs' `directions` differ."""
    languages = dict.fromkeys(
        direction.target if direction.source == ENGLISH else direction.source
        for direction in directions
    )
    sources = find_test_sources(tests, list(languages), header_rows)
    for direction in dict.fromkeys(directions):
        if direction not in sources:
            logger.info(f"{tests} has no source for {direction}.")
    uncovered = [str(direction) for direction in sources if direction not in directions]
    if len(uncovered) == len(sources):
        raise LowresError(f"No given run covers a direction of {tests}: {', '.join(uncovered)}.")
    if uncovered:
        logger.info(f"Not covered by the given runs: {', '.join(uncovered)}.")
    return sources


def _translate_source(
    system: SubmittedSystem, sources: Mapping[Direction, SourceText]
) -> list[TranslationResult]:
    direction = system.direction
    # The source of the reverse direction shows the organizers' orthography of the target language.
    reverse_source = sources.get(Direction(direction.target, direction.source))
    return Translator(system.run.directory).translate_nbest(
        sources[direction].lines(),
        direction.target.code,
        spelling=Orthography.learn(list(reverse_source.lines())) if reverse_source else "natural",
    )


def _list_least_confident(file_name: str, results: Sequence[TranslationResult]) -> list[Finding]:
    """Return a note with the line numbers of the `results` that most need a review."""
    ranking = sorted(
        (result.confidence, number) for number, result in enumerate(results, 1) if result.text
    )
    low_count = sum(confidence < LOW_CONFIDENCE for confidence, _ in ranking)
    listed = [f"{number} ({confidence:.2f})" for confidence, number in ranking[:_REVIEW_LINE_COUNT]]
    message = f"least confident lines: {', '.join(listed)}; {low_count:,} below {LOW_CONFIDENCE}"
    return [Finding("note", file_name, message)] if ranking else []


def _check_system(
    system: SubmittedSystem,
    file_name: str,
    sources: Sequence[str],
    hypotheses: Sequence[str],
    evaluations: Sequence[EvaluationResult],
) -> Iterator[Finding]:
    """Yield the warnings that need the run: contamination, hallucination and low scores."""
    if seen_count := len(find_trained_lines(system.run, system.direction.source, sources)):
        message = f"{seen_count:,} test sentences were trained on; `prepare --tests` removes them"
        yield Finding("WARNING", file_name, message)
    glosser = Glosser(system.run, system.direction)
    for anomaly in detect_unsupported_words(sources, hypotheses, glosser.find_unsupported_words):
        yield anomaly.to_finding(file_name, len(sources))
    for evaluation in evaluations:
        if str(evaluation.direction) == str(system.direction):
            for warning in evaluation.scores.list_warnings():
                yield Finding("WARNING", file_name, f"{evaluation.title}: {warning}")


def _log_findings(findings: Sequence[Finding]) -> None:
    level = logging.INFO
    for finding in findings:
        if finding.level == "note":
            logger.info(finding)
        else:
            logger.warning(finding)
            level = logging.WARNING
    logger.log(level, format_verdict(findings))


def check_submission_inputs(
    team: str,
    tests: Path,
    directions: Mapping[Language, Sequence[Direction]],
    header_rows: int | None = None,
    are_candidates: bool = False,
) -> None:
    """Raise LowresError if `submit` would reject `team` or `tests`, before any training.

    `directions` gives the directions that will be trained for each language. A multilingual
    model also learns from a language that has no test source, so only one language needs any.
    With `are_candidates`, only those of the languages that have data will be trained.
    """
    naming.validate_team_name(team)
    sources = find_test_sources(tests, list(directions), header_rows)
    trained = [direction for group in directions.values() for direction in group]
    covered = [direction for direction in trained if direction in sources]
    if not covered:
        names = " or ".join(language.name for language in directions)
        raise LowresError(
            f"{tests} has no {names} test source for "
            f"{' or '.join(map(str, trained))}, only {', '.join(map(str, sources))}."
        )
    untested = [key.name for key, group in directions.items() if sources.keys().isdisjoint(group)]
    if untested and not are_candidates:
        logger.info(f"{tests} has no source for {', '.join(untested)}.")
    for direction in covered:
        logger.info(describe_source(direction, sources[direction]))
        for finding in check_source(direction, sources):
            logger.warning(finding)
