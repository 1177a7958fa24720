"""Which parts of a sentence are replaced by placeholders."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from masking_support import build_masker, list_replacements

from lowres.placeholders.lexicon import build_rare_word_lexicon
from lowres.text.marked_text import mark_spans, replace_placeholders
from lowres.text.special_tokens import NUMBER_PLACEHOLDERS, PLACEHOLDER_PATTERN, WORD_PLACEHOLDERS


@pytest.fixture(scope="module")
def english_masker(tmp_path_factory):
    training_words = "the of at in and see cost rose".split()
    return build_masker(tmp_path_factory.mktemp("tables"), "en", "lus", training_words)


def mask_with_underscores(masker, line):
    return re.sub(PLACEHOLDER_PATTERN, "_", masker.mask_source(mark_spans(line)).text)


def test_protected_spans_and_unknown_names_are_masked(english_masker):
    line = "See www.a.in/b?c=1 at 10:30: the cost of H5N1 rose 1,200.5% in Nova Scotia."
    expected = ["www.a.in/b?c=1", "10:30", "H5N1", "1,200.5%", "Nova Scotia"]
    assert list_replacements(english_masker, line) == expected
    assert mask_with_underscores(english_masker, line) == "See _ at _: the cost of _ rose _ in _."


def test_unit_is_masked_with_its_number_but_an_ending_is_not(english_masker, tmp_path):
    line = "802.11a of 35mm at 70km/h in the 1960s, the 4th of 5in."
    expected = ["802.11a", "35mm", "70km/h", "1960", "4", "5"]
    assert list_replacements(english_masker, line) == expected
    for code, line in (("lus", "2016a 2.4Ghz"), ("mni", "2016দা 2.4Ghzনা")):
        masker = build_masker(tmp_path, code, "en", ["a"])
        assert list_replacements(masker, line) == ["2016", "2.4Ghz"]


def test_latin_name_is_masked_without_its_ending(tmp_path):
    masker = build_masker(tmp_path, "mni", "en", ["fbiনা"])
    line = "NASAগী FBIনা Nova Scotiaদা USশিংগী XDR-TBগী WiFi 4thদা"
    expected = ["NASA", "FBI", "Nova Scotia", "US", "XDR-TB", "WiFi", "4"]
    assert list_replacements(masker, line) == expected
    assert mask_with_underscores(masker, line) == "_গী _না _দা _শিংগী _গী _ _thদা"


@given(st.lists(st.sampled_from("the Aizawl 3 4.5 a@b.in x-ray ক 7th 9km/h".split()), max_size=6))
def test_unmasking_inverts_masking(english_masker, words):
    line = " ".join(words * 3)
    masked = english_masker.mask_source(mark_spans(line))
    assert replace_placeholders(masked.text, masked.replacements).fill_spans() == line
    assert not re.search(r"\d", masked.text)


def test_listed_translation_may_contain_digits(tmp_path):
    masker = build_masker(tmp_path, "en", "lus", ["of"], words={"dozen": "sawm leh 2"})
    masked = masker.mask_source(mark_spans("dozen of 10"))
    assert replace_placeholders(masked.text, masked.replacements).fill_spans() == "sawm leh 2 of 10"


def test_pair_is_masked_only_where_both_sides_have_the_whole_span(english_masker):
    number, word = NUMBER_PLACEHOLDERS[0], WORD_PLACEHOLDERS[0]
    source, target = english_masker.mask_pair("12 of Delhi and 5%, -3", "Delhi ah 125 leh 5%, 3")
    assert source == f"12 of {word} and {number}, -3"
    assert target == f"{word} ah 125 leh {number}, 3"


def test_rare_word_gets_its_most_frequent_link_in_its_true_case():
    sources = ["Sakei a", "sakei b", "sakei c", *["vai"] * 4, *["leh"] * 70]
    links = [("Sakei", "Tiger"), ("sakei", "tiger"), ("sakei", "lion"), ("vai", "chaff")]
    links += [("leh", "and")] * 70
    lexicon = build_rare_word_lexicon(sources, ["Tiger ran", "The tiger"], links)
    assert lexicon == {"sakei": (3, "tiger")}


def test_unknown_and_rarest_words_have_priority_for_placeholders(tmp_path):
    words = [f"a{letter}" for letter in "bcdefghijklm"]
    rare_words = {word: [count, word.upper()] for count, word in enumerate(words, 1)}
    masker = build_masker(tmp_path, "en", "lus", words, rare=rare_words)
    line = f"{', '.join(words)}, Aizawl"
    assert list_replacements(masker, line, 0) == ["Aizawl"]
    assert list_replacements(masker, line, 2) == ["AB", "AC", "Aizawl"]
    assert list_replacements(masker, line, 16) == [*map(str.upper, words[:8]), "Aizawl"]
