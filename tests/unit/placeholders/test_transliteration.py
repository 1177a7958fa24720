"""Transliteration of names and loanwords."""

import random
from itertools import cycle, islice

import pytest
from hypothesis import given
from hypothesis import strategies as st
from masking_support import list_replacements
from support import build_set_arguments, run_cli, write_text_lines

from lowres.experiments.demo_corpus import generate_sentence_pair
from lowres.placeholders.masking import PlaceholderMasker
from lowres.placeholders.phonetics import get_phonetic_key
from lowres.placeholders.transliteration import (
    Transliterator,
    learn_spelling_rules,
    mine_transliteration_pairs,
)
from lowres.run.run import Run

CONSONANTS = dict(zip("kgtdnpbmrls", "কগতদনপবমরলস", strict=True))
VOWELS = dict(zip("aiuo", "ািুো", strict=True))


def generate_name(rng):
    """Return a name in Latin and in Bengali script. Half the names start with a vowel."""
    latin, bengali = rng.choice([("", ""), ("", ""), ("i", "ই"), ("u", "উ")])
    for consonant in rng.sample(list(CONSONANTS), 3):
        vowel = rng.choice(list(VOWELS))
        latin += consonant + vowel
        bengali += CONSONANTS[consonant] + VOWELS[vowel]
    return latin, bengali


@pytest.mark.parametrize(
    ("english", "foreign"),
    [
        ("london", "লন্ডন"),
        ("station", "ষ্টেচন"),
        ("taxi", "টেক্সি"),
        ("hong", "হং"),
        ("krishna", "কৃষ্ণ"),
        ("guwahati", "গুৱাহাটী"),
        ("delhi", "दिल्ली"),
        ("manipur", "ꯃꯅꯤꯄꯨꯔ"),
    ],
)
def test_word_has_the_same_consonants_in_both_scripts(english, foreign):
    consonants, _ = get_phonetic_key(english)
    assert consonants
    assert get_phonetic_key(foreign)[0] == consonants


@given(st.text(st.characters(categories=["L", "M"], exclude_characters="x"), max_size=12))
def test_parts_cover_the_whole_word(word):
    consonants, parts = get_phonetic_key(word)
    assert "".join(parts) == word
    assert len(parts) == 2 * len(consonants) + 1


def test_chance_similarity_is_not_mined():
    pairs = [({"london", "rain"}, {"লন্ডন", "বৰষুণ"}), ({"linden"}, {"গছ"})]
    pairs += [({"tree", "many"}, {"মানুহ", "মন"}), *[({"mind"}, {"মন"})] * 3]
    assert mine_transliteration_pairs(pairs) == {"london": "লন্ডন"}


@pytest.mark.parametrize("step", [1, -1], ids=["from English", "into English"])
def test_rules_generalize_to_held_out_names(step):
    rng = random.Random(0)
    names = [generate_name(rng)[::step] for _ in range(500)]
    transliterator = Transliterator(learn_spelling_rules(names[:400]), {})
    for name, expected in names[400:]:
        assert transliterator.transliterate(name) == expected


def prepare_maskers(tmp_path, name_count):
    """Prepare a run whose pairs have `name_count` names, and return each direction's masker."""
    rng = random.Random(0)
    names = [generate_name(rng) for _ in range(name_count)]
    pairs = []
    for latin, bengali in islice(cycle(names), 600):
        english, foreign = generate_sentence_pair(rng)
        pairs.append((f"{english[:-1]} in {latin.title()}.", f"{bengali} {foreign}"))
    for side, code in enumerate(("en", "demo")):
        write_text_lines(tmp_path / f"data/train.{code}", [pair[side] for pair in pairs])
    write_text_lines(tmp_path / "data/mono.en", ["They went to Tilakkuram by boat."])
    options = ["--lang=demo", "--recipe=demo", "--data", tmp_path / "data"]
    run_cli("prepare", tmp_path / "run", *options, *build_set_arguments("extra.carry=1"))
    run = Run(tmp_path / "run")
    return [PlaceholderMasker(run.layout.data, direction) for direction in run.directions]


def test_transliteration_is_disabled_with_too_few_names(tmp_path):
    from_english, _ = prepare_maskers(tmp_path, 100)
    assert list_replacements(from_english, "The teacher helps Ubinakomi.") == []


def test_unknown_names_are_transliterated_in_both_directions(tmp_path):
    from_english, into_english = prepare_maskers(tmp_path, 600)
    assert list_replacements(from_english, "The teacher helps Ubinakomi in NATO.") == ["উবিনাকোমি"]
    assert list_replacements(from_english, "The teacherly king.") == []
    assert list_replacements(into_english, "তিলাকুরাম") == ["Tilakkuram"]
    assert list_replacements(into_english, "তিলাকুরামদা") == ["Tilakkuram"]
    assert list_replacements(into_english, "সোমিগুপালি") == []
