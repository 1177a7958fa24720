"""Text whose protected spans are set aside, so that no string function can alter them.

Each span is replaced by the digit 0, its marker. Normalization, sentence splitting and
orthography treat a marker as the number that it usually stands for, and never drop or reorder
one. As every other digit is inside a span, the n-th marker always stands for the n-th span.
"""

import re
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Literal, NamedTuple

import regex

from lowres.text.glossary import Glossary
from lowres.text.normalization import (
    convert_digits_to_ascii,
    normalize_text,
    remove_invisible_characters,
)
from lowres.text.orthography import Orthography
from lowres.text.protected_spans import NUMBER_PREFIX, ProtectedSpan, SpanKind, find_protected_spans
from lowres.text.special_tokens import PLACEHOLDER_PATTERN

MARKER = "0"

_ANY_SCRIPT_MARKER = re.compile(r"(\d)")
_DIGITS_OR_PLACEHOLDER = re.compile(rf"\d+|{PLACEHOLDER_PATTERN}")
_LINE_BREAK_OR_TAB = re.compile(r"[^\S \xa0\u2009\u202f]")
_SENTENCE_START = regex.compile(r"\s*+$|\s++\p{Lu}")
VOID_TAG = re.compile(r"<(?:br|hr|img|wbr|!)|.*/>$", re.IGNORECASE)
_LEADING_CURRENCY = regex.compile(r"\p{Sc}|(?i:rs)\b")
_TRAILING_CURRENCY = regex.compile(r"(?r)(?:\p{Sc}|\b(?i:rs) ?\.?) ?")
_JOINING_CHARACTER = regex.compile(r"[\w.+%@/-]")
_LATIN_LETTER = regex.compile(r"\p{Latin}")
_ADDRESS_CONTINUATION = re.compile(r"[^\s\w'’]{0,8}\w")


class MarkedSpan(NamedTuple):
    """A protected span, with the characters that were beside it in the source.

    The kind `generated` is a run of digits that the model wrote.
    """

    text: str
    kind: SpanKind | Literal["generated"]
    left_context: str = " "
    right_context: str = " "


class MarkedText(NamedTuple):
    """Normalized `text` with one marker for each of `spans`."""

    text: str
    spans: tuple[MarkedSpan, ...] = ()

    def has_letters(self) -> bool:
        """Return whether there is anything to translate outside the spans."""
        return any(map(str.isalpha, self.text))

    def get_marker_offsets(self) -> list[int]:
        """Return the offset in `text` of each span's marker."""
        return [match.start() for match in re.finditer(MARKER, self.text)] if self.spans else []

    def split_at(self, offsets: Iterable[int]) -> list["MarkedText"]:
        """Return the stripped, non-empty parts between ascending `offsets` of `text`."""
        parts = []
        span_index = 0
        for start, end in pairwise([0, *offsets, len(self.text)]):
            text = self.text[start:end].strip()
            span_count = text.count(MARKER)
            if text:
                parts.append(MarkedText(text, self.spans[span_index : span_index + span_count]))
            span_index += span_count
        return parts

    def fill_spans(self, orthography: Orthography | None = None) -> str:
        """Return the text with its spans restored, and with `orthography` applied around them."""
        text = orthography.apply(self.text) if orthography else self.text
        if not self.spans:
            return text
        parts = _ANY_SCRIPT_MARKER.split(text)  # Text and markers alternate.
        previous = MarkedSpan("", "generated")
        for span_index, span in enumerate(self.spans):
            index = 2 * span_index + 1
            is_last = span_index == len(self.spans) - 1
            if orthography and parts[index] != MARKER and span.kind in ("number", "generated"):
                parts[index] = orthography.convert_digits(span.text)
            else:
                parts[index] = span.text
            parts[index - 1] = _fit_text_before(span, parts[index - 1], previous)
            parts[index + 1] = _fit_text_after(span, parts[index + 1], is_last)
            previous = span
        return "".join(parts)


