"""Splitting a line into the units that a model translates."""

import re
from collections.abc import Callable, Iterator

from lowres.languages import Language
from lowres.text.marked_text import MARKER, MarkedSpan, MarkedText
from lowres.text.patterns import CLAUSE_END_MARKS
from lowres.text.sentence_splitting import find_sentence_starts, split_sentences
from lowres.text.special_tokens import NUMBER_PLACEHOLDERS, WORD_START

MAX_SPANS_PER_SENTENCE = len(NUMBER_PLACEHOLDERS)

_CLAUSE_END = re.compile(rf"[{CLAUSE_END_MARKS}]\W*$")
_CLAUSE_BOUNDARY = re.compile(rf"[{CLAUSE_END_MARKS}] ")
_LIST_SEPARATORS = (" ", ", ", "; ")


def split_line(line: MarkedText, language: Language) -> list[MarkedText]:
    """Split `line` into sentences, each with at most `MAX_SPANS_PER_SENTENCE` spans.

    Small models drop sentences from an input that has several. Tags at either end of a sentence
    become parts without letters, which are not translated.
    """
    sentences = line.split_at(find_sentence_starts(line.text, language))
    if not line.spans:
        return sentences
    return [
        part
        for sentence in sentences
        for inner_part in _split_outer_tags(sentence)
        for part in _limit_span_count(inner_part)
    ]


def _split_outer_tags(sentence: MarkedText) -> list[MarkedText]:
    text = sentence.text
    start = 0
    for span in sentence.spans:
        if span.kind != "tag" or not text.startswith(f"{MARKER} ", start):
            break
        start += len(MARKER) + 1
    end = len(text)
    for span in reversed(sentence.spans):
        if span.kind != "tag" or not text.endswith(f" {MARKER}", start, end):
            break
        end -= len(MARKER) + 1
    return sentence.split_at([start, end])


def _limit_span_count(sentence: MarkedText) -> list[MarkedText]:
    """Merge lists of numbers, then split at the last clause or word boundary within the limit."""
    if len(sentence.spans) <= MAX_SPANS_PER_SENTENCE or not sentence.has_letters():
        return [sentence]
    sentence = _merge_number_lists(sentence)
    offsets = sentence.get_marker_offsets()
    boundaries = []
    first_index = 0
    while (index := first_index + MAX_SPANS_PER_SENTENCE) < len(offsets):
        start = offsets[first_index + MAX_SPANS_PER_SENTENCE // 2]
        end = offsets[index]
        clause_ends = [m.end() for m in _CLAUSE_BOUNDARY.finditer(sentence.text, start, end)]
        word_start = sentence.text.rfind(" ", start, end)
        boundary = clause_ends[-1] if clause_ends else word_start if word_start >= 0 else end
        boundaries.append(boundary)
        first_index = index - sentence.text.count(MARKER, boundary, end)
    return sentence.split_at(boundaries)


def _merge_number_lists(sentence: MarkedText) -> MarkedText:
    """Turn each run of numbers with only list separators between them into one span."""
    texts = sentence.text.split(MARKER)
    merged_texts = []
    spans: list[MarkedSpan] = []
    for text_before, span in zip(texts, sentence.spans, strict=False):
        if spans and text_before in _LIST_SEPARATORS and spans[-1].kind == span.kind == "number":
            spans[-1] = spans[-1]._replace(
                text=spans[-1].text + text_before + span.text, right_context=span.right_context
            )
        else:
            merged_texts.append(text_before)
            spans.append(span)
    return MarkedText(MARKER.join([*merged_texts, texts[-1]]), tuple(spans))


def split_to_max_length(text: str, language: Language, fits: Callable[[str], bool]) -> list[str]:
    """Split `text` into parts that satisfy `fits`, for a model with its own tokenizer.

    A sentence is bisected at the clause boundary, or else the space, nearest to its middle.
    """
    if fits(text) or len(text) < 2:
        return [text]
    parts = split_sentences(text, language)
    if len(parts) == 1:
        offsets = range(len(text) // 4 + 1, len(text) * 3 // 4)
        spaces = [offset for offset in offsets if text[offset] == " "]
        clause_ends = [offset for offset in spaces if text[offset - 1] in CLAUSE_END_MARKS]
        middle = len(text) // 2
        boundary = min(clause_ends or spaces or [middle], key=lambda offset: abs(offset - middle))
        parts = [text[:boundary].strip(), text[boundary:].strip()]
    return [segment for part in parts for segment in split_to_max_length(part, language, fits)]


def split_pieces(pieces: list[str], max_length: int) -> Iterator[list[str]]:
    """Yield runs of at most `max_length` pieces, split after a clause or else between words."""
    start = 0
    while len(pieces) - start > max_length:
        indices = range(start + max_length * 3 // 4, start + max_length // 4, -1)
        word_starts = [index for index in indices if pieces[index].startswith(WORD_START)]
        clause_starts = [index for index in word_starts if _CLAUSE_END.search(pieces[index - 1])]
        end = (clause_starts or word_starts or indices)[0]
        yield pieces[start:end]
        start = end
    yield pieces[start:]
