import random
import string

import pytest
from support import write_text_lines

from lowres.config.schema import Recipe
from lowres.corpus import cleaning
from lowres.corpus.decontamination import (
    ContaminationDetector,
    collect_held_out_keys,
    count_lines_in_training,
)
from lowres.corpus.near_duplicates import NearDuplicateIndex
from lowres.corpus.preprocessing import write_datasets
from lowres.languages import ENGLISH, find_language
from lowres.readers import read_corpus
from lowres.readers.escapes import unescape_text
from lowres.text.normalization import make_match_key, normalize_text

VERSE = "And the veil of the temple was torn in two from the top to the bottom."
VERSE_VARIANT = "And the vail of the temple was rent in twain from the top to the bottom."


def is_contaminated(held_out_line, training_line):
    detector = ContaminationDetector(frozenset(collect_held_out_keys([held_out_line], ENGLISH)))
    keys = [make_match_key(normalize_text(training_line))]
    return bool(detector.find_contaminated(keys) or detector.find_near_duplicates([keys]))


def generate_text(rng, length):
    return "".join(rng.choices(string.ascii_lowercase, k=length))


def generate_sentences(count, seed):
    rng = random.Random(seed)
    return [
        " ".join(generate_text(rng, 5) for _ in range(7)).capitalize() + "." for _ in range(count)
    ]


def write_corpus(directory, code, **english_by_split):
    for split, lines in english_by_split.items():
        write_text_lines(directory / f"{split}.en", lines)
        if split != "mono":
            write_text_lines(
                directory / f"{split}.{code}", generate_sentences(len(lines), code + split)
            )
    return read_corpus([directory], find_language(code))


@pytest.mark.parametrize(
    ("held_out_line", "training_line"),
    [
        (VERSE, VERSE_VARIANT),
        (VERSE, "And tlie veil of the ternple was tom in two frorn the top to the bottorn."),
        (VERSE, f"51 {VERSE.replace('veil', 'vail')} The earth quaked and the rocks were split."),
        ("What is your favourite colour?", "What is your favorite color?"),
        ("The bus left at 10 this morning.", "The bus 1eft at 10 this rnorning."),
        (f"{VERSE} {VERSE_VARIANT} Mark 15:38", f"{VERSE} {VERSE_VARIANT} Mark 15:37, 38"),
        ("I won't go.", "I will not go."),
        ("We are late.", "We're late."),
        ("He said, &quot; Go . &quot;", 'He said, "Go."'),
    ],
)
def test_variant_of_a_held_out_line_is_contaminated(held_out_line, training_line):
    assert is_contaminated(held_out_line, training_line)


@pytest.mark.parametrize(
    ("held_out_line", "training_line"),
    [
        (VERSE, "And the door of the temple was shut, and the people stood at the bottom."),
        ("The goat is very big.", "The goat is very small."),
        ("He is here.", "She is here."),
        ("There were 41 new cases on 3 May.", "There were 57 new cases on 4 May."),
        ("He went to the market.", "Yesterday he went to the market, and bought a goat there."),
    ],
)
def test_different_sentence_is_not_contaminated(held_out_line, training_line):
    assert not is_contaminated(held_out_line, training_line)


def test_index_finds_every_text_with_five_percent_noise_and_no_unrelated_text():
    rng = random.Random(0)
    references = [generate_text(rng, rng.randint(20, 300)) for _ in range(1000)]
    texts = []
    for reference in references:
        characters = list(reference)
        for index in rng.sample(range(len(reference)), len(reference) // 20):
            characters[index] = generate_text(rng, rng.randint(0, 1))
        texts += ["".join(characters), generate_text(rng, len(reference)), ""]
    matches = {(m.text_index, m.reference) for m in NearDuplicateIndex(references).search(texts)}
    assert matches == {(3 * index, reference) for index, reference in enumerate(references)}


def test_near_duplicates_are_removed_across_languages_and_from_monolingual_text(tmp_path):
    khasi = write_corpus(tmp_path / "kha", "kha", train=generate_sentences(30, 0), valid=[VERSE])
    mizo = write_corpus(
        tmp_path / "lus",
        "lus",
        train=[*generate_sentences(30, 1), VERSE_VARIANT],
        valid=generate_sentences(1, 2),
        mono=[f"It was noon. {VERSE_VARIANT} Then the earth shook."],
    )
    _, summary = write_datasets({tmp_path / "a": khasi, tmp_path / "b": mizo}, Recipe())
    assert summary.pairs.drop_counts == {cleaning.NEAR_DUPLICATE: 1}
    assert summary.monolingual["en"].drop_counts == {cleaning.NEAR_DUPLICATE: 1}
    assert summary.monolingual["en"].sentence_count == 2
    assert "vail" not in (tmp_path / "b/train.en").read_text()


def test_lines_in_training_are_counted_when_joined_split_or_respelled(tmp_path):
    corpus = write_corpus(
        tmp_path / "data",
        "kha",
        train=[*generate_sentences(30, 0), VERSE, "The dog barked.", "Rain fell. We ran home."],
        valid=generate_sentences(1, 1),
        mono=["The cat slept all day."],
    )
    write_datasets({tmp_path / "out": corpus}, Recipe())
    expected_counts = {
        "THE DOG BARKED": 1,
        "The dog barked. The cat slept all day.": 1,
        "We ran home.": 1,
        VERSE_VARIANT: 1,
        "Rain fell. Nobody in the village had expected it so early in the year.": 0,
        "": 0,
    }
    counts = {
        line: count_lines_in_training(tmp_path / "out", ENGLISH, [line]) for line in expected_counts
    }
    assert counts == expected_counts


@pytest.mark.parametrize(
    ("escaped", "expected"),
    [
        ("isn &apos;t &quot; so &quot;", 'isn \'t " so "'),
        ("&#91; a &#124; b &#93; &lt;c&gt;", "[ a | b ] <c>"),
        ("caf&eacute; &#x2019; &amp;quot;", 'café ’ "'),
        ("salt & amp ; pepper &amp; quot ;", 'salt & pepper "'),
        ("well @-@ known", "well-known"),
        ("two&#10;lines", "two lines"),
        ("R&D; AT&T ?a=1&copy=2 &notes; bread & not ; x",) * 2,
    ],
)
def test_unescape_text(escaped, expected):
    assert unescape_text(escaped) == expected
