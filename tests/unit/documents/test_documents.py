import random
import re

import docx
import pytest
import srt
from bs4 import BeautifulSoup
from docx.oxml import OxmlElement
from hypothesis import given
from hypothesis import strategies as st

from lowres import LowresError
from lowres.documents import translate_document
from lowres.documents.html import translate_html
from lowres.languages import ENGLISH, Direction, find_language

MIZO = find_language("lus")
DIRECTION = Direction(ENGLISH, MIZO)
TAG = re.compile(r"(</?[a-z]+\d*/?>)")


def capitalize_text(lines):
    """A translation that changes every word and keeps tags, as a translator does."""
    return [
        "".join(part if TAG.fullmatch(part) else part.upper() for part in TAG.split(line))
        for line in lines
    ]


def test_html_keeps_structure_and_verbatim_elements():
    page = (
        '<h1 title="a tip">News</h1>\n<p>The <a href="/x?a=1&amp;b=2"><b>old</b> king</a> ran '
        "<code>ls -l</code>.<!-- note --></p><script>if (a < b) go()</script>"
        '<p translate="no">keep</p><a href="#"><div>card</div></a>'
    )
    assert translate_html(page, MIZO, capitalize_text) == (
        '<h1 title="A TIP">NEWS</h1>\n<p>THE <a href="/x?a=1&amp;b=2"><b>OLD</b> KING</a> RAN '
        "<code>ls -l</code>.<!-- note --></p><script>if (a < b) go()</script>"
        '<p translate="no">keep</p><a href="#"><div>CARD</div></a>'
    )


def test_escaped_markup_stays_text():
    page = "<p>Type &lt;g1&gt; or &lt;script&gt; <i>here</i> now</p>"
    expected = "<p>TYPE &lt;g1&gt; OR &lt;script&gt; <i>HERE</i> NOW</p>"
    assert translate_html(page, MIZO, capitalize_text) == expected


def test_formatting_follows_reordered_words():
    def reverse_words(lines):
        return [" ".join(reversed(line.split())) for line in lines]

    page = "<p><b>king</b> helps <i>farmer</i></p>"
    assert translate_html(page, MIZO, reverse_words) == "<p><i>farmer</i> helps <b>king</b></p>"


FRAGMENTS = st.recursive(
    st.sampled_from(["king ", "farmer ", "<br/>"]),
    lambda children: st.builds(
        lambda name, parts: f"<{name}>{''.join(parts)}</{name}>",
        st.sampled_from(["b", "i", "span"]),
        st.lists(children, min_size=1, max_size=3),
    ),
    max_leaves=8,
)


@given(st.lists(FRAGMENTS, min_size=1, max_size=4), st.integers())
def test_any_reordering_keeps_every_element_and_word(fragments, seed):
    def shuffle_tokens(lines):
        tokens = [re.findall(r"<[^>]*>|\w+", line) for line in lines]
        return [" ".join(random.Random(seed).sample(line, len(line))) for line in tokens]

    def summarize(markup):
        page = BeautifulSoup(markup, "html.parser")
        paths = [[tag.name, *(parent.name for parent in tag.parents)] for tag in page.find_all()]
        return sorted(paths), sorted(page.get_text(" ").split())

    page = f"<p>{''.join(fragments)}</p>"
    assert summarize(translate_html(page, MIZO, shuffle_tokens)) == summarize(page)


def test_deep_html_is_rejected():
    with pytest.raises(LowresError, match="nested more than"):
        translate_html("<b>" * 5000 + "king", MIZO, capitalize_text)


def test_docx_keeps_runs_links_tables_and_headers(tmp_path):
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "page header"
    paragraph = document.add_paragraph("The o", style="List Bullet")
    paragraph.add_run("ld ")
    paragraph.add_run("king").bold = True
    paragraph.add_run("\thelps ")
    link = OxmlElement("w:hyperlink")
    link.append(paragraph.add_run("the farmer")._r)
    paragraph._p.append(link)
    document.add_table(1, 1).cell(0, 0).text = "a cell"
    document.save(tmp_path / "in.docx")
    sources = []

    def translate(lines):
        sources.extend(lines)
        return capitalize_text(lines)

    translate_document(tmp_path / "in.docx", tmp_path / "out.docx", DIRECTION, translate)
    translated = docx.Document(tmp_path / "out.docx")
    paragraph = translated.paragraphs[0]
    assert "The old <g1>king</g1><g2/>helps <g3>the farmer</g3>" in sources
    assert paragraph.text == "THE OLD KING\tHELPS THE FARMER"
    assert paragraph.style.name == "List Bullet"
    assert [run.text for run in paragraph.runs if run.bold] == ["KING"]
    assert paragraph.hyperlinks[0].text == "THE FARMER"
    assert translated.tables[0].cell(0, 0).text == "A CELL"
    assert translated.sections[0].header.paragraphs[0].text == "PAGE HEADER"


def test_srt_keeps_numbers_times_and_speakers(tmp_path):
    text = (
        "7\n00:00:01,000 --> 00:00:02,500\n{\\an8}The old king\n<i>helps</i> him.\n\n"
        "9\n00:00:03,000 --> 00:00:04,000\n- Who?\n- The farmer.\n"
    )
    (tmp_path / "in.SRT").write_text(text, encoding="utf-8-sig", newline="\r\n")
    translate_document(tmp_path / "in.SRT", tmp_path / "out.srt", DIRECTION, capitalize_text)
    cues = list(srt.parse((tmp_path / "out.srt").read_text()))
    assert [(cue.index, cue.start, cue.end) for cue in cues] == [
        (cue.index, cue.start, cue.end) for cue in srt.parse(text)
    ]
    assert [cue.content for cue in cues] == [
        "{\\an8}THE OLD KING\n<i>HELPS</i> HIM.",
        "- WHO?\n- THE FARMER.",
    ]


@pytest.mark.parametrize(
    ("name", "message"),
    [("a.pdf", r"Supported types: .*\.docx"), ("a.docx", "Word document"), ("a.srt", "SubRip")],
)
def test_unreadable_document_is_rejected(tmp_path, name, message):
    (tmp_path / name).write_text("not a document")
    with pytest.raises(LowresError, match=message):
        translate_document(tmp_path / name, tmp_path / "out", DIRECTION, capitalize_text)
