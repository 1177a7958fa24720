"""Identifying the role of each punctuation mark, whatever the spacing around it."""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from lowres.text.patterns import CLAUSE_END_MARKS


class PunctuationRole(NamedTuple):
    """A mark's natural glyph and the sides without a space. `name` is a key of `summary.json`."""

    name: str
    glyph: str
    joins_left: bool
    joins_right: bool


OPEN_DOUBLE = PunctuationRole("opening double quote", '"', False, True)
CLOSE_DOUBLE = PunctuationRole("closing double quote", '"', True, False)
OPEN_SINGLE = PunctuationRole("opening single quote", "'", False, True)
CLOSE_SINGLE = PunctuationRole("closing single quote", "'", True, False)
APOSTROPHE = PunctuationRole("apostrophe", "'", True, True)
CLITIC = PunctuationRole("apostrophe of 's", "'", True, True)

_CLOSERS = CLAUSE_END_MARKS + "%)]}"
_OPENERS = "([{"
_DOUBLE_QUOTES = '"“”„'
_SINGLE_QUOTES = "'‘’ʼ`"
_PLAIN_ROLES = {mark: PunctuationRole(mark, mark, True, False) for mark in _CLOSERS}
_PLAIN_ROLES |= {mark: PunctuationRole(mark, mark, False, True) for mark in _OPENERS}
_PLAIN_ROLES["৷"] = _PLAIN_ROLES["।"]  # A currency sign that is typed for the danda it resembles.

_MARK_CLASS = f"[{re.escape(''.join(_PLAIN_ROLES) + _DOUBLE_QUOTES + _SINGLE_QUOTES)}]"
_MARKS = re.compile(f"({_MARK_CLASS})")
_MARKS_OR_VERBATIM = re.compile(rf"((?:https?://|www\.)\S*[\w/]|\.{{2,}}|{_MARK_CLASS})")
_CLITIC = re.compile(r" ?(?:(t)|s|d|m|re|ve|ll)\b", re.IGNORECASE)


def split_marks(text: str) -> list[str]:
    """Split `text` into alternating text and marks. A URL or an ellipsis is a mark with no role."""
    has_verbatim = ".." in text or "//" in text or "www." in text
    return (_MARKS_OR_VERBATIM if has_verbatim else _MARKS).split(text)


def is_letter(character: str) -> bool:
    """Return whether `character` is a letter, or a vowel sign or other combining mark."""
    return bool(character) and unicodedata.category(character)[0] in "LM"


def find_roles(parts: list[str]) -> Iterator[tuple[int, PunctuationRole]]:
    """Yield the index and role of each mark in `parts` whose spacing or glyph is stylistic."""
    open_quotes: set[PunctuationRole] = set()
    for index in range(1, len(parts), 2):
        mark = parts[index]
        after = parts[index + 1]
        role = _PLAIN_ROLES.get(mark)
        if role:
            if after[:1].isalnum() and _is_inside_word(mark, parts[index - 1], after):
                continue
        elif len(mark) > 1:
            continue
        else:
            role = _find_quote_role(parts, index, open_quotes)
            if role in (OPEN_DOUBLE, OPEN_SINGLE):
                open_quotes.add(role)
            elif not role.joins_right:
                open_quotes.discard(OPEN_DOUBLE if role == CLOSE_DOUBLE else OPEN_SINGLE)
        yield index, role


def _is_inside_word(mark: str, before: str, after: str) -> bool:
    """True as in 3.5, 1,000, 10:30, U.S or a colon for a visarga; not for a missing space."""
    if mark == ".":
        return not (
            before[-2:].islower()
            and len(before) > 2
            and after[:2].istitle()
            and after[1:2].islower()
        )
    if mark == ",":
        return before[-1:].isdigit() and after[0].isdigit()
    return mark == ":"


def _find_quote_role(
    parts: list[str], index: int, open_quotes: set[PunctuationRole]
) -> PunctuationRole:
    before, mark, after = parts[index - 1 : index + 2]
    previous_character = before.rstrip(" ")[-1:]
    next_character = after.lstrip(" ")[:1]
    follows_word = previous_character.isdigit() or is_letter(previous_character)
    has_space_before = not before or before[-1] == " "
    has_space_after = not after or after[0] == " "
    is_single = mark in _SINGLE_QUOTES
    opening = OPEN_SINGLE if is_single else OPEN_DOUBLE
    closing = CLOSE_SINGLE if is_single else CLOSE_DOUBLE

    if is_single and follows_word:
        if clitic := _CLITIC.match(after):
            return APOSTROPHE if clitic[1] else CLITIC
        if not has_space_before and not has_space_after:
            return APOSTROPHE
    if mark in "“„‘`" or (index == 1 and not before):
        return opening
    if mark == "”" or (index == len(parts) - 2 and not after):
        return closing
    if not before:
        has_space_before = parts[index - 2] in _OPENERS
    if not after:
        has_space_after = parts[index + 2] in _CLOSERS
    if has_space_before != has_space_after:
        return opening if has_space_before else closing
    if opening in open_quotes:
        return closing
    if not is_single or (mark == "'" and "'" in parts[index + 2 :: 2]):
        return opening
    return (
        APOSTROPHE
        if follows_word and previous_character != "s" and next_character.isalpha()
        else closing
    )
