"""The wording of column labels and titles: one kind of evidence for header detection."""

import re

from lowres.languages import ENGLISH, Language
from lowres.readers.file_names import find_languages, find_split, read_words

_METADATA_WORDS = frozenset(
    """id ids sid uid index idx serial sl sr sno no number num row unnamed remark remarks note notes
    comment comments domain category topic genre split url link author translator annotator status
    score date count length license""".split()
)
_TEXT_WORDS = frozenset(
    """source target src tgt trg text txt sent sentence segment seg translation translated translate
    original language lang col column input output reference ref hypothesis hyp data raw script
    content line phrase utterance paragraph passage string word term entry item meaning gloss
    side statement prediction mt meitei meetei meiteilon mayek bengali bangla devanagari latin
    roman""".split()
)
_TITLE_WORDS = frozenset(
    """set dataset corpus shared task wmt indic low resource machine release version final blind
    evaluation official track subtask sheet table list file report parallel total end""".split()
)
_FUNCTION_WORDS = frozenset(
    "a an the to be for from in into of and s please following below these".split()
)
# ENG_TXT, srcText, `Column B`.
_FIELD_NAME = re.compile(
    r"[A-Za-z\d]+(_[A-Za-z\d]+)+|[a-z]{2,}([A-Z][a-z]+)+|(?i:col(umn)? ?[a-z])"
)
_TRAILING_REMARK = re.compile(r"(?<=\w) \([^()]{1,30}\)$")
_MAX_LABEL_WORDS = 6


def _read_content_words(cell: str, language: Language) -> list[str | Language]:
    words = read_words(cell, language)
    return [
        word
        for word in words
        if isinstance(word, Language) or not (word in _FUNCTION_WORDS or word.isdigit())
    ]


def _is_label_word(word: str | Language) -> bool:
    if isinstance(word, Language):
        return True
    is_text_word = word in _TEXT_WORDS or word.removesuffix("s") in _TEXT_WORDS
    return is_text_word or word in _METADATA_WORDS or bool(find_split([word]))


def is_column_label(cell: str, language: Language = ENGLISH) -> bool:
    """Whether `cell` reads as a column name. `language` may be one that is not built in."""
    if _FIELD_NAME.fullmatch(cell.strip()):
        return True
    words = _read_content_words(_TRAILING_REMARK.sub("", cell), language)
    if len(words) == 2 and words[-1] in ("sentences", "segments") and len(cell.split()) == 2:
        return True  # The first word may be any domain or language.
    return 0 < len(words) <= _MAX_LABEL_WORDS and all(map(_is_label_word, words))


def is_metadata_label(cell: str) -> bool:
    """Whether `cell` names a column of identifiers, categories or comments."""
    words = _read_content_words(cell, ENGLISH)
    return bool(words) and words[-1] in _METADATA_WORDS and not find_languages(words)


def is_title_text(cell: str, language: Language, min_ratio: float = 0.65) -> bool:
    """Whether `min_ratio` of the words of `cell` describe data, as in `WMT26 Khasi test set`."""
    words = _read_content_words(cell, language)
    title_word_count = sum(_is_label_word(word) or word in _TITLE_WORDS for word in words)
    return title_word_count >= 2 and title_word_count >= min_ratio * len(words)
