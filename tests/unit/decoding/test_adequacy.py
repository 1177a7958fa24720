"""Lexicon-guided masking, and the repair of omitted and invented words."""

from collections import Counter
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lowres.decoding.adequacy import AdequacyRepair
from lowres.decoding.search import Hypothesis, select_best_hypothesis
from lowres.languages import find_language, get_directions
from lowres.placeholders.bilingual_lexicon import Lexicon, WordEntry
from lowres.placeholders.lexical_lookup import LexicalLookup
from lowres.text.patterns import WORD
from lowres.text.special_tokens import NUMBER_PLACEHOLDERS, PLACEHOLDERS, WORD_PLACEHOLDERS
from lowres.text.vocabulary import VOCABULARY_FILE, Vocabulary, train_vocabulary

# Each word's count in the pairs and in monolingual text.
ENGLISH_COUNTS = {
    "the": (900_000, 900_000), "God": (900, 5), "water": (200, 200),
    "gates": (200, 200), "long": (200, 200),
    "farmers": (10, 30), "commission": (90, 90), "history": (0, 30), "chronicles": (20, 0),
}  # fmt: skip
FOREIGN_COUNTS = {
    "chu": (900_000, 900_000), "Pathian": (900, 5), "tui": (200, 200), "kawngka": (200, 5),
    "loneitu": (10, 30), "commission": (0, 90), "long": (900, 200), "sei": (200, 30),
}  # fmt: skip
LINKS = {
    "god": {"pathian": 800},
    "water": {"tui": 180},
    "gates": {"kawngka": 180},
    "farmers": {"loneitu": 9},
    "long": {"sei": 150},
}
DIRECTIONS = get_directions(find_language("lus"))


def build_entries(counts):
    filler = {f"filler{index}": WordEntry("filler", 5, 500) for index in range(30)}
    filler |= {f"rare{index}": WordEntry("rare", 1, 40) for index in range(900)}
    return filler | {form.lower(): WordEntry(form, *pair) for form, pair in counts.items()}


LEXICON = Lexicon(build_entries(ENGLISH_COUNTS), build_entries(FOREIGN_COUNTS), LINKS)


@pytest.fixture(scope="module")
def vocabulary(tmp_path_factory):
    directory = tmp_path_factory.mktemp("vocabulary")
    lines = [" ".join([*ENGLISH_COUNTS, *FOREIGN_COUNTS]).lower()]
    train_vocabulary({"lus": lines}, 400, directory / VOCABULARY_FILE, True)
    return Vocabulary(directory)


def repair_outputs(vocabulary, source, outputs):
    """Return the repaired `outputs`, which start with equal scores, and the best of them."""
    pieces = [[*vocabulary.encode(output), vocabulary.end] for output in outputs]
    hypotheses = [Hypothesis(entry, -len(entry), True) for entry in pieces]
    search = SimpleNamespace(generate=lambda *_: [hypotheses])
    repair = AdequacyRepair(search, vocabulary, LexicalLookup(LEXICON, DIRECTIONS[0]))
    (repaired,) = repair.generate([["<2lus>", *vocabulary.encode_source(source)]], 5, False)
    texts = [vocabulary.detokenize(hypothesis.text_pieces) for hypothesis in repaired]
    return texts, repaired.index(select_best_hypothesis(repaired, 1))


def find_replacements(lookup, sentence, rare_word_threshold=0):
    matches = WORD.finditer(sentence)
    replacements = {m[0]: lookup.find_replacement(m, rare_word_threshold) for m in matches}
    return {word: replacement for word, replacement in replacements.items() if replacement}


@pytest.mark.parametrize(
    ("sentence", "threshold", "expected"),
    [
        ("The long water gates", 0, {}),
        ("The water, the Gates, the commission", 0, {"Gates": "Gates", "commission": "commission"}),
        ("The Long Water Gates", 0, {}),
        ("The farmers", 4, {}),
        ("The farmers", 16, {"farmers": "loneitu"}),
        ("The 4th microchip", 0, {"microchip": "microchip"}),
    ],
)
def test_names_and_loanwords_are_copied_and_rare_words_looked_up(sentence, threshold, expected):
    assert find_replacements(LexicalLookup(LEXICON, DIRECTIONS[0]), sentence, threshold) == expected


def test_a_sentence_from_the_domain_of_the_pairs_is_left_to_the_model(vocabulary):
    lookup = LexicalLookup(LEXICON, DIRECTIONS[0])
    assert find_replacements(lookup, "God, the Gates, the farmers", 16) == {}
    assert repair_outputs(vocabulary, "The God water.", ["Pathian chu."])[0] == ["Pathian chu."]


def test_an_unknown_word_becomes_its_english_cognate():
    lookup = LexicalLookup(LEXICON.reverse, DIRECTIONS[1])
    assert find_replacements(lookup, "Tui histori chu") == {"histori": "history"}


def test_nothing_is_copied_into_another_script():
    lookup = LexicalLookup(LEXICON, get_directions(find_language("as"))[0])
    assert find_replacements(lookup, "The commission, the Gates, the microchip") == {}


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("Loneitu chu tui.", "Loneitu chu tui."),
        ("Loneitu chu.", "Loneitu tui chu."),
        ("Loneitu chu Pathian.", "Loneitu chu tui."),
        ("Loneitu chu tui Pathian.", "Loneitu chu tui."),
        ("Pathian, loneitu tui.", "loneitu tui."),
    ],
)
def test_omitted_words_are_inserted_and_invented_words_removed(vocabulary, output, expected):
    assert repair_outputs(vocabulary, "The farmers water.", [output])[0] == [expected]


def test_a_hypothesis_that_needs_no_repair_ranks_first(vocabulary):
    outputs = ["Loneitu chu.", "Loneitu tui Pathian.", "Tui chu loneitu."]
    assert repair_outputs(vocabulary, "The farmers water.", outputs)[1] == 2


TOKENS = [",", ".", NUMBER_PLACEHOLDERS[0], *WORD_PLACEHOLDERS[:2]]


@given(
    st.lists(st.sampled_from([*ENGLISH_COUNTS, *TOKENS]), min_size=1, max_size=12),
    st.lists(st.sampled_from([*FOREIGN_COUNTS, *TOKENS]), max_size=12),
)
def test_repair_preserves_placeholders_and_covers_the_source(vocabulary, source, output):
    (repaired,), _ = repair_outputs(vocabulary, " ".join(source), [" ".join(output)])
    assert Counter(filter(PLACEHOLDERS.__contains__, repaired)) == Counter(
        filter(PLACEHOLDERS.__contains__, output)
    )
    is_in_domain = "God" in source or "chronicles" in source
    assert "water" not in source or is_in_domain or "tui" in repaired.lower()