def mark_spans(line: str, glossary: Glossary | None = None) -> MarkedText:
    """Set the protected spans of a raw `line` aside, and normalize the rest.

    A phrase of `glossary` becomes a span whose text is its translation.
    """
    line = remove_invisible_characters(line)
    parts = []
    spans = []
    offset = 0
    for start, end, text, kind in _find_spans_and_terms(line, glossary):
        marker = MARKER
        if kind == "tag":
            marker = f" {MARKER} "  # The enclosed words are tokenized as whole words.
        elif line[end - 1] == "." and _SENTENCE_START.match(line, end):
            marker = f"{MARKER}."  # The period of "p.m." also ends the sentence.
        if kind in ("number", "code"):
            text = convert_digits_to_ascii(text)
        text = _LINE_BREAK_OR_TAB.sub(" ", text)
        spans.append(MarkedSpan(text, kind, line[start - 1 : start], line[end : end + 1]))
        parts += [line[offset:start], marker]
        offset = end
    return MarkedText(normalize_text("".join([*parts, line[offset:]])), tuple(spans))


def _find_spans_and_terms(line: str, glossary: Glossary | None) -> list[ProtectedSpan]:
    spans = find_protected_spans(line)
    if glossary is None:
        return spans
    terms = [ProtectedSpan(*match, "term") for match in glossary.find_terms(line, spans)]
    term_offsets = {offset for term in terms for offset in range(term.start, term.end)}
    return sorted(terms + [span for span in spans if span.start not in term_offsets])


def replace_placeholders(output: str, replacements: Mapping[str, MarkedText]) -> MarkedText:
    """Normalize a model's `output`, with each placeholder replaced at most once."""
    unused = dict(replacements)
    spans: list[MarkedSpan] = []

    def replace_match(match: re.Match[str]) -> str:
        if match[0].isdecimal():
            spans.append(MarkedSpan(convert_digits_to_ascii(match[0]), "generated"))
            return MARKER
        replacement = unused.pop(match[0], MarkedText(""))
        spans.extend(replacement.spans)
        is_tag = bool(replacement.spans) and replacement.spans[0].kind == "tag"
        return f" {replacement.text} " if is_tag else replacement.text

    text = normalize_text(_DIGITS_OR_PLACEHOLDER.sub(replace_match, output))
    return MarkedText(text, tuple(spans))


def join_marked_texts(parts: Iterable[MarkedText]) -> MarkedText:
    """Join the non-empty `parts` with spaces."""
    parts = [part for part in parts if part.text]
    if len(parts) == 1:
        return parts[0]
    spans = tuple(span for part in parts for span in part.spans)
    return MarkedText(" ".join(part.text for part in parts), spans)


def is_closing_tag(span: MarkedSpan) -> bool:
    """Return whether the tag `span` ends an element."""
    return span.text[1] == "/"


def _fit_text_before(span: MarkedSpan, text: str, previous: MarkedSpan) -> str:
    """Adjust the `text` between `previous` and `span`, so that it does not extend `span`."""
    if span.kind == "tag":
        joins_left = is_closing_tag(span) or VOID_TAG.match(span.text) or previous.kind == "tag"
        if joins_left and not span.left_context.isspace():
            return text.rstrip(" ")
        return text
    if span.kind == previous.kind == "generated":
        return text
    if _LEADING_CURRENCY.match(span.text) and (duplicate := _TRAILING_CURRENCY.match(text)):
        text = text[: duplicate.start()]
    context = (previous.text[-2:] + text)[-3:]
    if span.kind == "number" and span.text[0].isdigit() or span.kind == "generated":
        needs_space = NUMBER_PREFIX.search(context) is not None
    else:
        needs_space = context[-1:] != span.left_context and bool(
            _JOINING_CHARACTER.match(context[-1:])
        )
    return f"{text} " if needs_space else text


def _fit_text_after(span: MarkedSpan, text: str, is_last: bool) -> str:
    """Adjust the `text` after `span`, so that it neither extends `span` nor repeats its end."""
    last_character = span.text[-1]
    if span.kind == "tag":
        joins_right = not is_closing_tag(span) and not span.right_context.isspace()
        return text.lstrip(" ") if joins_right else text
    if last_character in "%." and text.lstrip(" ").startswith(last_character):
        text = text.lstrip(" ")[1:]
    if span.kind == "address":
        needs_space = _ADDRESS_CONTINUATION.match(text if is_last else text + MARKER)
    else:
        needs_space = _LATIN_LETTER.match(last_character) and _LATIN_LETTER.match(text)
    is_as_in_source = text[:1] == span.right_context and span.kind != "address"
    return f" {text}" if needs_space and not is_as_in_source else text
