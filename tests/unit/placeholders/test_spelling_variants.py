"""Sources whose contractions or accents differ from those of the training pairs."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from masking_support import build_masker

from lowres.languages import ENGLISH, Direction, find_language
from lowres.placeholders.masking import PlaceholderMasker
from lowres.placeholders.spelling_variants import SpellingNormalizer
from lowres.run.layout import DataLayout
from lowres.text.marked_text import mark_spans

KHASI_COUNTS = {"ïa": 900, "ia": 2, "ïoh": 50, "khlaiñ": 9, "phi": 500, "sa": 40, "sá": 30}


def learn_masker(directory, code, word_counts, listed_words=()):
    normalizer = SpellingNormalizer.learn(find_language(code), Counter(word_counts))
    target_code = "lus" if code == "en" else "en"
    tables = {"forms": vars(normalizer), "words": dict.fromkeys(listed_words, "x")}
    return build_masker(directory, code, target_code, sorted(word_counts), **tables)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I don't know, and he COULDN'T.", "I do not know, and he COULD not."),
        ("We won't go, so let's say she can't.", "We will not go, so let us say she can not."),
        ("It's Tom's, I'm sure; they've gone.", "It is Tom's, I am sure; they have gone."),
        ("You'd say Mary'll come.", "You would say Mary will come."),
        ("O'Neil ain't here at 5 o'clock: 'd' is.", "O'Neil ain't here at 5 o'clock: 'd' is."),
    ],
)
def test_contractions_are_expanded(tmp_path, text, expected):
    assert learn_masker(tmp_path, "en", {"not": 90, "t": 1}).normalize_spelling(text) == expected


def test_contractions_remain_if_frequent_in_training_or_not_english(tmp_path):
    english_masker = learn_masker(tmp_path, "en", {"not": 90, "t": 60})
    assert english_masker.normalize_spelling("I don't") == "I don't"
    assert learn_masker(tmp_path, "kha", KHASI_COUNTS).normalize_spelling("i'm") == "i'm"


def test_line_without_accents_gets_the_frequent_ones(tmp_path):
    masker = learn_masker(tmp_path, "kha", KHASI_COUNTS, listed_words=["khlain"])
    assert masker.normalize_spelling("Ia phi sa ioh ia") == "ïa phi sa ïoh ïa"
    for text in ("Phi ïoh ia", "Phi Ioh", "khlain", "phí ïa"):
        assert masker.normalize_spelling(text) == text
    assert masker.mask_source(mark_spans("www.ia.in/ioh")).is_copy


def test_accents_absent_from_training_are_dropped_from_training_words(tmp_path):
    masker = learn_masker(tmp_path, "lus", {"nen": 900, "jose": 9, "sâp": 1, "sap": 9})
    assert masker.normalize_spelling("Nên sâp nên José café") == "nen sâp nen José café"


@given(st.text("aiïnñ ohp'Té.1", max_size=30))
def test_run_without_tables_leaves_spelling_unchanged(tmp_path_factory, text):
    layout = DataLayout(tmp_path_factory.getbasetemp())
    masker = PlaceholderMasker(layout, Direction(find_language("kha"), ENGLISH))
    assert masker.normalize_spelling(text) == text
