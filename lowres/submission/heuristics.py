"""Reference-free heuristics that flag probable errors in a file of translations."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import regex

from lowres.corpus.cleaning import is_in_script
from lowres.corpus.inspection import format_line_ranges
from lowres.languages import ANY_SCRIPT, BUILTIN_LANGUAGES, ENGLISH, Direction, Language
from lowres.submission.findings import Finding
from lowres.submission.line_alignment import find_misaligned_lines
from lowres.text.english_detection import compute_stopword_ratio
from lowres.text.normalization import make_match_key, normalize_text
from lowres.text.protected_spans import find_missing_spans, find_protected_spans
from lowres.text.repetition import has_repetition

_SPECIAL_TOKEN = regex.compile(
    r"[▁⁇\ufdd0-\ufdef\ufffd]|@@|</?(?:s|unk|pad|mask|2[\w-]+|0x[0-9A-F]{2})>|__[a-z]{2,3}__"
    r"|\b[a-z]{3}_[A-Z][a-z]{3}\b|&(?:apos|quot);|@-@|(?<!\S)##\w|^[HD]-\d+\t"
    # IndicTrans2's <ID1>, which the model also spells out in the target script.
    r"|<\s?[\p{L}\p{M}\u200c\u200d.\s-]{1,16}\d+\s?>|\[\s?ID\s?\d+\s?\]"
)
_NUMBER = re.compile(r"\d+(?:,\d{2,3})*")
_ENGLISH_NUMERALS = "one two three four five six seven eight nine ten eleven twelve".split()
_NEARBY_LINES = 3
# Human translators spell out some numbers and reword some expressions (5 km, 10%). Up to these
# fractions of the lines that have one, that is a note and not a warning.
_MAX_LOST_NUMBER_RATIO = 0.15
_MAX_ALTERED_SPAN_RATIO = 0.2
# No translation of these is valid but a copy.
_VERBATIM_SPAN_KINDS = ("tag", "format", "address")
_SIGN_OR_DECIMAL_POINT = re.compile(r"[-−](?!0\d)|\.")

_MIN_COPIED_WORDS = 4
_MIN_SCRIPT_LETTERS = 15
_MIN_FILE_WORDS = 31
_MIN_LINE_WORDS = 8
# The fraction of English stopwords from which a whole file, or one line, counts as English.
_ENGLISH_FILE_RATIO = 0.1
_ENGLISH_LINE_RATIO = 0.35

# Any translation has a few words that a learned lexicon cannot explain. A hallucinated word recurs.
_MIN_UNSUPPORTED_LINES = 3
_MIN_UNSUPPORTED_RATIO = 0.025
_MAX_LISTED_ITEMS = 8


class OutputAnomaly(NamedTuple):
    """A kind of probable error, and the 1-based numbers of the lines that have it."""

    description: str
    line_numbers: list[int]
    is_alarming: bool = True
    examples: Sequence[str] = ()

    def to_finding(self, file_name: str, line_count: int) -> Finding:
        """Return the finding for the file `file_name`, which has `line_count` lines."""
        ranges = format_line_ranges(self.line_numbers)
        message = (
            f"{self.description} ({len(self.line_numbers):,} of {line_count:,} lines: {ranges})"
        )
        if self.examples:
            message += f", such as {', '.join(self.examples[:_MAX_LISTED_ITEMS])}"
        return Finding("WARNING" if self.is_alarming else "note", file_name, message)


def detect_anomalies(
    sources: Sequence[str], hypotheses: Sequence[str], direction: Direction
) -> list[OutputAnomaly]:
    """Return the probable errors of raw `hypotheses`, which translate `sources` line for line."""
    has_special_tokens = [
        set(_SPECIAL_TOKEN.findall(hypothesis)) - set(_SPECIAL_TOKEN.findall(source))
        for source, hypothesis in zip(sources, hypotheses, strict=True)
    ]
    anomalies = [
        OutputAnomaly("leftover pieces or tags", _list_line_numbers(has_special_tokens)),
        _detect_altered_spans(sources, hypotheses),
    ]
    sources = list(map(normalize_text, sources))
    hypotheses = list(map(normalize_text, hypotheses))
    pairs = list(zip(sources, hypotheses, strict=True))
    flags = {
        f"wrong script or direction: not {direction.target.name}": _flag_wrong_language(
            hypotheses, direction.target
        ),
        "copied source": [
            len(source.split()) >= _MIN_COPIED_WORDS
            and make_match_key(source) == make_match_key(hypothesis)
            for source, hypothesis in pairs
        ],
        "repetition loops": [
            has_repetition(hypothesis) and not has_repetition(source)
            for source, hypothesis in pairs
        ],
    }
    anomalies += [OutputAnomaly(name, _list_line_numbers(values)) for name, values in flags.items()]
    anomalies += _detect_number_errors(sources, hypotheses)
    for offset, line_numbers in find_misaligned_lines(sources, hypotheses).items():
        if offset is None:
            description = "out of order: lengths do not follow the source's"
        else:
            timing = "late" if offset > 0 else "early"
            description = f"shifted against the source: {abs(offset)} line(s) {timing}"
        anomalies.append(OutputAnomaly(description, line_numbers))
    return [anomaly for anomaly in anomalies if anomaly.line_numbers]


def detect_unsupported_words(
    sources: Sequence[str],
    hypotheses: Sequence[str],
    find_unsupported_words: Callable[[str, str], list[str]],
) -> list[OutputAnomaly]:
    """Return an anomaly if `find_unsupported_words` reports the same word for many line pairs."""
    line_numbers = defaultdict(set)
    for number, pair in enumerate(zip(sources, hypotheses, strict=True), 1):
        for word in find_unsupported_words(*pair):
            line_numbers[word.casefold()].add(number)
    min_count = max(_MIN_UNSUPPORTED_LINES, _MIN_UNSUPPORTED_RATIO * len(sources))
    words = [word for word, numbers in line_numbers.items() if len(numbers) >= min_count]
    if not words:
        return []
    words.sort(key=lambda word: -len(line_numbers[word]))
    return [
        OutputAnomaly(
            "recurring words that the source does not support",
            sorted({number for word in words for number in line_numbers[word]}),
            examples=[f"{word} ({len(line_numbers[word]):,} lines)" for word in words],
        )
    ]


def _list_line_numbers(flags: Sequence[object]) -> list[int]:
    return [number for number, flag in enumerate(flags, 1) if flag]


def _find_numbers(text: str) -> set[str]:
    return {number.replace(",", "").lstrip("0") for number in _NUMBER.findall(text)} - {""}


def _find_english_numerals(text: str) -> set[str]:
    """Return the values of the number words, which English has where others use digits."""
    words = re.findall("[a-z]+", text.lower())
    return {str(value) for value, word in enumerate(_ENGLISH_NUMERALS, 1) if word in words}


def _detect_number_errors(
    sources: Sequence[str], hypotheses: Sequence[str]
) -> Iterator[OutputAnomaly]:
    expected = list(map(_find_numbers, sources))
    lost = []
    added = []
    for numbers, hypothesis in zip(expected, hypotheses, strict=True):
        actual = _find_numbers(hypothesis)
        lost.append(numbers - actual - _find_english_numerals(hypothesis))
        added.append(actual - numbers)
    is_moved = []
    for index, numbers in enumerate(lost):
        long_numbers = {number for number in numbers if len(number) > 1}
        neighbors = added[max(index - _NEARBY_LINES, 0) : index + _NEARBY_LINES + 1]
        is_moved.append(bool(long_numbers) and any(long_numbers <= extra for extra in neighbors))
    yield OutputAnomaly(
        "out of order: a number belongs to a nearby line", _list_line_numbers(is_moved)
    )
    line_numbers = _list_line_numbers(lost)
    max_count = _MAX_LOST_NUMBER_RATIO * len(_list_line_numbers(expected))
    yield OutputAnomaly("lost numbers", line_numbers, len(line_numbers) > max_count)


def _detect_altered_spans(sources: Sequence[str], hypotheses: Sequence[str]) -> OutputAnomaly:
    """Flag the protected spans that are not copied whole, apart from plainly lost numbers."""
    line_numbers = []
    examples = []
    critical_examples: list[str] = []
    span_line_count = 0
    for number, (source, hypothesis) in enumerate(zip(sources, hypotheses, strict=True), 1):
        if not find_protected_spans(source):
            continue
        span_line_count += 1
        altered = [
            expression
            for expression in find_missing_spans(source, hypothesis)
            if not _is_plain_number_change(expression, normalize_text(hypothesis))
        ]
        if altered:
            line_numbers.append(number)
            examples += altered
            critical_examples += filter(_must_be_verbatim, altered)
    is_frequent = len(line_numbers) > _MAX_ALTERED_SPAN_RATIO * span_line_count
    return OutputAnomaly(
        "lost or altered expressions",
        line_numbers,
        is_frequent or bool(critical_examples),
        list(dict.fromkeys(critical_examples + examples)),
    )


def _is_plain_number_change(expression: str, hypothesis: str) -> bool:
    """Return whether `expression` is an integer that is absent, or has other digit grouping."""
    if not _NUMBER.fullmatch(expression):
        return False
    digits = expression.replace(",", "")
    is_regrouped = not find_missing_spans(digits, re.sub(r"(?<=\d),(?=\d\d)", "", hypothesis))
    return is_regrouped or not _find_numbers(expression) <= _find_numbers(hypothesis)


def _must_be_verbatim(expression: str) -> bool:
    return bool(_SIGN_OR_DECIMAL_POINT.match(expression)) or any(
        span.kind in _VERBATIM_SPAN_KINDS for span in find_protected_spans(expression)
    )


def _flag_wrong_language(hypotheses: Sequence[str], target: Language) -> list[bool]:
    text = " ".join(hypotheses)
    if target.script == ANY_SCRIPT:
        letters = make_match_key(text)
        closest = max(BUILTIN_LANGUAGES, key=lambda item: item.count_script_characters(letters))
        if is_in_script(letters, closest):
            target = replace(target, script=closest.script)
    expects_english = target == ENGLISH
    if target.is_latin and len(text.split()) >= _MIN_FILE_WORDS:
        is_english = compute_stopword_ratio(text) >= _ENGLISH_FILE_RATIO
        if is_english != expects_english:
            return [True] * len(hypotheses)

    def is_wrong_language(line: str) -> bool:
        key = make_match_key(line)
        if sum(map(str.isalpha, key)) >= _MIN_SCRIPT_LETTERS and not is_in_script(key, target):
            return True
        if expects_english or len(line.split()) < _MIN_LINE_WORDS:
            return False
        return compute_stopword_ratio(line) > _ENGLISH_LINE_RATIO

    return list(map(is_wrong_language, hypotheses))
