"""The language tags of each model family, and the existing tag that initializes a new tag."""

import re
from collections.abc import Callable, Collection
from typing import NamedTuple

from lowres.languages import ENGLISH, Language
from lowres.utils.errors import LowresError

_SCRIPT_CODES = {"Latin": "Latn", "Bengali": "Beng", "Devanagari": "Deva", "Meetei_Mayek": "Mtei"}
_BENGALI = Language("bn", "Bengali", "Bengali", ("ben_Beng",))
_HINDI = Language("hi", "Hindi", "Devanagari", ("hin_Deva",))
# A tag chiefly selects the output script, so related languages are grouped by script.
_RELATED_LANGUAGES = {
    "Beng": [_BENGALI],
    "Deva": [_HINDI],
    "Mtei": [Language("mni", "Manipuri", "Bengali"), _BENGALI],
    "Latn": [
        Language("lus", "Mizo", "Latin"),
        Language("id", "Indonesian", "Latin", ("ind_Latn",)),
    ],
}
_FLORES_CODE = re.compile(r"[a-z]{3}_[A-Z][a-z]{3}")
_MARIAN_TAG = re.compile(r">>.+<<")
# Marian and MADLAD-400 start the source with the tag of the target language.
TARGET_ONLY_TAG = re.compile(r">>.+<<|<2\w+>")

# Returns the regular expressions for a language's tag, in order of preference. The first is also
# the text of a new tag.
_TagFormat = Callable[[Language], list[str]]


class LanguageTag(NamedTuple):
    """A tag. If the model lacks it, `related` is the tag whose embedding initializes it."""

    text: str
    related: str | None = None


def get_flores_code(language: Language) -> str:
    """Return the FLORES-200 code of `language`, such as `asm_Beng`."""
    script = _SCRIPT_CODES.get(language.script, language.script[:4].title())
    default_code = f"{re.split('[-_]', language.code)[0]}_{script}"
    return next(filter(_FLORES_CODE.fullmatch, language.aliases), default_code)


def _format_flores_tags(language: Language) -> list[str]:
    return [get_flores_code(language)]


def _format_m2m100_tags(language: Language) -> list[str]:
    return [f"__{language.code}__"]


def _format_mbart_tags(language: Language) -> list[str]:
    return [f"{language.code}_XX", f"{language.code}_[A-Z][A-Z]"]


def _format_marian_tags(language: Language) -> list[str]:
    flores_code = get_flores_code(language)
    return [f">>{code}<<" for code in (flores_code.partition("_")[0], flores_code, language.code)]


def _format_madlad_tags(language: Language) -> list[str]:
    flores_code = get_flores_code(language)
    codes = (language.code.replace("-", "_"), flores_code, flores_code.partition("_")[0])
    return [f"<2{code}>" for code in codes]


def _detect_tag_format(tags: Collection[str]) -> _TagFormat | None:
    if any(map(_MARIAN_TAG.fullmatch, tags)):
        return _format_marian_tags
    for tag_format in (
        _format_flores_tags,
        _format_m2m100_tags,
        _format_mbart_tags,
        _format_madlad_tags,
    ):
        if tag_format(ENGLISH)[0] in tags:
            return tag_format
    return None


def find_tag(
    language: Language,
    vocabulary: Collection[str],
    requested_tag: str | None = None,
    related_tag: str | None = None,
) -> LanguageTag | None:
    """Return the tag of `language` for a model with `vocabulary`; None if it uses no tags.

    `requested_tag` and `related_tag` are `model.tag` and `model.related`. English ignores them.
    """
    tags = sorted(token for token in vocabulary if "_" in token or TARGET_ONLY_TAG.fullmatch(token))
    tag_format = _detect_tag_format(tags)
    if not tag_format:
        if requested_tag or related_tag:
            raise LowresError(
                "model.tag and model.related would have no effect: this model has no language tags."
            )
        return None

    def find_existing_tag(candidate: Language) -> str | None:
        patterns = tag_format(candidate)
        return next((tag for form in patterns for tag in tags if re.fullmatch(form, tag)), None)

    if language == ENGLISH:
        requested_tag = None
        related_tag = None
    if related_tag and related_tag not in tags:
        raise LowresError(f"model.related: the model has no tag {related_tag!r}.")
    text = requested_tag or find_existing_tag(language) or tag_format(language)[0]
    if text in vocabulary:
        return LanguageTag(text)
    related_languages = [*_RELATED_LANGUAGES.get(get_flores_code(language)[-4:], []), ENGLISH]
    # A Marian model from English has no English tag, so any of its tags is the last resort.
    candidates = [
        related_tag,
        *map(find_existing_tag, related_languages),
        *filter(_MARIAN_TAG.fullmatch, tags),
    ]
    return LanguageTag(text, next(filter(None, candidates)))
