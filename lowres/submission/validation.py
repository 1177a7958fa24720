"""The submission check: any team's files against the test sources."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from lowres.corpus.inspection import format_line_ranges
from lowres.languages import ANY_SCRIPT, BUILTIN_LANGUAGES, ENGLISH, Direction, Language
from lowres.readers import find_test_sources
from lowres.readers.input_files import InputFile, list_input_files
from lowres.readers.test_sources import SourceText
from lowres.submission import naming
from lowres.submission.findings import Finding
from lowres.submission.heuristics import detect_anomalies
from lowres.submission.source_checks import check_source, describe_source

logger = logging.getLogger(__name__)

_MAX_OUTPUT_BYTES = 64 << 20
_DESCRIPTION_SUFFIXES = (".pdf", ".md", ".doc", ".docx")
_DESCRIPTION_WORDS = ("description", "readme", "abstract")


def check_submission(path: Path, tests: Path, header_rows: int | None = None) -> list[Finding]:
    """Check the zip, directory or file `path` against the test sources in `tests`."""
    entries = list_input_files(path)
    # A directory often holds the files and a zip of them as well.
    loose_entries = [entry for entry in entries if not entry.member]
    if any(naming.OUTPUT_NAME.fullmatch(entry.parts[-1]) for entry in loose_entries):
        entries = loose_entries
    matches = [
        match for entry in entries if (match := naming.OUTPUT_NAME.fullmatch(entry.parts[-1]))
    ]
    findings = []
    if matches:
        direction_names = {match["direction"] for match in matches}
        sources = find_test_sources(tests, _list_languages(direction_names), header_rows)
        for direction, source in sources.items():
            if naming.get_direction_name(direction) in direction_names:
                logger.info(describe_source(direction, source))
                findings += check_source(direction, sources)
        findings += check_files(entries, sources)

    errors = list(_check_team_names(path, {match["team"] for match in matches}))
    file_counts = Counter((m["direction"], m["kind"] == naming.PRIMARY) for m in matches)
    for (direction_name, is_primary), count in file_counts.items():
        if count > (1 if is_primary else len(naming.CONTRASTIVE)):
            kind = "primary" if is_primary else "contrastive"
            errors.append(f"{count} {kind} files for {direction_name} are too many")
    findings += [Finding("FAULT", path.name, message) for message in errors]
    if not any(map(_is_description, entries)) and (path.is_dir() or path.suffix == ".zip"):
        findings.append(Finding("note", path.name, "no system description is included"))
    return findings


def _list_languages(direction_names: Iterable[str]) -> list[Language]:
    codes = {code for name in direction_names for code in name.split("_to_")} - {ENGLISH.code}
    builtin = {language.code: language for language in BUILTIN_LANGUAGES}
    # The script of a language that is not built in is inferred later, from the output.
    return [builtin.get(code) or Language(code, code, ANY_SCRIPT) for code in sorted(codes)]


def _check_team_names(path: Path, teams: set[str]) -> Iterator[str]:
    if not teams:
        yield f"no file is named {naming.OUTPUT_NAME_TEMPLATE}"
    elif len(teams) > 1:
        yield f"file names give several teams: {', '.join(sorted(teams))}"
    elif path.suffix == ".zip" and path.name != (expected := naming.get_archive_name(*teams)):
        yield f"the zip must be named {expected}"


def _is_description(entry: InputFile) -> bool:
    name = entry.parts[-1].lower()
    return entry.suffix in _DESCRIPTION_SUFFIXES or any(word in name for word in _DESCRIPTION_WORDS)


def check_files(
    entries: Iterable[InputFile], sources: Mapping[Direction, SourceText]
) -> list[Finding]:
    """Check the name of each of `entries`, and the content of each output against `sources`."""
    directions = {naming.get_direction_name(direction): direction for direction in sources}
    findings: list[Finding] = []
    for entry in entries:
        name = entry.parts[-1]
        match = naming.OUTPUT_NAME.fullmatch(name)
        if match and match["direction"] in directions:
            direction = directions[match["direction"]]
            findings += _check_output(entry, list(sources[direction].lines()), direction)
        elif match:
            message = (
                f"the tests have no direction {match['direction']}, only {', '.join(directions)}"
            )
            findings.append(Finding("FAULT", name, message))
        elif not _is_description(entry):
            is_output = entry.suffix == ".txt" or "_to_" in name
            message = f"its name is not {naming.OUTPUT_NAME_TEMPLATE}"
            findings.append(Finding("FAULT" if is_output else "note", name, message))
    return findings


def _check_output(entry: InputFile, sources: list[str], direction: Direction) -> Iterator[Finding]:
    name = entry.parts[-1]
    with entry.open() as stream:
        content = stream.read(_MAX_OUTPUT_BYTES)
    try:
        text = content.decode()
    except UnicodeDecodeError as error:
        line_number = content.count(b"\n", 0, error.start) + 1
        yield Finding("FAULT", name, f"the encoding is not UTF-8 (line {line_number})")
        return
    hypotheses = text.removesuffix("\n").split("\n")
    if "\0" in text or text.startswith("\ufeff"):
        yield Finding("FAULT", name, "the encoding must be UTF-8 with no byte-order mark")
    if "\r" in text:
        yield Finding("FAULT", name, "the file has carriage returns; lines must end in LF alone")
    if empty_numbers := [number for number, line in enumerate(hypotheses, 1) if not line.strip()]:
        yield Finding("FAULT", name, f"empty lines: {format_line_ranges(empty_numbers)}")
    if len(hypotheses) != len(sources):
        counts = f"{len(hypotheses):,} lines for {len(sources):,} source lines"
        yield Finding("FAULT", name, f"line count: {counts}")
        return
    for anomaly in detect_anomalies(sources, hypotheses, direction):
        yield anomaly.to_finding(name, len(hypotheses))
