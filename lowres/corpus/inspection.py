"""`lowres inspect`: what a corpus holds, before any training."""

import tempfile
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Annotated

from pydantic import Field

from lowres.config.sections import DataConfig
from lowres.corpus import cleaning
from lowres.corpus.monolingual import MonolingualCorpus
from lowres.corpus.statistics import (
    compute_held_out_statistics,
    compute_unseen_word_ratio,
    find_words,
    get_source_lines,
)
from lowres.corpus.summary import format_counts, format_held_out
from lowres.languages import BUILTIN_LANGUAGES, ENGLISH, Language, get_script_pattern
from lowres.readers import Corpus
from lowres.readers.file_names import HELD_OUT_SPLITS
from lowres.run.records import DropCounts, HeldOutStatistics, MonolingualCounts, Record
from lowres.text.casing import capitalize_start
from lowres.text.english_detection import sample_lines
from lowres.text.normalization import collapse_whitespace, normalize_text
from lowres.utils.errors import LowresError

_MAX_SHOWN_RANGES = 5
_MIN_SHOWN_SCRIPT_RATIO = 0.005
_RATIO_DIGITS = 3


class FileSummary(Record):
    """One table, or one pair of aligned files."""

    name: str
    split: str
    pair_count: Annotated[int, Field(alias="pairs")]


class TextProfile(Record):
    """The scripts, length and casing of one language's lines in one split."""

    script_ratios: Annotated[dict[str, float], Field(alias="scripts")]
    words_per_line: Annotated[float, Field(alias="words_a_line")]
    lowercase_start_ratio: Annotated[float, Field(alias="lower_case_starts")]
    # Relative to the training pairs, and so not set for them.
    unseen_word_ratio: Annotated[float | None, Field(alias="unseen_words")] = None


class InspectionReport(Record):
    """The output of `lowres inspect --json`. An `alias` is the documented key."""

    language: str
    pair_count: Annotated[int, Field(alias="pairs")]
    files: list[FileSummary]
    retained_count: Annotated[int, Field(alias="kept")]
    drop_counts: Annotated[DropCounts, Field(alias="dropped")]
    # Line numbers by drop reason and file.
    dropped_lines: dict[str, dict[str, list[int]]]
    held_out: dict[str, HeldOutStatistics]
    # By language code and split.
    profiles: Annotated[dict[str, dict[str, TextProfile]], Field(alias="sides")]
    monolingual: Annotated[dict[str, MonolingualCounts], Field(alias="mono")]
    notes: list[str]


def require_data(corpus: Corpus) -> None:
    """Raise LowresError if `corpus` has no text at all."""
    if not (corpus.pairs or corpus.mono or corpus.test_sources):
        raise LowresError(
            f"Found no English-{corpus.language.name} data. The accepted layouts are in "
            "docs/data.md. " + " ".join(corpus.notes)
        )


def format_pair_lines(corpus: Corpus) -> Iterator[str]:
    """Yield each pair of `corpus` as read: English, a tab, the foreign language."""
    for text in corpus.pairs:
        for sides in text.get_complete_pairs():
            yield "\t".join(collapse_whitespace(side.replace("\ufeff", "")) for side in sides)


def inspect_corpus(corpus: Corpus, settings: DataConfig) -> InspectionReport:
    """Clean `corpus` with `settings` as `prepare` would, and return the findings."""
    cleaned = cleaning.clean_corpus(corpus, settings)
    dropped_lines: dict[str, dict[str, list[int]]] = {}
    for pair in cleaned.pairs:
        if pair.drop_reason:
            lines_by_file = dropped_lines.setdefault(pair.drop_reason, {})
            lines_by_file.setdefault(pair.file, []).append(pair.line)
    retained = cleaned.get_retained_pairs()
    profiles = {}
    monolingual = {}
    for side_index, language in enumerate((ENGLISH, corpus.language)):
        train_lines = [pair.sides[side_index] for pair in retained or cleaned.pairs]
        profiles[language.code] = _profile_splits(corpus, language, train_lines)
        if texts := [text for text in corpus.mono if text.language == language]:
            with tempfile.TemporaryDirectory() as temporary_directory:
                spool_path = Path(temporary_directory, "spool")
                monolingual[language.code] = MonolingualCorpus(
                    texts, cleaned.held_out_keys, settings.max_words, spool_path, lambda _: None
                ).counts
    files = [
        FileSummary(
            name=text.name, split=str(text.split), pair_count=len(text.get_complete_pairs())
        )
        for text in corpus.pairs
    ]
    return InspectionReport(
        language=corpus.language.code,
        pair_count=sum(file.pair_count for file in files),
        files=files,
        retained_count=len(retained),
        drop_counts=dict(cleaned.count_drop_reasons()),
        dropped_lines=dropped_lines,
        held_out=compute_held_out_statistics(corpus, cleaned, settings.max_words),
        profiles=profiles,
        monolingual=monolingual,
        notes=corpus.notes,
    )


