"""The codes and English names of the world's languages and scripts, from Unicode CLDR."""

from functools import cache

_MIN_NAME_LENGTH = 4
# In a file name, these are far more often words than languages.
_COMMON_WORDS = {"src", "id", "my", "no", "to", "fin", "may", "run", "latin"}


@cache
def load_language_codes() -> dict[str, str]:
    """Return the ISO 639-1 code for each such code and its three-letter forms (`hin`: `hi`)."""
    from babel import Locale  # Loading CLDR would slow every command's start-up.
    from babel.core import get_global

    codes = {code: code for code in map(str, Locale("en").languages) if len(code) == 2}
    aliases = get_global("language_aliases").items()
    codes |= {alias: code for alias, code in aliases if len(alias) == 3 and code in codes}
    return {alias: code for alias, code in codes.items() if alias not in _COMMON_WORDS}


@cache
def load_language_names() -> dict[str, str]:
    """Return the code for each language's lower-case English name (`hindi`: `hi`)."""
    from babel import Locale

    names = {name.casefold(): str(code) for code, name in Locale("en").languages.items()}
    names["bengali"] = "bn"  # CLDR calls it Bangla.
    return {
        name: code
        for name, code in names.items()
        if len(name) >= _MIN_NAME_LENGTH and name not in _COMMON_WORDS
    }


@cache
def load_script_codes() -> frozenset[str]:
    """Return the lower-case ISO 15924 script codes, such as `deva`."""
    from babel import Locale

    return frozenset(str(code).casefold() for code in Locale("en").scripts)
