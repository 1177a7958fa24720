"""A corpus's orthography, learned from it and applied to normalized output."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from lowres.text.casing import capitalize_start
from lowres.text.normalization import collapse_whitespace
from lowres.text.punctuation import find_roles, split_marks

_WORD_WITH_DIGIT = re.compile(r"(?<!\S)[^\sA-Za-z0-9]*[0-9][^\sA-Za-z]*(?!\S)")
# A corpus capitalizes its lines if at most this fraction of them start in lower case.
_MAX_LOWER_CASE_FRACTION = 0.02


@dataclass(frozen=True)
class Orthography:
    """The defaults are natural orthography. The field names are keys of `summary.json`."""

    # Each punctuation role's glyph, with the spaces that the corpus adds around it.
    marks: dict[str, str] = field(default_factory=dict)
    # The corpus's form of each letter that it does not write in NFC.
    letters: dict[str, str] = field(default_factory=dict)
    zero: str = "0"
    capitalise: bool = True

    @classmethod
    def learn(cls, lines: Sequence[str]) -> "Orthography":
        """Return the majority choice in `lines` for each mark, letter form and digit script."""
        lines = [collapse_whitespace(line) for line in lines]
        text = "\n".join(lines)
        zeros = Counter(chr(ord(digit) - int(digit)) for digit in re.findall(r"\d", text))
        lower_case_count = sum(capitalize_start(line) != line for line in lines)
        return cls(
            marks=_learn_marks(lines),
            letters=_learn_letters(text),
            zero=zeros.most_common(1)[0][0] if zeros else "0",
            capitalise=lower_case_count <= _MAX_LOWER_CASE_FRACTION * len(lines),
        )

    def to_natural(self) -> "Orthography":
        """Return natural spacing, quotes and capitalization, with this digit script."""
        return Orthography(zero=self.zero)

    def apply(self, text: str) -> str:
        """Return normalized `text` in this orthography."""
        parts = split_marks(capitalize_start(text) if self.capitalise else text)
        for index, role in list(find_roles(parts)):
            parts[index] = self.marks.get(role.name, role.glyph)
        text = collapse_whitespace("".join(parts))
        text = self.convert_digits(text)
        for nfc_form, corpus_form in self.letters.items():
            text = text.replace(nfc_form, corpus_form)
        return text

    def convert_digits(self, text: str) -> str:
        """Return `text` in this orthography's digits, except in words with Latin letters."""
        if self.zero == "0":
            return text
        digits = {ord("0") + value: ord(self.zero) + value for value in range(10)}
        return _WORD_WITH_DIGIT.sub(lambda word: word[0].translate(digits), text)


def _learn_marks(lines: Sequence[str]) -> dict[str, str]:
    forms: dict[str, Counter[str]] = defaultdict(Counter)
    for line in lines:
        parts = split_marks(line)
        for index, role in find_roles(parts):
            left = " " if role.joins_left and parts[index - 1].endswith(" ") else ""
            right = " " if role.joins_right and parts[index + 1].startswith(" ") else ""
            forms[role.name][left + parts[index] + right] += 1
    return {name: counts.most_common(1)[0][0] for name, counts in sorted(forms.items())}


def _learn_letters(text: str) -> dict[str, str]:
    """Return the letters that `text` mostly writes in a form other than NFC."""
    letters = {}
    for letter in sorted(set(text) | set(unicodedata.normalize("NFC", text))):
        nfc_form = unicodedata.normalize("NFC", letter)
        variant = letter if nfc_form != letter else unicodedata.normalize("NFD", letter)
        if text.count(variant) > text.count(nfc_form):
            letters[nfc_form] = variant
    return letters
