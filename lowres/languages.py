"""The built-in languages, their scripts, and translation directions."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import regex

from lowres.utils.errors import LowresError


@dataclass(frozen=True)
class Language:
    """`code` is the shared task's; `script` is a Unicode script name, such as Bengali or Beng."""

    code: str
    name: str
    script: str
    aliases: tuple[str, ...] = ()

    @property
    def spellings(self) -> set[str]:
        """The normalized code, name and aliases."""
        return {normalize_name(name) for name in (self.code, self.name, *self.aliases)}

    @property
    def is_latin(self) -> bool:
        return self.script != ANY_SCRIPT and self.count_script_characters("a") == 1

    @property
    def has_own_script(self) -> bool:
        """Whether the script is specified and is not Latin."""
        return self.script != ANY_SCRIPT and not self.is_latin

    def count_script_characters(self, text: str) -> int:
        """Return the number of characters of `text` in this language's script."""
        return sum(map(len, get_script_pattern(self.script).findall(text)))


ANY_SCRIPT = "Any"
ENGLISH = Language("en", "English", "Latin", ("eng", "eng_Latn"))
BUILTIN_LANGUAGES = (
    ENGLISH,
    Language("as", "Assamese", "Bengali", ("asm", "asm_Beng")),
    Language("lus", "Mizo", "Latin", ("mz", "lus_Latn", "Lushai")),
    Language("kha", "Khasi", "Latin", ("kh", "kha_Latn")),
    Language("mni", "Manipuri", "Bengali", ("mn", "mni_Beng")),
    Language("njz", "Nyishi", "Latin"),
    Language("bodo", "Bodo", "Devanagari", ("brx", "brx_Deva")),
    Language("trp", "Kokborok", "Latin"),
    Language(
        "mni-Mtei",
        "Meitei Mayek",
        "Meetei_Mayek",
        ("mtei", "Meetei Mayek", "Manipuri Meitei Mayek"),
    ),
    Language("mjw", "Karbi", "Latin"),
    Language("nag", "Nagamese", "Latin"),
    Language("tgj", "Tagin", "Latin"),
    Language("ga", "Irish", "Latin", ("gle", "gle_Latn", "Gaeilge")),
)


def normalize_name(name: str) -> str:
    """Return `name` case-folded and without separators."""
    return re.sub(r"[\W_]+", "", name.casefold())


@cache
def get_script_pattern(script: str) -> "regex.Pattern[str]":
    """Return a pattern that matches a sequence of characters in the Unicode `script`."""
    return regex.compile(".+" if script == ANY_SCRIPT else rf"\p{{Script={script}}}+")


def _match_language(name: str, languages: Iterable[Language]) -> Language | None:
    key = normalize_name(name)
    return next((language for language in languages if key in language.spellings), None)


def find_builtin_language(name: str) -> Language | None:
    """Return the built-in language whose code, name or alias is `name`, if there is one."""
    return _match_language(name, BUILTIN_LANGUAGES)


def find_language(name: str, extra: Iterable[Language] = ()) -> Language:
    """Return the language called `name`, from `extra` or the built-in ones, ignoring case."""
    if language := _match_language(name, (*extra, *BUILTIN_LANGUAGES)):
        return language
    codes = ", ".join(language.code for language in BUILTIN_LANGUAGES)
    raise LowresError(
        f"Unknown language {name!r}. Known: {codes}. "
        "For another, give its script, as in --set language.script=Devanagari."
    )


@dataclass(frozen=True)
class Direction:
    """A translation direction. Its string form is `source-target`, by language code."""

    source: Language
    target: Language

    def __str__(self) -> str:
        return f"{self.source.code}-{self.target.code}"


def get_directions(language: Language) -> tuple[Direction, Direction]:
    """Return the directions from English to `language`, and back."""
    return Direction(ENGLISH, language), Direction(language, ENGLISH)
