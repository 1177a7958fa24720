"""Translating the text of a Word document."""

import copy
import zipfile
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import docx
from docx.opc.exceptions import OpcError
from docx.opc.part import PartFactory, XmlPart
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.oxml.xmlchemy import BaseOxmlElement as Element
from lxml import etree

from lowres.documents.inline import Marker, Token, TranslateLines, translate_segments
from lowres.utils.errors import LowresError

MAX_UNPACKED_BYTES = 256 << 20
_CONTENT_TYPE = "application/vnd.openxmlformats-officedocument.wordprocessingml.{}+xml"
_RUN = qn("w:r")
_TEXT = qn("w:t")
_RUN_PROPERTIES = qn("w:rPr")
_CONTAINERS = frozenset(map(qn, ("w:hyperlink", "w:ins", "w:smartTag", "w:sdt", "w:sdtContent")))
# Spell-check and layout caches, which would split sentences and are stale after translation.
_CACHE_ELEMENTS = (qn("w:proofErr"), qn("w:lastRenderedPageBreak"))

# python-docx loads these parts as opaque bytes unless a part class is registered.
for _name in ("footnotes", "endnotes"):
    PartFactory.part_type_for.setdefault(_CONTENT_TYPE.format(_name), XmlPart)


def _make_run(properties: Element | None, content: Element | str) -> Element:
    run = OxmlElement("w:r")
    if properties is not None:
        run.append(copy.deepcopy(properties))
    if isinstance(content, str):
        text = OxmlElement("w:t", {qn("xml:space"): "preserve"})
        text.text = content
        content = text
    run.append(content)
    return run


def _split_runs(parent: Element) -> Iterator[Element]:
    """Detach and yield the children of `parent`, each run split into one run per child."""
    for child in list(parent):
        if child.tag == qn("w:pPr"):
            continue
        parent.remove(child)
        if child.tag != _RUN:
            yield child
            continue
        properties = child.find(_RUN_PROPERTIES)
        yield from (_make_run(properties, item) for item in list(child) if item is not properties)


def _get_style_key(element: Element) -> bytes | None:
    """Return the formatting of a text run in comparable form, or None for any other element."""
    if element.tag != _RUN or element.find(_TEXT) is None:
        return None
    properties = element.find(_RUN_PROPERTIES)
    settings = [] if properties is None else list(properties)
    return b"".join(etree.tostring(item) for item in settings if item.tag != qn("w:lang"))


class _Paragraph:
    """A paragraph as tokens. Its commonest formatting is plain text; any other is a marker pair."""

    def __init__(self, element: Element) -> None:
        self._element = element
        self._nodes: list[Element] = []
        self._default_runs: dict[Element, Element] = {}
        self.tokens = list(self._tokenize(element))

    def _tokenize(self, parent: Element) -> Iterator[Token]:
        groups = [(key, list(runs)) for key, runs in groupby(_split_runs(parent), _get_style_key)]
        character_counts: Counter[bytes] = Counter()
        for key, runs in groups:
            if key is not None:
                character_counts[key] += sum(len(run.text) for run in runs)
        for key, elements in groups:
            if key is None:
                for element in elements:
                    yield from self._tokenize_element(element)
                continue
            text = "".join(run.text for run in elements)
            if key == character_counts.most_common(1)[0][0]:
                self._default_runs[parent] = elements[0]
                yield text
            else:
                node_id = self._add_node(elements[0])
                self._default_runs[elements[0]] = elements[0]
                yield from (Marker(node_id, "open"), text, Marker(node_id, "close"))

    def _tokenize_element(self, element: Element) -> Iterator[Token]:
        node_id = self._add_node(element)
        if element.tag in _CONTAINERS:
            yield Marker(node_id, "open")
            yield from self._tokenize(element)
            yield Marker(node_id, "close")
        else:
            yield Marker(node_id, "void")

    def _add_node(self, element: Element) -> int:
        self._nodes.append(element)
        return len(self._nodes) - 1

    def write_tokens(self, tokens: list[Token]) -> None:
        """Fill the paragraph with `tokens`, the translation of `self.tokens`."""
        stack = [self._element]
        for token in tokens:
            parent = next(element for element in reversed(stack) if element.tag != _RUN)
            if isinstance(token, str):
                run = self._default_runs.get(stack[-1])
                parent.append(_make_run(None if run is None else run.find(_RUN_PROPERTIES), token))
            elif token.role == "close":
                stack.pop()
            else:
                node = self._nodes[token.node_id]
                if token.role == "void" or node.tag != _RUN:
                    parent.append(node)
                if token.role == "open":
                    stack.append(node)


def translate_docx(source: Path, destination: Path, translate: TranslateLines) -> None:
    """Write a copy of `source` to `destination`, with every paragraph translated.

    That includes tables, text boxes, headers, footers, footnotes and comments.
    """
    try:
        with zipfile.ZipFile(source) as archive:
            unpacked_bytes = sum(member.file_size for member in archive.infolist())
        if unpacked_bytes > MAX_UNPACKED_BYTES:
            raise ValueError(f"it unpacks to more than {MAX_UNPACKED_BYTES >> 20} MB")
        document = docx.Document(str(source))
    except (zipfile.BadZipFile, OpcError, KeyError, ValueError, etree.XMLSyntaxError) as error:
        raise LowresError(f"Cannot read {source.name} as a Word document: {error}.") from None
    elements = []
    for part in document.part.package.iter_parts():
        if isinstance(part, XmlPart):
            etree.strip_elements(part.element, *_CACHE_ELEMENTS)
            elements += part.element.iter(qn("w:p"))
    paragraphs = [_Paragraph(element) for element in elements]
    translations = translate_segments([paragraph.tokens for paragraph in paragraphs], translate)
    for paragraph, tokens in zip(paragraphs, translations, strict=True):
        paragraph.write_tokens(tokens)
    document.save(str(destination))
