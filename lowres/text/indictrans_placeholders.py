"""The pattern of IndicTrans2's placeholders, `<ID1>`, in every spelling that the model outputs."""

import regex

# The letters I and D: in Latin script, or spelled out as in आइ. डि., আই দি and ꯑꯥꯏꯗꯤ.
_SPELLED_ID = r"""
    (?i:I)[.\s]{0,3}(?i:D)
  | [अआऐঅআঐꯑ][\p{L}\p{M}]{0,3}[.\s]{0,3}[डदटডদটꯗꯇ]\p{M}{1,2}
"""
# Between angle brackets, any short label in a non-Latin script is a respelling too.
_NON_LATIN_LABEL = r"[^\W\d_\p{Latin}](?:[^\W\d_\p{Latin}]|[.\s।᱾]){0,15}"

# The group `index` has the placeholder's number, in the digits of any script.
INDICTRANS_PLACEHOLDER = regex.compile(
    rf"""
        [<\[]\s?(?:{_SPELLED_ID})[.\s]{{0,3}}(?P<index>\d{{1,3}})(?!\d)\s?[>\]]
      | <\s?(?:{_SPELLED_ID})[.\s]{{0,3}}(?P<index>\d{{1,3}})(?!\d)
      | <\s?{_NON_LATIN_LABEL}(?P<index>\d{{1,3}})\s?>
    """,
    regex.VERBOSE,
)
