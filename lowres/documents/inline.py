"""Translating text that is interleaved with inline markup, for any document format.

A segment is a list of strings and `Marker`s. Each marker goes through the model as a numbered tag,
which is a protected span, so formatting follows its words when the word order changes.
"""

import re
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

TranslateLines = Callable[[list[str]], list[str]]


class Marker(NamedTuple):
    """One end of a paired inline element, or a void element. The caller assigns `node_id`."""

    node_id: int
    role: Literal["open", "close", "void"]


Token = str | Marker
_TAG_FORMATS = {"open": "<{}>", "close": "</{}>", "void": "<{}/>"}


def _split_edges(segment: Sequence[Token]) -> tuple[list[Token], list[Token], list[Token]]:
    """Split off the white space and the markers that surround all of the text of `segment`."""
    tokens: list[Token] = []
    for token in segment:
        if isinstance(token, str):
            tokens += [part for part in re.split(r"(\A\s+|(?<!\s)\s+\Z)", token) if part]
        else:
            tokens.append(token)
    text_indices = [i for i, token in enumerate(tokens) if isinstance(token, str) and token.strip()]
    if not text_indices:
        return tokens, [], []
    start = text_indices[0]
    end = text_indices[-1] + 1
    inner_ids = {token.node_id for token in tokens[start:end] if isinstance(token, Marker)}
    for index, token in enumerate(tokens):
        if isinstance(token, Marker) and token.node_id in inner_ids:
            start = min(start, index)
            end = max(end, index + 1)
    return tokens[:start], tokens[start:end], tokens[end:]


def _name_markers(body: Sequence[Token]) -> dict[Marker, str]:
    """Return a tag for each marker of `body`. No tag occurs in the text itself."""
    text = "".join(token for token in body if isinstance(token, str))
    prefix = "g"
    while re.search(rf"</?{prefix}\d", text):
        prefix += "x"
    numbers: dict[int, int] = {}
    tags = {}
    for token in body:
        if isinstance(token, Marker):
            number = numbers.setdefault(token.node_id, len(numbers) + 1)
            tags[token] = _TAG_FORMATS[token.role].format(f"{prefix}{number}")
    return tags


def _find_parents(markers: Sequence[Marker]) -> dict[Marker, tuple[int, ...]] | None:
    """Return the ancestors of each of `markers`, or None if they are not well nested."""
    stack: list[int] = []
    parents = {}
    for marker in markers:
        if marker in parents:
            return None
        if marker.role == "close" and (not stack or stack.pop() != marker.node_id):
            return None
        parents[marker] = tuple(stack)
        if marker.role == "open":
            stack.append(marker.node_id)
    return parents


def _parse_translation(translation: str, tags: dict[Marker, str]) -> list[Token]:
    """Turn the `tags` in `translation` back into markers that are nested as in the source."""
    if not tags:
        return [translation]
    marker_by_tag = {tag: marker for marker, tag in tags.items()}
    parts = re.split(f"({'|'.join(marker_by_tag)})", translation)
    texts = parts[::2]
    markers = [marker_by_tag[tag] for tag in parts[1::2]]
    if _find_parents(markers) != _find_parents(list(tags)):
        # Keep the model's positions, but use the source's order, which is well nested.
        markers = list(tags)
        texts = [*texts[: len(markers)], "".join(texts[len(markers) :])]
        texts += [""] * (len(markers) + 1 - len(texts))
    tokens: list[Token] = [texts[0]]
    for marker, text in zip(markers, texts[1:], strict=True):
        tokens += [marker, text]
    return [token for token in tokens if token != ""]


def translate_segments(
    segments: Sequence[Sequence[Token]], translate: TranslateLines
) -> list[list[Token]]:
    """Translate the text of `segments` in one call of `translate`.

    Each result has every marker of its segment exactly once, with the same nesting.
    """
    edges = [_split_edges(segment) for segment in segments]
    tags = [_name_markers(body) for _, body, _ in edges]
    lines = [
        "".join(token if isinstance(token, str) else segment_tags[token] for token in body)
        for (_, body, _), segment_tags in zip(edges, tags, strict=True)
    ]
    translations = translate([" ".join(line.split()) for line in lines])
    return [
        [*leading, *_parse_translation(translation, segment_tags), *trailing]
        for (leading, _, trailing), translation, segment_tags in zip(
            edges, translations, tags, strict=True
        )
    ]
