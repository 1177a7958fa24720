"""TMX translation memories, streamed through lxml: a row per unit and a column per language."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from lowres.readers.input_files import InputFile
from lowres.readers.records import build_record_sheet
from lowres.readers.sheet import Sheet
from lowres.utils.errors import LowresError

if TYPE_CHECKING:
    from lxml.etree import _Element

_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
_REGION_SUBTAG = re.compile(r"[-_]([A-Za-z]{2}|\d{3})$")
# These hold the formatting codes of the original document.
_INLINE_CODE_TAGS = ("{*}bpt", "{*}ept", "{*}it", "{*}ph", "{*}ut")


def read_tmx(entry: InputFile, keep_inline_codes: bool) -> Sheet:
    """Return the units of `entry`; inline codes stay in the text only if `keep_inline_codes`."""
    from lxml import etree

    try:
        with entry.open() as stream:
            events = etree.iterparse(stream, tag="{*}tu", resolve_entities="internal")
            records = (dict(_read_unit(unit, keep_inline_codes)) for _, unit in events)
            sheet = build_record_sheet(str(entry), enumerate(records, 1))
    except etree.XMLSyntaxError as error:
        raise LowresError(f"{entry} is not well-formed TMX ({error.msg}).") from None
    sheet.has_language_keys = True
    return sheet


def _read_unit(unit: "_Element", keep_inline_codes: bool) -> Iterator[tuple[str, str]]:
    """Yield each variant's language code and text, then free the unit."""
    from lxml import etree

    if not keep_inline_codes:
        etree.strip_elements(unit, *_INLINE_CODE_TAGS, with_tail=False)
    for segment in unit.iterfind("{*}tuv/{*}seg"):
        variant = segment.getparent()
        language_tag = variant.get(_XML_LANG) or variant.get("lang", "")  # TMX 1.1 has `lang`.
        yield _REGION_SUBTAG.sub("", language_tag).lower(), "".join(segment.itertext())
    unit.clear()