def _profile_splits(
    corpus: Corpus, language: Language, train_lines: list[str]
) -> dict[str, TextProfile]:
    vocabulary = {word for line in train_lines for word in find_words(line)}
    lines_by_split = {"train": train_lines}
    for split in HELD_OUT_SPLITS:
        lines_by_split[split] = list(map(normalize_text, corpus.get_lines(split, language)))
    lines_by_split["test sources"] = get_source_lines(corpus, language)
    profiles = {}
    for split, lines in lines_by_split.items():
        if not lines:
            continue
        word_count = sum(len(find_words(line)) for line in lines)
        lowercase_count = sum(capitalize_start(line) != line for line in lines)
        profiles[split] = TextProfile(
            script_ratios=_compute_script_ratios(lines, language),
            words_per_line=round(word_count / len(lines), _RATIO_DIGITS),
            lowercase_start_ratio=round(lowercase_count / len(lines), _RATIO_DIGITS),
        )
        if split != "train":
            unseen_ratio = compute_unseen_word_ratio(lines, vocabulary)
            profiles[split].unseen_word_ratio = round(unseen_ratio, _RATIO_DIGITS)
    return profiles


def _compute_script_ratios(lines: list[str], language: Language) -> dict[str, float]:
    text = sample_lines(lines)
    scripts = dict.fromkeys(candidate.script for candidate in (language, *BUILTIN_LANGUAGES))
    counts = {name: sum(map(len, get_script_pattern(name).findall(text))) for name in scripts}
    total = max(sum(counts.values()), 1)
    return {
        name: round(count / total, _RATIO_DIGITS)
        for name, count in counts.items()
        if count >= total * _MIN_SHOWN_SCRIPT_RATIO
    }


def format_line_ranges(numbers: Sequence[int], max_ranges: int = _MAX_SHOWN_RANGES) -> str:
    """Return sorted line `numbers` as `3, 7-9`, with only the longest `max_ranges` ranges."""
    ranges = [
        [number for _, number in group]
        for _, group in groupby(enumerate(numbers), lambda item: item[1] - item[0])
    ]
    shown = sorted(sorted(ranges, key=len, reverse=True)[:max_ranges])
    labels = [f"{span[0]}-{span[-1]}" if len(span) > 1 else str(span[0]) for span in shown]
    if len(ranges) > max_ranges:
        labels.append("...")
    return ", ".join(labels)


def format_inspection(report: InspectionReport) -> Iterator[str]:
    """Yield `report` as one screen of text."""
    for file in report.files:
        yield f"{file.split:<6}{file.pair_count:>9,} pairs  {file.name}"
    for code, mono in report.monolingual.items():
        yield (
            f"mono  {mono.sentence_count:>9,} {code} sentences from {mono.line_count:,} lines; "
            f"dropped: {format_counts(mono.drop_counts)}"
        )
    yield f"\n{'':<20}{'words per line':>15}{'lower-case starts':>19}{'unseen words':>14}  scripts"
    for code, profiles in report.profiles.items():
        for split, profile in profiles.items():
            unseen = "" if profile.unseen_word_ratio is None else f"{profile.unseen_word_ratio:.1%}"
            scripts = (f"{name} {ratio:.0%}" for name, ratio in profile.script_ratios.items())
            yield (
                f"{code + ' ' + split:<22}{profile.words_per_line:>13.1f}"
                f"{profile.lowercase_start_ratio:>19.0%}{unseen:>14}  {', '.join(scripts)}"
            )
    drop_count = sum(report.drop_counts.values())
    yield f"\nTraining would keep {report.retained_count:,} pairs and set aside {drop_count:,}."
    train_file_count = sum(file.split == "train" for file in report.files)
    for reason, lines_by_file in report.dropped_lines.items():
        location = ""
        if reason != cleaning.HELD_OUT:
            name, line_numbers = max(lines_by_file.items(), key=lambda item: len(item[1]))
            location = f"lines {format_line_ranges(line_numbers)}"
            if train_file_count > 1:
                location += f" of {name}"
        yield f"{report.drop_counts[reason]:>8,}  {reason:<38}{location}".rstrip()
    yield from format_held_out(report.held_out)
    yield from report.notes
