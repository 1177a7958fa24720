"""Undoing the escapes that the Moses tokenizer and HTML leave in a corpus."""

import html
import re
from html.entities import html5

# `html.unescape` alone also decodes names without a semicolon, such as `?id=1&copy=2` in a URL.
# A tokenizer that ran after escaping leaves `& quot ;`.
_CHARACTER_REFERENCE = re.compile(
    r"&(#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z][A-Za-z0-9]{1,31});"
    r"|& ?(amp|apos|quot|lt|gt|nbsp|# ?[0-9]{2,5}) ?;"
)
_MOSES_SPLIT = re.compile(r" @([-,./])@ ")
_MAX_ESCAPE_DEPTH = 3


def unescape_text(text: str) -> str:
    """Return `text` with character references (`&apos;`, `&#91;`) and Moses' `@-@` decoded."""
    if "@" in text:
        text = _MOSES_SPLIT.sub(r"\1", text)
    if "&" in text:
        for _ in range(_MAX_ESCAPE_DEPTH):
            text = _CHARACTER_REFERENCE.sub(_decode_reference, text)
    return text


def _decode_reference(match: re.Match[str]) -> str:
    name = (match[1] or match[2]).replace(" ", "")
    if not name.startswith("#") and f"{name};" not in html5:
        return match[0]
    # An escaped line break must not split a line.
    return re.sub(r"\s", " ", html.unescape(f"&{name};"))
