"""Detecting protected spans, and keeping normalization and orthography away from them."""

import random
import re
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from span_examples import EXPRESSIONS, assert_each_expression_once, generate_line

from lowres.text.marked_text import MARKER, mark_spans, replace_placeholders
from lowres.text.orthography import Orthography
from lowres.text.protected_spans import find_missing_spans, find_protected_spans
from lowres.text.special_tokens import NUMBER_PLACEHOLDERS

TOKENIZED_BENGALI = Orthography.learn(['ক , খ ( গ ) ১ % " ঘ " ; ঙ : চ .'])


def get_span_texts(line):
    return [span.text for span in find_protected_spans(line)]


@pytest.mark.parametrize(
    "template", ["{}", "see {} now", "It is {}.", '("{}"), he said', "ক {} খ।"]
)
def test_expression_is_detected_whole(template):
    for expression in EXPRESSIONS:
        assert get_span_texts(template.format(expression)) == [expression]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("the 4th of the 1960s, in mid-2020", ["4", "1960", "2020"]),
        ("a 10-year-old's COVID-19-related case", ["10", "COVID-19"]),
        ("কোভিড-১৯ ২০২০গী", ["১৯", "২০২০"]),
        ("in ₹ crore (%)", ["₹", "%"]),
        ("50%of them", ["50%"]),
        ("if a<b and c>d, e.g. U.S. wait...so", []),
        ("an hawng.Workshop hi", []),
    ],
)
def test_ordinary_text_is_outside_spans(line, expected):
    assert get_span_texts(line) == expected


@given(st.text() | st.text("aZ5০.,-%$<>/{}@ \u200b\t\n", max_size=20))
def test_markers_correspond_to_spans(line):
    marked = mark_spans(line)
    assert re.findall(r"\d", marked.text) == [MARKER] * len(marked.spans)
    assert len(marked.fill_spans(TOKENIZED_BENGALI).splitlines()) <= 1


@pytest.mark.parametrize("seed", range(40))
def test_normalization_and_orthography_leave_spans_unchanged(seed):
    line, expressions = generate_line(random.Random(seed), ["the", "king", "ক", "don't"])
    output = mark_spans(line).fill_spans(TOKENIZED_BENGALI)
    assert_each_expression_once(expressions, output)
    assert find_missing_spans(line, output) == []


def test_only_numbers_take_the_target_digits():
    output = mark_spans("-৫ 15% Rs. 20 PM2.5 {0} a.in/1 <h1>").fill_spans(Orthography(zero="০"))
    assert output == "-৫ ১৫% Rs. ২০ PM2.5 {0} a.in/1 <h1>"


@pytest.mark.parametrize(
    "line", ["Say <b>hi</b>, <i><u>you</u></i>.", "A<br>b", "At 5 p.m. Then go", "{a}{b}/{c}th"]
)
def test_spacing_around_markup_is_preserved(line):
    assert mark_spans(line).fill_spans() == line


@pytest.mark.parametrize(
    ("source", "model_output", "expected"),
    [
        ("19 and 5", "7AB00-Ath", "7 19 5 00-th"),
        ("3 and 5", "A.B", "3. 5"),
        ("3 to 5", "A-B", "3-5"),
        ("5 and -3", "ka -A leh-B", "ka - 5 leh- -3"),
        ("15% and Rs. 20", "A % leh Rs. B", "15% leh Rs. 20"),
        ("a.in and %s", "kaA-ah Bah", "ka a.in -ah %s ah"),
    ],
)
def test_model_output_cannot_extend_a_span(source, model_output, expected):
    spans = mark_spans(source).spans
    replacements = {
        placeholder: mark_spans("1")._replace(spans=(span,))
        for placeholder, span in zip(NUMBER_PLACEHOLDERS, spans, strict=False)
    }
    model_output = model_output.translate(str.maketrans("AB", NUMBER_PLACEHOLDERS[:2]))
    assert replace_placeholders(model_output, replacements).fill_spans() == expected


@pytest.mark.parametrize(
    ("source", "translation", "expected"),
    [
        ("It is -5.", "5 a ni.", ["-5"]),
        ("It is 5.", "-5 a ni.", ["5"]),
        ("It is 5.", "5.5 a ni.", ["5"]),
        ("15% in 2021-22", "15 , 2021 - 22", ["2021-22", "15%"]),
        ("7 and 7", "7", ["7"]),
        ("5 and 5%", "5%", ["5"]),
        ("15 percent of ₹20", "₹২০ৰ ১৫%", []),
        ("কোভিড-১৯", "COVID-19", []),
    ],
)
def test_missing_spans_are_compared_whole(source, translation, expected):
    assert find_missing_spans(source, translation) == expected


@pytest.mark.parametrize("unit", ["a", "1", "a.", "1-", "A-", "a@", '<a b="', "{{", "www.", "$ "])
def test_detection_does_not_stall_on_a_long_line(unit):
    line = unit * (50_000 // len(unit)) + " 1"
    start_time = time.process_time()
    mark_spans(line).fill_spans()
    assert time.process_time() - start_time < 5
