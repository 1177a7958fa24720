"""Matching glossary phrases, and reading glossary files."""

import pytest
from support import write_text_lines

from lowres import LowresError
from lowres.decoding.span_repair import restore_spans
from lowres.languages import find_language, get_directions
from lowres.readers.glossary import read_glossary
from lowres.text.glossary import Glossary
from lowres.text.marked_text import mark_spans

GLOSSARY = Glossary(
    {
        "health": "H",
        "Health Centre": "HC",
        "COVID-19 vaccine": "CV 2",
        "farmer's co-op": "FC",
        "bank": "in",
        "হ\u09df": "IS",
    }
)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("The HEALTH  centre and health care", "The HC and H care"),
        ("healthy banks", "healthy banks"),
        ("A covid-19 vaccine, 3 doses", "A CV 2, 3 doses"),
        ("The Farmer’s co-op.", "The FC."),
        ("See bank.com, {health} or <b>health</b>", "See bank.com, {health} or <b>H</b>"),
        ("ক হ\u09af\u09bc", "ক IS"),
    ],
)
def test_longest_whole_phrase_is_replaced(line, expected):
    assert mark_spans(line, GLOSSARY).fill_spans() == expected


def test_term_is_not_located_inside_a_word():
    translation = restore_spans("Inside a tin", mark_spans("Near a bank", GLOSSARY))
    assert translation.fill_spans() == "Inside a tin in"


@pytest.mark.parametrize("entries", [{"": "a"}, {"a": " "}, {"a": None}, {"a" * 501: "b"}])
def test_invalid_entry_is_rejected(entries):
    with pytest.raises(LowresError, match="glossary entry"):
        Glossary(entries)


@pytest.mark.parametrize(
    ("name", "code", "direction_index", "lines", "expected"),
    [
        ("a.tsv", "lus", 0, ["tiger\tsakei", "tiger\tkeite"], {"tiger": "sakei"}),
        ("a.txt", "lus", 1, ["sakei\ttiger"], {"sakei": "tiger"}),
        ("a.csv", "lus", 1, ["Note,English,Mizo", "x,tiger,sakei"], {"sakei": "tiger"}),
        ("a.csv", "lus", 0, ["Source,Target", '"a, b",c'], {"a, b": "c"}),
        ("a.tsv", "as", 1, ["tiger\tবাঘ"], {"বাঘ": "tiger"}),
        ("a.tsv", "as", 0, ["বাঘ\ttiger"], {"tiger": "বাঘ"}),
        ("a.json", "lus", 0, ['{"tiger": "sakei", "dog": "ui"}'], {"tiger": "sakei", "dog": "ui"}),
    ],
)
def test_file_is_read_for_the_direction(tmp_path, name, code, direction_index, lines, expected):
    direction = get_directions(find_language(code))[direction_index]
    assert read_glossary(write_text_lines(tmp_path / name, lines), direction) == expected


@pytest.mark.parametrize(
    "lines", [[], ["tiger"], ["a\tb\tc"], ["a\tb", "c\t"], ["English\tKhasi", "tiger\tkhla"]]
)
def test_unusable_file_is_rejected(tmp_path, lines):
    with pytest.raises(LowresError, match="a.tsv"):
        read_glossary(
            write_text_lines(tmp_path / "a.tsv", lines), get_directions(find_language("lus"))[0]
        )
