"""A synthetic language for the demo and the tests: Bengali script, verb last, case suffixes."""

import random
from pathlib import Path
from typing import NamedTuple

from lowres.utils.files import write_lines

CODE = "demo"

_ANIMATE_NOUNS = """
    farmer teacher doctor weaver hunter singer driver student trader soldier nurse potter baker
    tailor painter dancer guard priest sailor cook king queen girl boy mother father sister brother
    uncle aunt friend neighbour stranger elder writer builder dog cat goat cow horse tiger monkey
    bird duck pig elephant rabbit snake frog
""".split()
_INANIMATE_NOUNS = """
    basket letter drum boat lamp book rope pot blanket ladder hammer mirror bottle flower stone
    shirt banana orange lemon apple egg coin ring bell flute net spoon plate chair table door window
    wheel map picture seed bag hat key pencil candle kettle bucket arrow shawl
""".split()
_LOCATIONS = """
    village market forest river school temple garden field valley kitchen hospital town station
    library office yard cave harbour farm camp shop tower museum factory meadow
""".split()
_ADJECTIVES = """
    old young small big tall short red green blue white black yellow new heavy quiet brave kind
    clever tired happy angry poor rich strange famous gentle proud thin strong slow clean dirty
    bright dark warm cold
""".split()
_VERBS = """
    help call follow visit paint clean lift pull kick cook open want need like love move count thank
    greet guard pick mark check cover borrow collect deliver describe discover protect remember
    repair return select show support test trust warn weigh
""".split()
_ADVERBS = """
    today yesterday tomorrow again often quickly slowly quietly together early
""".split()
_CASE_SUFFIXES = {"in": "তে", "near": "পাশ", "from": "থক", "with": "দিয়া"}
_CONSONANTS = "কখগচজটডতদনপবমরলশসহ"
_VOWEL_SIGNS = ("", "া", "ি", "ু", "ে", "ো")


def _generate_lexicon() -> dict[str, str]:
    """Return a distinct random word of the demo language for each English word."""
    rng = random.Random(1)
    nouns = [*_ANIMATE_NOUNS, *_INANIMATE_NOUNS, *_LOCATIONS]
    english_words = dict.fromkeys([*nouns, *_ADJECTIVES, *_VERBS, *_ADVERBS])
    syllables = [consonant + vowel for consonant in _CONSONANTS for vowel in _VOWEL_SIGNS]
    foreign_words: dict[str, None] = {}
    while len(foreign_words) < len(english_words):
        foreign_words["".join(rng.choices(syllables, k=rng.choice((2, 3))))] = None
    return dict(zip(english_words, foreign_words, strict=True))


_LEXICON = _generate_lexicon()


class _NounPhrase(NamedTuple):
    english: str
    foreign: str
    is_plural: bool


def _generate_noun_phrase(rng: random.Random, nouns: list[str], case_suffix: str) -> _NounPhrase:
    noun = rng.choice(nouns)
    is_plural = rng.random() < 0.3
    adjectives = rng.sample(_ADJECTIVES, rng.choice((0, 0, 1)))
    english = ["the", *adjectives, f"{noun}s" if is_plural else noun]
    foreign = [_LEXICON[adjective] for adjective in adjectives]
    foreign.append(_LEXICON[noun] + ("গুল" if is_plural else "") + case_suffix)
    return _NounPhrase(" ".join(english), " ".join(foreign), is_plural)


def generate_sentence_pair(rng: random.Random) -> tuple[str, str]:
    """Return an English sentence drawn with `rng`, and its translation."""
    subject = _generate_noun_phrase(rng, _ANIMATE_NOUNS, "")
    direct_object = _generate_noun_phrase(rng, _ANIMATE_NOUNS + _INANIMATE_NOUNS, "কে")
    verb = rng.choice(_VERBS)
    english_verb, tense_suffix = rng.choice(
        [
            (verb if subject.is_plural else f"{verb}s", "ছে"),
            (f"{verb.removesuffix('e')}ed", "ল"),
            (f"will {verb}", "বে"),
            (f"did not {verb}", "ল না"),
        ]
    )
    english = [subject.english, english_verb, direct_object.english]
    foreign = [subject.foreign, direct_object.foreign, _LEXICON[verb] + tense_suffix]
    if rng.random() < 0.5:
        preposition = rng.choice(list(_CASE_SUFFIXES))
        nouns = _INANIMATE_NOUNS if preposition == "with" else _LOCATIONS
        adjunct = _generate_noun_phrase(rng, nouns, _CASE_SUFFIXES[preposition])
        english.append(f"{preposition} {adjunct.english}")
        foreign.insert(1, adjunct.foreign)
    if rng.random() < 0.3:
        adverb = rng.choice(_ADVERBS)
        english.append(adverb)
        foreign.insert(0, _LEXICON[adverb])
    return f"{' '.join(english).capitalize()}.", f"{' '.join(foreign)}।"


def write_demo_corpus(directory: Path, pairs: int = 8000, held_out: int = 200) -> None:
    """Write a corpus to `directory`, with test sources that have no references under `tests/`.

    The training and monolingual files have `pairs` lines, and the other files `held_out` lines.
    """
    rng = random.Random(2)
    line_counts = {"train": pairs, "valid": held_out, "test": held_out, "mono": pairs}
    for split, count in line_counts.items():
        english, foreign = zip(*(generate_sentence_pair(rng) for _ in range(count)), strict=True)
        if split == "mono":
            foreign = tuple(generate_sentence_pair(rng)[1] for _ in range(count))
        write_lines(directory / f"{split}.en", english)
        write_lines(directory / f"{split}.{CODE}", foreign)
    for side, direction in enumerate((f"en-{CODE}", f"{CODE}-en")):
        sources = (generate_sentence_pair(rng)[side] for _ in range(held_out))
        write_lines(directory / "tests" / f"{direction}.txt", sources)
