"""Detection of protected spans: the expressions that a translation must copy unchanged.

Every decimal digit of a line belongs to a span. Each alternative of the pattern either starts at
a token boundary or has a bounded length, so detection takes linear time.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Literal, NamedTuple, cast

import regex

from lowres.text.normalization import collapse_whitespace, convert_digits_to_ascii

# A `term` is a glossary phrase, which `find_protected_spans` does not detect.
SpanKind = Literal["tag", "format", "address", "code", "number", "term"]

_TAG = r"""
    </?[A-Za-z0-9][\w:.-]{0,40}+
    (?:\s(?=[^<>]{0,200}=)(?:"[^"<]{0,2000}+"|'[^'<]{0,2000}+'|[^<>]){1,500}+|\s*+/?)>
  | <!--[^<]{0,500}?-->
  | \[/?(?:[bius]|url|img|code|quote|color|size)(?:=[^\[\]\s]{1,500}+)?\]
"""
_FORMAT = r"""
    \{\{\{?[^{}]{1,200}+\}?\}\} | \{%[^{}%]{1,200}+%\}
  | [$%\#]?\{(?:[\w.\[\]$-]{0,80}+(?:[:!,][^{}]{1,40}+)?)\}
  | %[A-Z_]{2,40}+%
  | %(?:\d{1,2}\$|\(\w{1,40}+\))?[-+\#]?\d{0,3}+(?:\.\d{1,2})?(?:ll?|z)?[sdifuxXeEgGcr@](?![a-z])
  | %[1-9](?![\d.,]?\d) | \$[A-Za-z_][A-Za-z_0-9]{1,40}+
  | &(?:[A-Za-z]{2,8}|\#[0-9]{1,7}|\#x[0-9A-Fa-f]{1,6});
"""
# A suffix that is also a common word, such as "it" or "to", counts only before a path.
_DOMAIN_SUFFIX = """
    com|org|net|edu|gov|mil|int|info|biz|app|dev|xyz|online|site|tech|news|blog|wiki|io|ai|co|tv|ly
  | in|uk|us|eu|ie|de|fr|es|nl|ch|ru|cn|jp|kr|au|nz|ca|br|za|bd|np|bt|lk|pk|mm|sg
  | pdf|docx?|xlsx?|pptx?|csv|txt|html?|json|xml|zip|png|jpe?g|exe
"""
_URL_TAIL = r"""(?:[^\s<>"“”()।॥꯫]|\([^\s<>()]{0,200}+\))*(?<=[\w/=)\#~%-])"""
_ADDRESS = rf"""
    (?<![A-Za-z0-9])(?i:(?:https?|ftp)://|mailto:|www\.)(?=[\w\[]){_URL_TAIL}
  | (?<![\w.+%-])\w(?:[\w.+%-]|(?<=\b[OD])'){{0,63}}+@
    (?:[A-Za-z0-9-]{{1,63}}+(?:\.[A-Za-z0-9-]{{1,63}}+)++|[\w-]{{1,63}}+(?:\.[\w-]{{1,63}}+)++)
  | (?<![\w@-])(?<!\w\.)(?:[A-Za-z0-9][A-Za-z0-9_-]{{0,62}}+\.){{1,8}}
    (?:{_DOMAIN_SUFFIX}|COM|ORG|(?<=\.(?:com?|org|gov|ac|edu|net)\.)[a-z]{{2}}|[a-z]{{2,6}}(?=/\w))
    (?![A-Za-z0-9])(?::\d{{2,5}})?(?:(?:/|\?(?=\w++=)){_URL_TAIL})?
  | (?<![\w@])@[A-Za-z_][A-Za-z0-9_]{{1,30}}+
"""
_CURRENCY = (
    r"(?:(?:(?<!\p{L})[A-Z]{1,2})?\p{Sc}|(?<!\p{L})(?:(?:R[Ss]|rs)(?:\ ?\.)?|INR|USD|EUR|GBP))"
)
# Letters, then digits: H5N1, PM2.5, COVID-19, SARS-CoV-2, B.1.1.7. "mid-2020" is not a code.
_CODE = rf"""
    (?<![\p{{Latin}}\d])(?!{_CURRENCY}\d)
    (?: (?i:covid)[-‐‑–\ ]?(?=\d\d(?!\d)) | [A-Z]\.(?=\d++\.\d) | [A-Za-z][A-Za-z_]{{0,30}}+
      | (?:[A-Z][A-Za-z]{{0,30}}+[-‐‑]){{1,4}}[A-Z]{{0,8}}+ )
    \d++(?:[A-Za-z_]{{0,30}}+\d++|[.,:/‐‑-][A-Z]{{0,8}}+\d++|[-/]?[A-Z]++(?![a-z]))*+%?
"""
_PHONE_NUMBER = r"""
    (?: (?<![\w+])\+\d{1,3}(?:[\ -]?\(\d{1,5}\))?(?:[\ -]?\d{2,12}+){1,5}
      | \(\d{3,5}\)\ ?\d{3,8}+(?:[\ -]\d{3,5}+)?
      | (?:0\d{2,4}|1800)(?:\ \d{3,8}+){1,3} | \d{5}\ \d{5}
    )(?![\d%]|[.,:/-]\d)
"""
_UNIT = """
    (?:[kcmnµμ]?m|[kmµμ]?g|mcg|m[lL]|ft|lbs?|oz|mph|kmph|[kKMG]?Hz|[kKMG]Wh?|[kK]V|mAh|[KMGT]B
      |[KMG]bps|ppm|dB|kcal|K[mg]|[ap]m|[AP]M)[²³]?(?:/(?:hr?|s|kg|d?[lL]|m[²³]))?
"""
_FRACTION = "[¼-¾⅐-⅞]"
_QUANTITY = rf"""
    (?:{_CURRENCY}\s?[-−]?)?
    (?: (?:(?<![\w.,;!?)\]}}’”%]|[^\s(\[=]["'])\.)?\d++
        (?:[.,:/⁄]\d++|\ [.:]\ ?\d++|\ ,\ ?\d{{3}}(?!\d)
          |[\u00a0\u2009\u202f]\d{{3}}(?!\d)|\ 000(?!\d))*+
        (?:\ ?{_FRACTION}|\ \d/\d{{1,2}}(?![\d/]))?
      | {_FRACTION} )
    (?:[eE][-+]?\d++|⁻?[⁰¹²³⁴-⁹]++)?
    (?: \s?[%‰] | \s?[°º](?:\ ?[CF](?!\p{{Latin}})|[NSEW](?!\p{{Latin}}))? | \s?[℃℉]
      | \s?[ap]\.m\. | \s?{_UNIT}(?![\p{{Latin}}\d'’]|-\p{{L}}) | \s?\p{{Sc}}(?!\s?[\w{{]) | /-
      | (?!ST|ND|RD|TH)[A-Z][A-Za-z]{{0,3}}+(?!\p{{Latin}})(?:\d++[A-Z]*+)*+ | \+(?![\d+])
    )?
"""
_SIGN = r"""(?:(?<![^\s(\[{"'“‘=:,>])[-+–~]|[−±\#])"""
_NUMBER = rf"""
    {_PHONE_NUMBER}
  | {_SIGN}?{_QUANTITY}(?:(?:[-‐‑–—−~+x×*^/]|\ [-–×]\ )[-−]?{_QUANTITY})*+
  | [%‰\p{{Sc}}]
"""
# Rejects an ordinary word before any alternative is tried.
_POSSIBLE_START = r"""
    (?=[^\p{L}\p{M}\s] | (?<!\p{Latin})\p{Latin}++(?:[^\s,]|\s\d))
"""
_SPAN = regex.compile(
    f"{_POSSIBLE_START}(?:(?P<tag>{_TAG})|(?P<format>{_FORMAT})|(?P<address>{_ADDRESS})"
    f"|(?P<code>{_CODE})|(?P<number>{_NUMBER}))",
    regex.VERBOSE,
)
# Every span contains one of these. Most lines have none, and skip the much slower `_SPAN`.
_TRIGGER = regex.compile(rf"[\d%‰@<\[{{&/\p{{Sc}}]|{_FRACTION}|\.[\w\[]|:\w")

# Context that gives a number another value: more digits, a decimal point or a minus sign.
NUMBER_PREFIX = re.compile(r"(?:\d[.,:/]?|(?<![^\s(\[])[-−.])\Z")
_NUMBER_SUFFIX = re.compile(r"[.,:/]?\d")


class ProtectedSpan(NamedTuple):
    """An expression and its character offsets in a line."""

    start: int
    end: int
    text: str
    kind: SpanKind


def find_protected_spans(text: str) -> list[ProtectedSpan]:
    """Return the protected spans of raw or normalized `text`, in order and without overlaps."""
    if not _TRIGGER.search(text):
        return []
    return [
        ProtectedSpan(match.start(), match.end(), match[0], cast(SpanKind, match.lastgroup))
        for match in _SPAN.finditer(text)
    ]


def find_occurrences(expression: str, text: str) -> Iterator[int]:
    """Yield each offset where `text` has `expression`, other than as part of another number."""
    start = text.find(expression)
    while start >= 0:
        end = start + len(expression)
        extends_left = expression[0].isdigit() and NUMBER_PREFIX.search(
            text, max(start - 2, 0), start
        )
        extends_right = expression[-1].isdigit() and _NUMBER_SUFFIX.match(text, end)
        if not extends_left and not extends_right:
            yield start
        start = text.find(expression, end)


def find_missing_spans(source: str, translation: str) -> list[str]:
    """Return the protected spans of `source` that `translation` lacks or has altered.

    Both are raw lines. Digits are compared by value, and returned in ASCII. An expression that
    `source` has twice must occur twice. A longer expression may contain it: "15%" is a valid
    translation of "15 percent", but "15" is not one of "15%".
    """
    source = convert_digits_to_ascii(collapse_whitespace(source))
    translation = convert_digits_to_ascii(collapse_whitespace(translation))
    expected = Counter(span.text for span in find_protected_spans(source))
    if not expected:
        return []
    unmatched = list(translation)
    for span in find_protected_spans(translation):
        if expected[span.text]:
            expected[span.text] -= 1
            unmatched[span.start : span.end] = "\n" * len(span.text)
    remainder = "".join(unmatched)
    missing = []
    for expression in sorted(expected.elements(), key=len, reverse=True):
        start = next(find_occurrences(expression, remainder), None)
        if start is None:
            missing.append(expression)
        else:
            remainder = f"{remainder[:start]}\n{remainder[start + len(expression) :]}"
    return missing
