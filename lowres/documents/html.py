"""Translating the text of an HTML page or fragment."""

import warnings
from collections.abc import Iterable, Iterator
from itertools import groupby

from bs4 import BeautifulSoup, NavigableString, PageElement, Tag, UnusualUsageWarning

from lowres.documents.inline import Marker, Token, TranslateLines, translate_segments
from lowres.languages import Language
from lowres.utils.errors import LowresError

MAX_DEPTH = 200
_INLINE_ELEMENTS = frozenset(
    """a abbr b bdi bdo big br cite code data del dfn em font i img input ins kbd mark math q s samp
    small span strike strong sub sup svg time tt u var wbr""".split()
)
_VERBATIM_ELEMENTS = frozenset("code kbd math pre samp script style svg textarea var".split())
_TEXT_ATTRIBUTES = ("alt", "title", "placeholder", "aria-label")


def _is_verbatim(element: Tag) -> bool:
    return (
        element.name in _VERBATIM_ELEMENTS
        or element.get("translate") == "no"
        or "notranslate" in element.get_attribute_list("class")
    )


class _PageParser:
    """Collects the segments of a page: maximal sequences of inline siblings."""

    def __init__(self, page: BeautifulSoup) -> None:
        self.nodes: list[PageElement] = []
        self.groups: list[list[PageElement]] = []
        self.attributes: list[tuple[Tag, str]] = []
        self._block_ids: set[int] = set()
        self._scan(page, depth=0)
        self._collect_groups(page)

    def _scan(self, element: Tag, depth: int) -> None:
        """Record the translatable attributes, and each element that is or contains a block."""
        if depth > MAX_DEPTH:
            raise LowresError(f"The HTML is nested more than {MAX_DEPTH} elements deep.")
        children = []
        if not _is_verbatim(element):
            self.attributes += [(element, name) for name in _TEXT_ATTRIBUTES if element.get(name)]
            children = [child for child in element.children if isinstance(child, Tag)]
        for child in children:
            self._scan(child, depth + 1)
        if element.name not in _INLINE_ELEMENTS or any(map(self._is_block, children)):
            self._block_ids.add(id(element))

    def _is_block(self, node: PageElement) -> bool:
        return id(node) in self._block_ids

    def _collect_groups(self, element: Tag) -> None:
        for is_block, siblings in groupby(element.contents, self._is_block):
            if not is_block:
                self.groups.append(list(siblings))
                continue
            for block in siblings:
                if isinstance(block, Tag) and not _is_verbatim(block):
                    self._collect_groups(block)

    def tokenize(self, siblings: Iterable[PageElement]) -> Iterator[Token]:
        """Yield the text and markers of `siblings`. Comments and verbatim elements are void."""
        for node in siblings:
            if type(node) is NavigableString:
                yield str(node)
                continue
            node_id = len(self.nodes)
            self.nodes.append(node)
            if isinstance(node, Tag) and node.contents and not _is_verbatim(node):
                yield Marker(node_id, "open")
                yield from self.tokenize(node.contents)
                yield Marker(node_id, "close")
            else:
                yield Marker(node_id, "void")


def _replace_group(group: list[PageElement], tokens: list[Token], nodes: list[PageElement]) -> None:
    container = Tag(name="container")
    group[0].insert_before(container)
    for node in group:
        node.extract()
    stack = [container]
    for token in tokens:
        if isinstance(token, str):
            stack[-1].append(token)
        elif token.role == "close":
            stack.pop()
        else:
            node = nodes[token.node_id]
            stack[-1].append(node)
            if token.role == "open" and isinstance(node, Tag):
                node.clear()
                stack.append(node)
    container.unwrap()


def translate_html(markup: str | bytes, target: Language, translate: TranslateLines) -> str:
    """Return `markup` with its text translated into `target` by `translate`."""
    with warnings.catch_warnings(action="ignore", category=UnusualUsageWarning):
        page = BeautifulSoup(markup, "html.parser")
    parser = _PageParser(page)
    segments = [list(parser.tokenize(group)) for group in parser.groups]
    segments += [[str(element[name])] for element, name in parser.attributes]
    translations = iter(translate_segments(segments, translate))
    for group in parser.groups:
        _replace_group(group, next(translations), parser.nodes)
    for element, name in parser.attributes:
        element[name] = "".join(map(str, next(translations)))
    if page.html:
        page.html["lang"] = target.code
    return page.decode()
