"""Splitting normalized text into sentences."""

import re
from itertools import pairwise

import regex

from lowres.languages import Language
from lowres.text.patterns import SENTENCE_END_MARKS

# A vertical bar is often typed for the danda.
_END_MARK = rf"[{SENTENCE_END_MARKS}|\p{{Sentence_Terminal}}]"
# Final punctuation with its closing quotes, if a word or a number follows.
_BOUNDARY = regex.compile(
    rf"""({_END_MARK})["')\]]{{0,4}}+ (?=["'(\[]{{0,4}}+([\p{{L}}\p{{N}}]))"""
    r"(?![\d:,-]{1,20}+(?:[);\]]|$))"  # Not before the number of a citation, as in "(Gen. 2:4)".
)
_LAST_WORD = regex.compile(r"(?r)(?<=^|[ .(])[\p{L}\p{M}]{1,12}+")
_LETTER = regex.compile(r"\p{L}")
_LIST_LABEL = re.compile("[a-z]|[ivx]{2,5}", re.IGNORECASE)
_DANDA = re.compile("[।॥]")
_TITLES = frozenset(
    "mr mrs ms dr prof st sr jr rs vs lt col gen rev govt dept smt pu pi upa "
    "capt maj sgt hon mt dy addl asst shri viz".split()
)
# These are abbreviations only before a number: "No. 5", but "He said no. She left."
_NUMBER_PREFIXES = frozenset(
    "no nos vol ch chap sec art fig pp tel ph ext approx est "
    "jan feb mar apr jun jul aug sep sept oct nov dec".split()
)
# An unlisted lower-case word of this length, such as "etc", may be an abbreviation.
_MAX_ABBREVIATION_LENGTH = 3
_INDIC_NLP_CODES = {"Bengali": "bn", "Devanagari": "hi"}


def split_sentences(text: str, language: Language) -> list[str]:
    """Return the sentences of normalized `text`. Joined with spaces, they give `text`."""
    starts = find_sentence_starts(text, language)
    if not starts:
        return [text]
    return [text[start : end - 1] for start, end in pairwise([0, *starts, len(text) + 1])]


def find_sentence_starts(text: str, language: Language) -> list[int]:
    """Return the offset of each sentence of normalized `text` after the first."""
    boundaries = list(_BOUNDARY.finditer(text))
    if not boundaries:
        return []
    is_cased = language.is_latin and not text.islower()
    # Where dandas end the sentences, a period belongs to an abbreviation.
    has_danda = _DANDA.search(text) is not None
    starts = [0]
    first_letter = _LETTER.search(text)
    for boundary in boundaries:
        mark, next_character = boundary.groups()
        has_letter = first_letter is not None and first_letter.start() < boundary.start()
        if not has_letter or _LIST_LABEL.fullmatch(text, starts[-1], boundary.start()):
            continue  # As in "1. Wash your hands." or "iv. Dry them."
        if mark == "|" and language.script not in _INDIC_NLP_CODES:
            continue
        if is_cased and next_character.islower() and not _is_unambiguous(boundary):
            continue
        if mark == "." and (has_danda or _ends_abbreviation(boundary, language)):
            continue
        starts.append(boundary.end())
        first_letter = _LETTER.search(text, boundary.end())
    return starts[1:]


def _is_unambiguous(boundary: "regex.Match[str]") -> bool:
    """Return whether `boundary` ends a sentence even if a lower-case word follows it."""
    if boundary[0] != ". ":
        return boundary[0] == "? "
    last_word = _LAST_WORD.match(boundary.string, 0, boundary.start())
    word = last_word[0] if last_word else ""
    return word.islower() and len(word) > _MAX_ABBREVIATION_LENGTH and word not in _NUMBER_PREFIXES


def _ends_abbreviation(boundary: "regex.Match[str]", language: Language) -> bool:
    """Return whether the period at `boundary` follows an initial or an abbreviation."""
    last_word = _LAST_WORD.match(boundary.string, 0, boundary.start())
    if not last_word or boundary[0] != ". ":
        return False
    word = last_word[0]
    if not word.isascii() and language.script in _INDIC_NLP_CODES:
        # Imported here because it loads pandas, which most translation calls do not need. Its
        # `sentence_split` is not used: it drops the text before two consecutive initials.
        from indicnlp.tokenize.sentence_tokenize import is_acronym_abbvr

        return bool(is_acronym_abbvr(word, _INDIC_NLP_CODES[language.script]))
    if len(word) == 1:
        return word != "a"  # A word that ends many Mizo sentences.
    return word.lower() in _TITLES or (boundary[2].isdigit() and word.lower() in _NUMBER_PREFIXES)
