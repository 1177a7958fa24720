"""Restoring protected spans in the output of a model without placeholders."""

import random

import pytest
from span_examples import assert_each_expression_once, generate_line

from lowres.decoding.span_repair import restore_markup_order, restore_spans
from lowres.text.marked_text import mark_spans
from lowres.text.normalization import normalize_text


@pytest.mark.parametrize(
    ("source", "output", "expected"),
    [
        ("It fell to -5 today.", "Vawiin 5 ah a tla.", "Vawiin -5 ah a tla."),
        ("COVID-19 came.", "covid - 19 a lo thleng.", "COVID-19 a lo thleng."),
        ("In 2021-22 it rose.", "Kum 2021 atanga 22 ah.", "Kum 2021-22 atanga ah."),
        ("He has 12.", "12 12 a nei.", "12 a nei."),
        ("He paid ₹40.", "A pe.", "A pe ₹40."),
        ("75 men came.", "Mi an lo kal.", "75 Mi an lo kal."),
        ("Two boys and 5 girls.", "2 leh ৫.", "2 leh 5."),
        ("Mail Al.Bo@x.org now.", "Bo@x.org ah thawn.", "Al.Bo@x.org ah thawn."),
    ],
)
def test_damaged_span_is_restored(source, output, expected):
    assert restore_spans(output, mark_spans(source)).fill_spans() == expected


@pytest.mark.parametrize("seed", range(60))
def test_each_span_is_restored_once_in_a_corrupted_copy(seed):
    rng = random.Random(seed)
    line, expressions = generate_line(rng, ["ka", "leh", "chu"], max_expression_count=8)
    words = [word for word in normalize_text(line).lower().split() if rng.random() < 0.8]
    output = " ".join(words + rng.choices(words or ["ka"], k=2))
    assert_each_expression_once(expressions, restore_spans(output, mark_spans(line)).fill_spans())


def test_tags_and_positional_formats_return_to_source_order():
    source = mark_spans("Give <b>%s</b> to %d or {a} and {b}")
    translation = restore_spans("{b} {a} %d ka </b> %s <b> pe", source)
    assert restore_markup_order(translation, source).fill_spans() == "{b} {a} %s ka <b>%d</b> pe"


@pytest.mark.parametrize(
    ("order", "expected"),
    [((2, 3, 0, 1), "<i> </i> <b> </b>"), ((2, 0, 3, 1), "<b> </b> <i> </i>")],
)
def test_tags_are_reordered_only_if_they_still_nest(order, expected):
    source = mark_spans("<b>king</b> helps <i>farmer</i>")
    translation = source._replace(spans=tuple(source.spans[index] for index in order))
    spans = restore_markup_order(translation, source).spans
    assert " ".join(span.text for span in spans) == expected


@pytest.mark.parametrize("word", ["গেছে", "किये", "ꯆꯠꯂꯤ"])
def test_inserted_span_does_not_separate_a_final_vowel_sign(word):
    translation = restore_spans(f"{word}।", mark_spans("They sold 25"))
    assert translation.fill_spans() == f"{word} 25।"
