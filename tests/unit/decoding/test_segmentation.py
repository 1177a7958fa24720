"""Splitting lines into sentences, and sentences into segments."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from span_examples import assert_each_expression_once, generate_line

from lowres.decoding.segmentation import (
    MAX_SPANS_PER_SENTENCE,
    split_line,
    split_pieces,
    split_to_max_length,
)
from lowres.languages import ENGLISH, find_language
from lowres.text.marked_text import join_marked_texts, mark_spans


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("Sit down. Who came? 12 men.", ["Sit down.", "Who came?", "12 men."]),
        ("He paid Rs. 5. See a.in/b. Go.", ["He paid Rs. 5.", "See a.in/b.", "Go."]),
        ("We met at 5 p.m. He left.", ["We met at 5 p.m.", "He left."]),
        (
            "<p>One <b>a</b> day.</p><p>Two.</p>",
            ["<p>", "One <b>a</b> day.", "</p><p>", "Two.", "</p>"],
        ),
    ],
)
def test_line_is_split_into_sentences_outside_spans(line, expected):
    assert [part.fill_spans() for part in split_line(mark_spans(line), ENGLISH)] == expected


def test_long_number_list_becomes_one_span():
    numbers = ", ".join(map(str, range(100, 130)))
    (sentence,) = split_line(mark_spans(f"Tickets {numbers} won."), ENGLISH)
    assert [span.text for span in sentence.spans] == [numbers]


@pytest.mark.parametrize("seed", range(30))
def test_no_sentence_has_more_spans_than_placeholders(seed):
    line, expressions = generate_line(random.Random(seed), ["the", "king"], 60)
    parts = split_line(mark_spans(line), ENGLISH)
    assert all(len(part.spans) <= MAX_SPANS_PER_SENTENCE for part in parts if part.has_letters())
    assert_each_expression_once(expressions, join_marked_texts(parts).fill_spans())


@pytest.mark.parametrize("mark", ",;।॥꯫")
def test_pieces_are_split_after_a_clause(mark):
    first = ["▁a"] * 7 + [mark]
    second = ["▁b"] * 13
    assert list(split_pieces(first + second, 16)) == [first, second]


@given(st.lists(st.sampled_from(["▁a", "b", ","]), max_size=80), st.integers(4, 20))
def test_split_pieces_fit_and_are_complete(pieces, max_length):
    segments = list(split_pieces(pieces, max_length))
    assert max(map(len, segments)) <= max_length
    assert [piece for segment in segments for piece in segment] == pieces


def test_text_is_bisected_at_a_clause_boundary():
    parts = split_to_max_length("aa bb cc, dd ee ff gg hh", ENGLISH, lambda text: len(text) < 16)
    assert parts == ["aa bb cc,", "dd ee ff gg hh"]


def test_meitei_mayek_is_not_split_at_combining_marks():
    sentences = ["ꯑꯩ ꯄ\uabedꯔꯤ ꯆꯠ\uabec ꯂꯤ꯫", "ꯃꯥ ꯈ\uabedꯋꯥꯏ ꯂꯥꯛꯏ꯫"]
    parts = split_to_max_length(" ".join(sentences), find_language("mtei"), lambda t: len(t) < 20)
    assert parts == sentences
