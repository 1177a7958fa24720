"""Normalizing a source's contractions and accents to those of the training pairs."""

import unicodedata
from collections import Counter
from collections.abc import Container, Mapping
from dataclasses import dataclass, field

import regex

from lowres.languages import ENGLISH, Language

_IRREGULAR_EXPANSIONS = {
    "can't": "can not",
    "won't": "will not",
    "shan't": "shall not",
    "let's": "let us",
}
_EXPANSIONS = {"n't": "not", "'ll": "will", "'re": "are", "'ve": "have", "'m": "am"}
# After any word but a pronoun, 's may be a possessive and 'd a past tense.
_PRONOUN_EXPANSIONS = _EXPANSIONS | {"'s": "is", "'d": "would"}
_PRONOUNS = frozenset("i you he she it we they that there here what who where how".split())
_CONTRACTION = regex.compile(r"\b(?!ain't)([a-z]+?)(n't|'[a-z]{1,2})\b", regex.IGNORECASE)
_COMBINING_ACCENTS = dict.fromkeys(range(0x300, 0x370))
# How many times more frequent a form must be in training, to replace the alternative.
_EXPANDED_RATIO = 5
_ACCENTED_RATIO = 20
_UNACCENTED_RATIO = 500


def strip_accents(text: str) -> str:
    """Return `text` in NFC, without the accents of Latin letters."""
    if text.isascii():
        return text
    decomposed = unicodedata.normalize("NFD", text)
    return unicodedata.normalize("NFC", decomposed.translate(_COMBINING_ACCENTS))


def _expand_contraction(match: "regex.Match[str]") -> str:
    contraction = match[0]
    stem, clitic = match.groups()
    if phrase := _IRREGULAR_EXPANSIONS.get(contraction.lower()):
        return phrase
    expansions = _PRONOUN_EXPANSIONS if stem.lower() in _PRONOUNS else _EXPANSIONS
    word = expansions.get(clitic.lower())
    return f"{stem} {word}" if word else contraction


@dataclass
class SpellingNormalizer:
    """One language's spelling variants. The field names are the keys of `forms.*.json`."""

    expands_contractions: bool = False
    drops_accents: bool = False
    # The accented spelling of each word that is mostly written with accents, by its plain form.
    accented: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def learn(cls, language: Language, word_counts: Counter[str]) -> "SpellingNormalizer":
        """Learn from the lower-case `word_counts` of `language`, where `t` counts each `n't`."""
        plain_forms = {
            word: plain for word in word_counts if (plain := strip_accents(word)) != word
        }
        accented_count = sum(word_counts[word] for word in plain_forms)
        prefers_expanded = _EXPANDED_RATIO * word_counts["t"] <= word_counts["not"]
        return cls(
            expands_contractions=language == ENGLISH and prefers_expanded,
            drops_accents=_UNACCENTED_RATIO * accented_count < word_counts.total(),
            accented={
                plain_forms[word]: word
                for word in sorted(plain_forms, key=word_counts.__getitem__)
                if word_counts[word] > _ACCENTED_RATIO * word_counts[plain_forms[word]]
            },
        )

    def expand_contractions(self, text: str) -> str:
        """Return `text` with its contractions expanded, if training rarely had any."""
        if not self.expands_contractions or "'" not in text:
            return text
        return _CONTRACTION.sub(_expand_contraction, text)

    def normalize_accents(
        self, word: str, training_words: Container[str], line_has_accents: bool
    ) -> str:
        """Return a lower-case `word` with the accents that it has in `training_words`.

        Accents can distinguish words, so none is added if `line_has_accents`.
        """
        if not line_has_accents:
            return self.accented.get(word, word)
        if not self.drops_accents or word in training_words:
            return word
        plain = strip_accents(word)
        return plain if plain in training_words else word
