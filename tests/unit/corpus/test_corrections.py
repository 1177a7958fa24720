"""Reading, cleaning and upsampling the corrections that `lowres serve` stores."""

import shutil

import pytest
from support import write_text_lines

from lowres import LowresError
from lowres.config.sections import DataConfig
from lowres.corpus import cleaning
from lowres.corpus.corrections import list_corrections
from lowres.languages import find_language, get_directions
from lowres.readers import read_corpus
from lowres.server.corrections import append_correction, get_corrections_path

MIZO = find_language("lus")
FROM_ENGLISH, INTO_ENGLISH = get_directions(MIZO)


@pytest.fixture
def clean_with(tmp_path):
    """Return a function that cleans 20 pairs together with the corrections that it is given."""
    names = [f"{first}{second}" for first in "bdfgk" for second in ("ala", "eri", "omu", "unta")]
    write_text_lines(tmp_path / "data/train.en", [f"He is with {name}." for name in names])
    write_text_lines(tmp_path / "data/train.lus", [f"{name} hnenah a awm." for name in names])

    def clean_corpus(*corrections):
        for correction in corrections:
            append_correction(tmp_path / "corrections", *correction)
        corpus = read_corpus([tmp_path / "data", tmp_path / "corrections"], MIZO)
        return cleaning.clean_corpus(corpus, DataConfig())

    return clean_corpus


def list_corrected_pairs(cleaned):
    return [pair.sides for pair in list_corrections(cleaned)]


@pytest.mark.parametrize("name", ["fixes.jsonl", "test-notes.jsonl", "mono.en.json"])
def test_corrections_are_external_training_data_under_any_name(tmp_path, name):
    append_correction(tmp_path, INTO_ENGLISH, "Ka lawm e.", "Thank you.")
    path = shutil.move(get_corrections_path(tmp_path, INTO_ENGLISH), tmp_path / name)
    (text,) = read_corpus([path], MIZO).pairs
    assert (text.split, text.is_external) == ("train", True)
    assert text.get_complete_pairs() == [("Thank you.", "Ka lawm e.")]
    assert text.correction_source_sides == {1: 1}


def test_corrections_of_another_language_are_not_used(tmp_path):
    append_correction(tmp_path, FROM_ENGLISH, "Thank you.", "Ka lawm e.")
    khasi = find_language("kha")
    assert read_corpus([tmp_path], khasi).pairs == []
    with pytest.raises(LowresError, match="no Khasi corrections"):
        read_corpus([get_corrections_path(tmp_path, FROM_ENGLISH)], khasi)


def test_latest_correction_of_a_source_wins(clean_with):
    cleaned = clean_with(
        (FROM_ENGLISH, "Thank you.", "Lawmthu."),
        (FROM_ENGLISH, "Thanks.", "Ka lawm e."),
        (FROM_ENGLISH, "thank you .", "Ka lawm e."),
    )
    assert [english for english, _ in list_corrected_pairs(cleaned)] == ["Thanks.", "thank you."]


def test_correction_replaces_the_corpus_translation_of_its_source(clean_with):
    retained = clean_with((FROM_ENGLISH, "Yes.", "Aw.")).get_retained_pairs()[0]
    cleaned = clean_with((INTO_ENGLISH, retained.foreign, "They are together."))
    pairs = [
        pair.sides for pair in cleaned.get_retained_pairs() if pair.foreign == retained.foreign
    ]
    assert pairs == [("They are together.", retained.foreign)]


@pytest.mark.parametrize(
    "pair", [("Aizawl", "Aizawl"), ("Hi.", "Chibai, i dam em, i chhungte pawh an dam tha em maw?")]
)
def test_statistical_filters_keep_a_correction(clean_with, pair):
    assert list_corrected_pairs(clean_with((FROM_ENGLISH, *pair))) == [pair]


def test_corrections_neither_enter_nor_leak_the_validation_set(clean_with):
    valid = clean_with((FROM_ENGLISH, "Yes.", "Aw.")).valid
    numbered = [(FROM_ENGLISH, f"Page {number}.", f"Phek {number}.") for number in range(50)]
    cleaned = clean_with((FROM_ENGLISH, valid[0][0], "A dang."), *numbered)
    assert cleaned.valid == valid
    assert valid[0][0] not in [pair.english for pair in cleaned.get_retained_pairs()]
