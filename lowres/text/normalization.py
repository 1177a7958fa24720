"""Text normalization: the form that models see, however a line was typed or tokenized."""

import re
import unicodedata

from lowres.text.patterns import SENTENCE_END_MARKS
from lowres.text.punctuation import OPEN_DOUBLE, OPEN_SINGLE, find_roles, split_marks

# Controls, soft hyphens, direction marks, byte-order marks and noncharacters; not the joiners.
_INVISIBLE = re.compile(
    "[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u200b\u200e\u200f\u202a-\u202e\u2060"
    "\ud800-\udfff\ufdd0-\ufdef\ufeff\ufffd-\uffff]"
)
_NATIVE_DIGIT = re.compile(r"[^\D0-9]")
_SPLIT_NEGATION = re.compile(r" (?=n ?['’] ?t\b)")
_SPACE_AFTER = f"{SENTENCE_END_MARKS},;"


def collapse_whitespace(text: str) -> str:
    """Return `text` stripped, with each run of whitespace or line breaks as one space."""
    return " ".join(text.split())


def convert_digits_to_ascii(text: str) -> str:
    """Return `text` with the decimal digits of every script replaced by ASCII digits."""
    return text if text.isascii() else _NATIVE_DIGIT.sub(lambda digit: str(int(digit[0])), text)


def remove_invisible_characters(text: str) -> str:
    """Return `text` without control characters, direction marks and noncharacters."""
    return text.replace("\ufffd", "") if text.isprintable() else _INVISIBLE.sub("", text)


def normalize_text(text: str) -> str:
    """Return `text` in NFC, with ASCII digits, straight quotes and natural punctuation spacing."""
    text = collapse_whitespace(remove_invisible_characters(text))
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).replace("\u2011", "-")
        text = convert_digits_to_ascii(text)
    if "'" in text or "’" in text:
        text = _SPLIT_NEGATION.sub("", text)

    parts = split_marks(text)
    for index, role in list(find_roles(parts)):
        before = parts[index - 1]
        after = parts[index + 1]
        parts[index] = role.glyph
        if role.joins_left:
            parts[index - 1] = before.rstrip(" ")
        elif role in (OPEN_DOUBLE, OPEN_SINGLE) and _follows_word(parts, index):
            parts[index - 1] = f"{before} "
        if role.joins_right:
            parts[index + 1] = after.lstrip(" ")
        elif role.glyph in _SPACE_AFTER and after[:1].isalpha():
            parts[index + 1] = f" {after}"
    return "".join(parts)


def _follows_word(parts: list[str], index: int) -> bool:
    before = parts[index - 1]
    return before[-1].isalnum() if before else index > 1 and parts[index - 2] in f"{_SPACE_AFTER}:"


class _AlphanumericTable(dict[int, int | None]):
    """A `str.translate` table that deletes all but letters, marks and numbers."""

    def __missing__(self, code: int) -> int | None:
        self[code] = code if unicodedata.category(chr(code))[0] in "LMN" else None
        return self[code]


_ALPHANUMERIC_TABLE = _AlphanumericTable()
_ASCII_SEPARATORS = bytes(code for code in range(128) if not chr(code).isalnum())


def make_match_key(text: str) -> str:
    """Return normalized `text` without case, spacing, punctuation or compatibility forms."""
    if text.isascii():  # The same result, several times faster.
        return text.encode().lower().translate(None, _ASCII_SEPARATORS).decode()
    return unicodedata.normalize("NFKD", text).casefold().translate(_ALPHANUMERIC_TABLE)
