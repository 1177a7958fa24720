import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lowres.languages import find_language
from lowres.text.casing import copy_name_case, mark_case, restore_case
from lowres.text.normalization import normalize_text
from lowres.text.orthography import Orthography
from lowres.text.sentence_splitting import split_sentences

COMPOSED = "\u09df"
DECOMPOSED = "\u09af\u09bc"


@pytest.mark.parametrize(
    ("natural", "typed"),
    [
        ("I don't, no.", "I don ' t , no ."),
        ("I don't, no.", "I do n’t ,no."),
        ("the child's toy (red)!", "the child 's toy ( red ) !"),
        ('He said, "Go home."', "He said , “ Go home . ”"),
        ('He said, "Go" and left', 'He said , " Go " and left'),
        ("the sons' wives", "the sons ’ wives"),
        (f"হ{DECOMPOSED} 2019।", f"হ{COMPOSED} ২০১৯ ৷"),
        ("ল'ৰা", "ল ’ ৰা"),
        ("ꯑꯃ 42꯫", "ꯑꯃ ꯴꯲ ꯫"),
        ("a b c", "\ufeffa\u00a0 b\x07\tc\u200b"),
        ("an hawng. Workshop hi", "an hawng.Workshop hi"),
    ],
)
def test_variants_have_the_same_normalized_form(natural, typed):
    assert normalize_text(typed) == natural
    assert normalize_text(natural) == natural


@pytest.mark.parametrize(
    "text",
    [
        "ক্\u200cষ র\u200d্য",
        "ৰ ৱ ল'ৰা দু:খ",
        "3.5% of 1,000 at 10:30",
        "https://a.in/b?c=d,e now",
        "U.S. wait...",
    ],
)
def test_normalized_text_is_unchanged(text):
    assert normalize_text(text) == text


WORDS = st.sampled_from(
    ["ka", "Delhi", "ïew", f"হ{DECOMPOSED}", "ল'ৰা", "don't", "dog's", "2019", "3.5", "a-b"]
)
PHRASES = st.lists(WORDS, min_size=1, max_size=3).map(" ".join)
CLAUSES = st.tuples(PHRASES, st.sampled_from(["{}", '"{}"', "({})", "{},", "{};", '"{}?"']))
SENTENCES = st.lists(CLAUSES.map(lambda pair: pair[1].format(pair[0])), min_size=1, max_size=4).map(
    lambda clauses: "So " + " ".join(clauses) + " end."
)
STYLES = [
    lambda line: re.sub(r"([,;?)]|\.$)", r" \1", line).replace("(", "( "),
    lambda line: re.sub(r'(?<= )"', "“", line).replace('"', "”").replace("'", "’"),
    lambda line: line.replace(DECOMPOSED, COMPOSED).replace("ï", "i\u0308"),
    lambda line: line.translate(str.maketrans("0123456789", "০১২৩৪৫৬৭৮৯")),
]


@given(st.lists(SENTENCES, min_size=1, max_size=4), st.sets(st.sampled_from(range(len(STYLES)))))
def test_any_consistent_style_is_restored_exactly(natural, style_indices):
    styled = natural
    for index in sorted(style_indices, reverse=True):
        styled = list(map(STYLES[index], styled))
    assert [normalize_text(line) for line in styled] == natural
    assert list(map(Orthography.learn(styled).apply, natural)) == styled


@given(st.text())
def test_case_marks_round_trip(text):
    text = normalize_text(text)
    assert restore_case(mark_case(text)) == text


@given(st.text("aAbBßİǅ '.1\u0301", max_size=12))
def test_case_marks_round_trip_special_casing(text):
    assert restore_case(mark_case(text)) == text


def test_digits_in_latin_words_stay_ascii():
    assert Orthography(zero="০").apply("COVID-19 2020গী 10cm") == "COVID-19 ২০২০গী 10cm"


def test_first_word_and_copied_names_are_capitalized():
    assert Orthography().apply('"go home."') == '"Go home."'
    assert copy_name_case("He went to Aizawl by car", "aizawl ah a kal") == "Aizawl ah a kal"


@pytest.mark.parametrize(
    ("lang", "sentences"),
    [
        ("en", ["Dr. Rao paid Rs. 3.5 to J. Singh.", '"Why?"', "He left."]),
        ("lus", ["An kal a.", "Pu C. Sanga a lo thleng."]),
        ("as", ['সি ক\'লে, "আহা।"', "মই গ'লোঁ।"]),
        (
            "en",
            ["1. Wash it.", "He said no.", "See No. 5 of Jan. 3.", "12 men came in 2019.", "Go."],
        ),
        ("as", ["সি আহিল ২০১৯।", "ডা. এম. কে. দাস গ'ল॥", "আহা।"]),
        ("en", ["Go home.", "is it far?", '"Why?" he said, etc. and so on | really.']),
        ("as", ["সি আহিল |", "মই গ'লোঁ |"]),
        ("en", ["iv. Read it (Chron. 2:4).", "Then rest."]),
        ("mni", ["মহাক এম. কে. সিংহনি.", "ঐ চৎলি."]),
        ("mtei", ["ꯄ\uabedꯔꯤ ꯆꯠ\uabec ꯂꯤ꯫", "ꯃꯥ ꯈ\uabed ꯂꯥꯛꯏ꯫"]),
        ("mtei", ["ꯑꯩ ꯆꯠꯂꯤ꯫", "ꯃꯥ ꯂꯥꯛꯏ꯫"]),
    ],
)
def test_paragraph_is_split_into_sentences(lang, sentences):
    assert split_sentences(" ".join(sentences), find_language(lang)) == sentences
