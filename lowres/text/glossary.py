"""A glossary: source phrases with the translations that they must get."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import regex

from lowres.text.normalization import collapse_whitespace, normalize_text
from lowres.text.protected_spans import ProtectedSpan
from lowres.utils.errors import LowresError

MAX_PHRASE_CHARACTERS = 500

_TOKEN = regex.compile(r"[\p{L}\p{M}\p{N}\u200c\u200d]+|\S")


class TermMatch(NamedTuple):
    """The character offsets of a phrase in a line, and its translation."""

    start: int
    end: int
    translation: str


def _make_token_key(token: str) -> str:
    return (
        token.lower() if token.isascii() and token.isalnum() else normalize_text(token).casefold()
    )


class Glossary:
    """Matches the phrases of `translations` as whole words, in any case, spacing or Unicode form.

    Of two phrases that differ only in those, the first is used.
    """

    def __init__(self, translations: Mapping[str, str]) -> None:
        self._translations: dict[tuple[str, ...], str] = {}
        self._prefixes: set[tuple[str, ...]] = set()
        for phrase, translation in translations.items():
            for text in (phrase, translation):
                is_valid = isinstance(text, str) and len(text) <= MAX_PHRASE_CHARACTERS
                if not is_valid or not normalize_text(text):
                    raise LowresError(
                        f"The glossary entry for {str(phrase)[:60]!r} needs a phrase and a "
                        f"translation, each text of 1 to {MAX_PHRASE_CHARACTERS} characters."
                    )
            key = tuple(filter(None, map(_make_token_key, _TOKEN.findall(phrase))))
            self._translations.setdefault(key, collapse_whitespace(translation))
            self._prefixes.update(key[:length] for length in range(1, len(key) + 1))

    def find_terms(self, line: str, spans: Sequence[ProtectedSpan]) -> Iterator[TermMatch]:
        """Yield the leftmost longest phrases of a raw `line`, other than inside its `spans`."""
        inner_offsets = {offset for span in spans for offset in range(span.start + 1, span.end)}
        tokens = list(_TOKEN.finditer(line))
        keys = [_make_token_key(token[0]) for token in tokens]
        next_index = 0
        for index, token in enumerate(tokens):
            if index < next_index or token.start() in inner_offsets:
                continue
            match = None
            for end_index in range(index + 1, len(tokens) + 1):
                key = tuple(keys[index:end_index])
                if key not in self._prefixes:
                    break
                end = tokens[end_index - 1].end()
                if key in self._translations and end not in inner_offsets:
                    match = TermMatch(token.start(), end, self._translations[key])
                    next_index = end_index
            if match:
                yield match
