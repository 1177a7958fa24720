"""Replacing spans with placeholder tokens, which a model learns to copy."""

from collections.abc import Iterable, Sequence
from itertools import compress
from typing import NamedTuple

import regex

from lowres.languages import Direction
from lowres.placeholders.span_selection import Span, SpanSelector, WordLookup
from lowres.placeholders.spelling_variants import strip_accents
from lowres.placeholders.tables import TablePaths, WordTables
from lowres.text import protected_spans
from lowres.text.marked_text import MARKER, MarkedSpan, MarkedText, mark_spans
from lowres.text.patterns import WORD
from lowres.text.special_tokens import NUMBER_PLACEHOLDERS, WORD_PLACEHOLDERS

_WORD_CHARACTER = regex.compile(r"[\p{L}\p{M}]")
_DIGIT = regex.compile(r"\d")


class MaskedSentence(NamedTuple):
    """A sentence with placeholders, and what each becomes in the translation."""

    text: str
    replacements: dict[str, MarkedText]
    # Whether unmasking `text` gives the source back.
    is_copy: bool


def find_protected_spans(text: str) -> list[Span]:
    """Return the protected spans of `text`, each with itself as its replacement."""
    return [
        Span(span.start, span.end, span.text, True)
        for span in protected_spans.find_protected_spans(text)
    ]


def insert_placeholders(text: str, assignments: Iterable[tuple[Span, str]]) -> str:
    """Return `text` with each span of `assignments` replaced by its placeholder."""
    for span, placeholder in sorted(assignments, reverse=True):
        text = text[: span.start] + placeholder + text[span.end :]
    return text


def assign_placeholders(
    spans: Sequence[Span],
    number_placeholders: Sequence[str] = NUMBER_PLACEHOLDERS,
    word_placeholders: Sequence[str] = WORD_PLACEHOLDERS,
) -> list[str | None]:
    """Return a placeholder for each span, or None once they run out.

    Protected spans are served first, and take word placeholders if the others do not suffice.
    """
    unused_for_words = iter(word_placeholders)
    unused_for_numbers = iter(number_placeholders)
    placeholders: list[str | None] = [None] * len(spans)
    for index, span in enumerate(spans):
        if span.is_protected:
            placeholders[index] = next(unused_for_numbers, None) or next(unused_for_words, None)
    for index, span in enumerate(spans):
        if not span.is_protected:
            placeholders[index] = next(unused_for_words, None)
    return placeholders


def _assign_source_placeholders(
    spans: Sequence[Span], marked_spans: Sequence[MarkedSpan]
) -> list[str | None]:
    """Like `assign_placeholders`, but glossary terms have the first word placeholders."""
    protected = [span for span in spans if span.is_protected]
    terms = compress(protected, (span.kind == "term" for span in marked_spans))
    term_placeholders = dict(zip(terms, WORD_PLACEHOLDERS, strict=False))
    remaining_spans = [span for span in spans if span not in term_placeholders]
    word_placeholders = WORD_PLACEHOLDERS[len(term_placeholders) :]
    remaining = iter(assign_placeholders(remaining_spans, NUMBER_PLACEHOLDERS, word_placeholders))
    return [term_placeholders.get(span) or next(remaining) for span in spans]


def find_target_spans(spans: Iterable[Span], translation: str) -> list[tuple[Span, Span]]:
    """Return each span whose replacement occurs exactly once in `translation`, and its copy."""
    pairs: list[tuple[Span, Span]] = []
    for span in spans:
        length = len(span.replacement)
        starts = [
            start
            for start in protected_spans.find_occurrences(span.replacement, translation)
            if span.is_protected or _is_whole_word(translation, start, start + length)
        ]
        if len(starts) == 1:
            target_span = span._replace(start=starts[0], end=starts[0] + length)
            if not any(target_span.overlaps(earlier_span) for _, earlier_span in pairs):
                pairs.append((span, target_span))
    return pairs


