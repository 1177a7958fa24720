"""Inline casing: letter case as separate marks, so that `Delhi` and `delhi` share their pieces.

A word is lower-cased and followed by its mark. The first word is capitalized unless it is marked
otherwise. Words of mixed case, such as iPhone, are unchanged.
"""

from functools import lru_cache

import regex

from lowres.text.special_tokens import ALL_CAPITALS, CAPITALIZED, CASE_MARKS, LOWER_CASE

_CASED = r"[\p{Lu}\p{Ll}]"
_CASE_MARK = f"[{''.join(CASE_MARKS)}]"
_CASED_WORD = regex.compile(f"{_CASED}+")
_UNMARKED_FIRST_WORD = regex.compile(rf"[^\p{{L}}\p{{N}}]*+({_CASED}++)(?!{_CASE_MARK})")
_FIRST_WORD = regex.compile(rf"[^\p{{L}}\p{{N}}]*+({_CASED}++)({CAPITALIZED}?)")
_WORD_WITH_CAPITAL = regex.compile(rf"\p{{Lu}}(?<!{_CASED}.){_CASED}*")
_MARKED_WORD = regex.compile(f"(?<!{_CASED})({_CASED}*+)({_CASE_MARK})")
_LEADING_ADDRESS = regex.compile(r"\S*?(://|www\.|@)")
_MIN_NAME_LENGTH = 3


@lru_cache(maxsize=1 << 16)
def _mark_word(word: str) -> str:
    lower = word.lower()
    if not _CASED_WORD.fullmatch(lower):
        return word
    if lower.capitalize() == word:
        return lower + CAPITALIZED
    return lower + ALL_CAPITALS if lower.upper() == word else word


def mark_case(text: str) -> str:
    """Return `text` with its capitals replaced by case marks."""
    text = _WORD_WITH_CAPITAL.sub(lambda match: _mark_word(match[0]), text)
    first_word = _FIRST_WORD.match(text)
    if not first_word or not first_word[1].islower():
        return text
    if text.startswith(ALL_CAPITALS, first_word.end()):
        return text
    mark = "" if first_word[2] else LOWER_CASE
    return text[: first_word.end(1)] + mark + text[first_word.end() :]


def _unmark_word(match: "regex.Match[str]") -> str:
    word, mark = match.groups()
    if mark == CAPITALIZED:
        return word.capitalize()
    return word.upper() if mark == ALL_CAPITALS else word


def _capitalize_first_word(text: str) -> str:
    first_word = _UNMARKED_FIRST_WORD.match(text)
    if not first_word or not first_word[1].islower():
        return text
    return text[: first_word.start(1)] + first_word[1].capitalize() + text[first_word.end(1) :]


def restore_case(marked_text: str) -> str:
    """Return the text that `mark_case` turned into `marked_text`."""
    return _MARKED_WORD.sub(_unmark_word, _capitalize_first_word(marked_text))


def capitalize_start(text: str) -> str:
    """Return `text` with its first word capitalized, unless that is a URL or an e-mail address."""
    return text if _LEADING_ADDRESS.match(text) else _capitalize_first_word(text)


def copy_name_case(source: str, output: str) -> str:
    """Return `output` with each lower-case copy of a name in `source` cased as it is there."""
    words = _CASED_WORD.findall(source)
    capitalized_words = [word for word in words[1:] if not word.islower()]
    if 2 * len(capitalized_words) > len(words):
        return output  # In a headline, capitals do not identify names.
    names = {word.lower(): word for word in capitalized_words if len(word) >= _MIN_NAME_LENGTH}
    for word in words:
        names.pop(word, None)
    if not names:
        return output
    return _CASED_WORD.sub(lambda match: names.get(match[0], match[0]), output)
