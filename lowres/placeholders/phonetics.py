"""Phonetic keys: a word's consonant classes, which can be compared across scripts."""

import re
import unicodedata
from functools import cache
from itertools import groupby

# Letters whose sounds languages confuse share a class. All other letters count as vowels.
_CONSONANT_GROUPS = ("pf", "bv", "kcq", "gjz", "s", "t", "d", "n", "m", "l", "r", "h")
_CONSONANT_CLASSES = {letter: group[0] for group in _CONSONANT_GROUPS for letter in group}
_VOWEL = "_"
# English spellings that are not pronounced letter by letter. Each rule preserves the length.
_ENGLISH_RULES = [
    (re.compile("c(?=[eiy]|h[^rn]|h$)|(?<=.)t(?=io|ia|ch|ur[ea])"), "s"),
    (re.compile("(?<=n)g(?![aeioulr])"), "n"),
    (re.compile("(?<=[iu])g(?=h)|(?<=[^aeiouy])h|h(?![aeiouy])"), _VOWEL),
]
# Unicode names a letter by its sound: BENGALI LETTER KHA, MEETEI MAYEK LETTER KOK LONSUM.
_SOUND_IN_NAME = re.compile(r"LETTER (?:KHANDA )?(?!VOCALIC)(.)|VOCALIC (R)|(A)NUSVARA")
_ASSAMESE_W = "\u09f1"
_VIRAMA_COMBINING_CLASS = 9


@cache
def _get_class_from_name(letter: str) -> str:
    match = _SOUND_IN_NAME.search(unicodedata.name(letter, ""))
    if not match or letter == _ASSAMESE_W:
        return _VOWEL
    sound = "n" if match[3] else (match[1] or match[2]).lower()
    return "s" if sound == "c" else _CONSONANT_CLASSES.get(sound, _VOWEL)


def _classify_english_letters(word: str) -> list[str]:
    for pattern, sound in _ENGLISH_RULES:
        word = pattern.sub(sound, word)
    return [_CONSONANT_CLASSES.get(letter, _VOWEL) for letter in word]


def _classify_indic_letters(word: str) -> list[str]:
    classes = list(map(_get_class_from_name, word))
    for index, letter in enumerate(word[1:-1], 1):
        # A geminate counts as one consonant, as a doubled letter does in English.
        is_virama = unicodedata.combining(letter) == _VIRAMA_COMBINING_CLASS
        if is_virama and word[index - 1] == word[index + 1]:
            classes[index] = classes[index - 1]
    return classes


def get_phonetic_key(word: str) -> tuple[str, list[str]]:
    """Return the consonant classes of a lower-case `word`, and its parts.

    The parts alternate between a run of vowels, which may be empty, and a consonant.
    """
    if word.isascii():
        word = word.replace("x", "ks")
        classes = _classify_english_letters(word)
    else:
        classes = _classify_indic_letters(word)
    consonants = ""
    parts = [""]
    for phonetic_class, run in groupby(zip(classes, word, strict=True), key=lambda pair: pair[0]):
        letters = "".join(letter for _, letter in run)
        if phonetic_class == _VOWEL:
            parts[-1] = letters
        else:
            consonants += phonetic_class
            parts += [letters, ""]
    return consonants, parts
