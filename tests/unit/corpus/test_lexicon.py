"""The bilingual lexicon and the pairs that are built with it, on a toy language."""

import random
from collections import Counter
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lowres.corpus.augmentation import WordAligner, make_augmented_pairs
from lowres.corpus.lexical_backtranslation import LexicalBacktranslator
from lowres.corpus.lexicon_learning import learn_lexicon
from lowres.languages import find_language, get_directions
from lowres.placeholders.bilingual_lexicon import Lexicon
from lowres.text.patterns import WORD
from lowres.text.special_tokens import PLACEHOLDERS

ENGLISH_WORDS = ["".join(letters) + "ng" for letters in product("bcdfg", "aeiou", "lmrs")]
TRANSLATIONS = {word: word[::-1] + "zo" for word in ENGLISH_WORDS} | {"God": "Pathian"}


@pytest.fixture(scope="module")
def pairs():
    """The foreign side has the words in reverse order, and a particle in place of the article."""
    rng = random.Random(0)
    sentences = [rng.sample(list(TRANSLATIONS), rng.randint(3, 7)) for _ in range(1500)]
    return [
        (f"The {' '.join(words)}.", f"{' '.join(TRANSLATIONS[word] for word in words[::-1])} chu.")
        for words in sentences
    ]


@pytest.fixture(scope="module")
def lexicon(pairs):
    return learn_lexicon(pairs)


def count_placeholders(text):
    return Counter(character for character in text if character in PLACEHOLDERS)


def test_every_translation_is_learned_in_both_directions(lexicon):
    assert {word: lexicon.translate_word(word) for word in TRANSLATIONS} == TRANSLATIONS
    assert [lexicon.reverse.translate_word(word) for word in TRANSLATIONS.values()] == [
        *TRANSLATIONS
    ]


def test_the_gloss_copies_unknown_words_numbers_and_punctuation(lexicon):
    assert lexicon.gloss_text("Balng, Gates 42 God!") == "gnlabzo, Gates 42 Pathian!"


def test_spelling_follows_the_monolingual_text(pairs):
    lexicon = learn_lexicon(pairs, foreign_text=["A Pathîan chu."] * 50)
    assert lexicon.translate_word("God") == "Pathîan"


def test_a_saved_lexicon_loads_in_either_direction(lexicon, tmp_path):
    lexicon.save(tmp_path / "lexicon.json")
    forward, backward = get_directions(find_language("lus"))
    assert Lexicon.load(tmp_path / "lexicon.json", forward).translate_word("God") == "Pathian"
    assert Lexicon.load(tmp_path / "lexicon.json", backward).translate_word("Pathian") == "God"


@pytest.mark.parametrize("corpus", [[], [("1", "2")], [("word " * 500, "thu")], [("Yes", "Aw")]])
def test_a_degenerate_corpus_gives_a_lexicon_that_copies(corpus):
    assert learn_lexicon(corpus).gloss_text("New words") == "New words"


def test_only_invented_content_words_are_unsupported(lexicon):
    output = "gnlabzo Pathian Gates chu."
    assert lexicon.find_unsupported_words("The balng Gates.", output) == ["Pathian"]
    assert lexicon.find_unsupported_words("The balng God Gates.", output) == []


@pytest.mark.parametrize(
    ("output", "expected"), [("Pathian gnlugzo", 1), ("Pathian", 0.5), ("", 0)]
)
def test_coverage_is_the_fraction_of_translated_content_words(lexicon, output, expected):
    assert lexicon.compute_coverage("The God gulng Gates", output) == expected


@given(
    st.lists(
        st.sampled_from([*ENGLISH_WORDS[:9], "Bill", "Gates", "42", "5%", ",", "the"]), max_size=40
    ),
    st.booleans(),
)
def test_a_glossed_pair_has_each_placeholder_once_on_both_sides(lexicon, words, shares_script):
    pair = LexicalBacktranslator(lexicon, ".", shares_script, True).make_pair(" ".join(words))
    source, target = pair or ("", "")
    assert count_placeholders(source) == count_placeholders(target)
    assert set(count_placeholders(target).values()) <= {1}
    assert not any(map(str.isdigit, source + target))


def test_without_placeholders_the_target_is_the_real_sentence(lexicon):
    text = "Bill Gates gulng 42 God."
    source, target = LexicalBacktranslator(lexicon, "।", True, False).make_pair(text)
    assert target == text
    assert {"gnlugzo", "Pathian"} <= set(WORD.findall(source))
    assert "Bill Gates" in source
    assert source.endswith("।")


def test_a_loanword_replaces_a_word_and_its_translation(pairs):
    augmented = make_augmented_pairs(WordAligner(pairs), ["loans"], ["Gates"])["loans"]
    assert len(augmented) > 1000
    for english, foreign in augmented:
        words = WORD.findall(english)[1:]
        assert "Gates" in words
        assert [TRANSLATIONS.get(word, word) for word in words[::-1]] == WORD.findall(foreign)[:-1]
