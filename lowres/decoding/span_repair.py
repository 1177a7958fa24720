"""Restoring a source's protected spans in its translation."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import chain

import regex

from lowres.text.marked_text import (
    MARKER,
    VOID_TAG,
    MarkedSpan,
    MarkedText,
    is_closing_tag,
    replace_placeholders,
)
from lowres.text.normalization import (
    convert_digits_to_ascii,
    make_match_key,
    remove_invisible_characters,
)
from lowres.text.protected_spans import find_occurrences, find_protected_spans
from lowres.text.special_tokens import NUMBER_PLACEHOLDERS

# Out of 100: how similar an expression of the output must be to count as a damaged copy.
_MIN_SIMILARITY = 60
# A suffix in another script, as in COVID-19গী, is not part of a Latin word.
_INSIDE_WORD = regex.compile(
    r"(?V1)(?<=\p{Latin})\p{Latin}|(?<=[[\p{L}\p{M}]--\p{Latin}])[[\p{L}\p{M}]--\p{Latin}]"
)
_DIGIT_RUN = re.compile(r"\d+")
# Unlike that of `re`, this `\w` matches combining marks, such as the vowel sign that ends a word.
_FINAL_PUNCTUATION = regex.compile(r"[^\w\s]{0,4}$")


def restore_spans(output: str, source: MarkedText) -> MarkedText:
    """Return `output` with each span of `source` exactly once, for a model without placeholders.

    A span replaces its copy in `output`, even if the model changed its case, spacing or some of
    its characters. A span without a copy is inserted at its relative position in `source`.
    `source` has at most one span for each number placeholder.
    """
    output = remove_invisible_characters(output)
    if not source.spans:
        return replace_placeholders(output, {})
    spans = dict(zip(NUMBER_PLACEHOLDERS, source.spans, strict=False))
    offsets = dict(zip(spans, source.get_marker_offsets(), strict=True))
    # From here on, a placeholder stands for each span that has been located.
    text = convert_digits_to_ascii(output)
    longest_first = sorted(spans, key=lambda placeholder: -len(spans[placeholder].text))
    for find_copies in (_find_copies, _find_damaged_copies):
        for placeholder in longest_first:
            if placeholder in text:
                continue
            if bounds := next(find_copies(spans[placeholder].text, text), None):
                text = text[: bounds[0]] + placeholder + text[bounds[1] :]
    text = _remove_fragments(text, source)
    for placeholder, offset in offsets.items():
        if placeholder not in text:
            text = _insert_placeholder(text, placeholder, offset / len(source.text))
    replacements = {placeholder: MarkedText(MARKER, (span,)) for placeholder, span in spans.items()}
    return replace_placeholders(text, replacements)


def restore_markup_order(translation: MarkedText, source: MarkedText) -> MarkedText:
    """Permute tags, and printf placeholders without an index, into their order in `source`.

    In another order, format arguments would be swapped. Tags that still nest as in `source` keep
    the order of `translation`, so that formatting follows its words.
    """
    if len(source.spans) < 2:
        return translation
    spans = translation.spans
    predicates = [_is_positional_format]
    nesting = _compute_nesting(spans)
    if nesting is None or nesting != _compute_nesting(source.spans):
        predicates.append(_is_tag)
    for is_ordered in predicates:
        source_order = filter(is_ordered, source.spans)
        spans = tuple(next(source_order, span) if is_ordered(span) else span for span in spans)
    return translation._replace(spans=spans)


def _compute_nesting(spans: Iterable[MarkedSpan]) -> list[tuple[str, ...]] | None:
    """Return each tag with the tags open around it, sorted; None if the tags do not balance."""
    open_tags: list[str] = []
    paths = []
    for span in filter(_is_tag, spans):
        paths.append((*open_tags, span.text))
        if is_closing_tag(span):
            if not open_tags:
                return None
            open_tags.pop()
        elif not VOID_TAG.match(span.text):
            open_tags.append(span.text)
    return None if open_tags else sorted(paths)


def _is_tag(span: MarkedSpan) -> bool:
    return span.kind == "tag"


def _is_positional_format(span: MarkedSpan) -> bool:
    return span.kind == "format" and re.match(r"%[^$(]*[a-z@]$|\{[:}]", span.text) is not None


def _find_copies(expression: str, text: str) -> Iterator[tuple[int, int]]:
    """Yield the bounds of `expression` in `text`, then of its copies in other case or spacing."""
    for start in find_occurrences(expression, text):
        if not _splits_word(text, start, start + len(expression)):
            yield start, start + len(expression)
    if not expression.isdecimal():
        pattern = " ?".join(map(re.escape, "".join(expression.split())))
        for match in re.finditer(rf"(?<!\d){pattern}(?![.,:]?\d)", text, re.IGNORECASE):
            if not _splits_word(text, *match.span()):
                yield match.span()


def _splits_word(text: str, start: int, end: int) -> bool:
    return any(_INSIDE_WORD.match(text, offset) for offset in (start, end))


def _find_damaged_copies(expression: str, text: str) -> Iterator[tuple[int, int]]:
    """Yield the bounds of the expressions of `text` that resemble `expression`, closest first."""
    from rapidfuzz.fuzz import ratio

    key = make_match_key(expression)
    digit_runs = _DIGIT_RUN.findall(expression)
    candidates = []
    for span in find_protected_spans(text):
        similarity = ratio(key, make_match_key(span.text))
        if similarity >= _MIN_SIMILARITY or span.text in digit_runs:
            candidates.append((-similarity, span.start, span.end))
    for _, start, end in sorted(candidates):
        yield start, end


def _remove_fragments(text: str, source: MarkedText) -> str:
    """Remove from `text` further copies of the spans of `source`, parts of them, and stray tags."""
    expressions = {span.text for span in source.spans}
    expressions.update(chain.from_iterable(map(_DIGIT_RUN.findall, list(expressions))))
    for span in reversed(find_protected_spans(text)):
        if span.text in expressions or span.kind == "tag":
            text = text[: span.start] + text[span.end :]
    return text


def _insert_placeholder(text: str, placeholder: str, relative_position: float) -> str:
    """Insert `placeholder` at the first word boundary from `relative_position` (0 to 1) on."""
    text = text.strip()
    final_punctuation = _FINAL_PUNCTUATION.search(text)
    end = final_punctuation.start() if final_punctuation else len(text)
    boundaries = [0, *(match.start() for match in re.finditer(" ", text[:end])), end]
    offset = boundaries[min(bisect_left(boundaries, relative_position * end), len(boundaries) - 1)]
    separator = " " if offset < end else ""
    return f"{text[:offset]} {placeholder}{separator}{text[offset:]}"