def _is_whole_word(text: str, start: int, end: int) -> bool:
    return not _WORD_CHARACTER.search(text[start - 1 : start] + text[end : end + 1])


def mask_pairs(
    sides: tuple[str, str],
    span_pairs: Sequence[tuple[Span, Span]],
    placeholders: Sequence[str | None],
) -> tuple[str, str]:
    """Return both `sides` with each of `span_pairs` replaced by its placeholder, if it has one."""
    assignments = [
        (pair, placeholder)
        for pair, placeholder in zip(span_pairs, placeholders, strict=True)
        if placeholder
    ]
    return (
        insert_placeholders(sides[0], [(pair[0], token) for pair, token in assignments]),
        insert_placeholders(sides[1], [(pair[1], token) for pair, token in assignments]),
    )


class PlaceholderMasker:
    """Masks sources of `direction`, with the tables at `paths` (a run's `layout.data`)."""

    def __init__(self, paths: TablePaths, direction: Direction) -> None:
        self.tables = WordTables(paths, direction)

    def normalize_spelling(self, text: str) -> str:
        """Return `text` with contractions and accents as in training. Names are unchanged."""
        tables = self.tables
        normalizer = tables.spelling_normalizer
        has_accents = strip_accents(text) != text
        text = normalizer.expand_contractions(text)
        if not (normalizer.drops_accents if has_accents else normalizer.accented):
            return text

        def normalize_word(match: "regex.Match[str]") -> str:
            word = match[0].lower()
            is_name = match.start() > 0 and word != match[0]
            if is_name or word in tables.word_list:
                return match[0]
            normalized = normalizer.normalize_accents(word, tables.training_words, has_accents)
            return match[0] if normalized == word else normalized

        return WORD.sub(normalize_word, text)

    def mask_source(
        self, sentence: MarkedText, rare_word_threshold: int = 0, lookup: WordLookup | None = None
    ) -> MaskedSentence:
        """Normalize the spelling of `sentence` and mask it. `SpanSelector` documents the options.

        `sentence` has no more spans than there are placeholders. The run must have placeholders.
        """
        source_text = sentence.text
        text = self.normalize_spelling(source_text)
        offsets = sentence._replace(text=text).get_marker_offsets()
        protected = [(offset, offset + len(MARKER)) for offset in offsets]
        while True:
            selector = SpanSelector(self.tables, rare_word_threshold, lookup)
            spans = selector.select_spans(text, protected)
            if not rare_word_threshold or len(spans) - len(protected) <= len(WORD_PLACEHOLDERS):
                break
            rare_word_threshold //= 2  # Unknown words have priority, then the rarest.
        placeholders = _assign_source_placeholders(spans, sentence.spans)
        assignments = [
            (span, placeholder)
            for span, placeholder in zip(spans, placeholders, strict=True)
            if placeholder
        ]
        marked_spans = iter(sentence.spans)
        replacements = {}
        for span, placeholder in assignments:
            if span.is_protected:
                replacements[placeholder] = MarkedText(span.replacement, (next(marked_spans),))
            elif _DIGIT.search(span.replacement):  # A word list entry can have digits.
                replacements[placeholder] = mark_spans(span.replacement)
            else:
                replacements[placeholder] = MarkedText(span.replacement)
        has_term = any(span.kind == "term" for span in sentence.spans)
        is_copy = (
            text == source_text
            and not has_term
            and all(span.replacement == text[span.start : span.end] for span, _ in assignments)
        )
        return MaskedSentence(insert_placeholders(text, assignments), replacements, is_copy)

    def mask_pair(self, source: str, target: str) -> tuple[str, str]:
        """Mask the spans of a normalized pair that `target` has copied from `source`."""
        if not self.tables.has_placeholders:
            return source, target
        protected = [(span.start, span.end) for span in find_protected_spans(source)]
        spans = SpanSelector(self.tables).select_spans(source, protected)
        span_pairs = find_target_spans(spans, target)
        placeholders = assign_placeholders([span for span, _ in span_pairs])
        return mask_pairs((source, target), span_pairs, placeholders)
