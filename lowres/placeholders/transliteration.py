"""Transliteration of names and loanwords, with rules mined from the training pairs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from lowres.placeholders.phonetics import get_phonetic_key

# With fewer word pairs, too many letters would have no rule.
MIN_TRANSLITERATION_PAIRS = 200
# The features of a rule's context, in order: a part of the word, then its neighbors.
_CONTEXT_OFFSETS = (0, 1, -1, 2, -2, 3, -3)
# Witten-Bell smoothing: the weight of the shorter context, per distinct spelling in the longer.
_SMOOTHING = 3
_MIN_CONSONANTS = 3
_MAX_ENDING_CONSONANTS = 2
# An English word may occur this many times per co-occurrence with its transliteration.
_MAX_COUNT_RATIO = 20
_MAX_SHORT_WORD_COUNT_RATIO = 3
# Out of 100: the minimum similarity to an English word, and the cost per consonant of an ending.
_MIN_SIMILARITY = 80
_ENDING_COST = 7


class _Example(NamedTuple):
    context: list[str]
    spelling: str


def mine_transliteration_pairs(pairs: Iterable[tuple[set[str], set[str]]]) -> dict[str, str]:
    """Map English words to the foreign words with equal consonants that they co-occur with.

    Each of `pairs` has the English and the foreign words of a sentence pair.
    """
    get_consonants = cache(lambda word: get_phonetic_key(word)[0])
    pair_counts: Counter[tuple[str, str]] = Counter()
    word_counts: Counter[str] = Counter()
    for english_words, foreign_words in pairs:
        word_counts.update(english_words | foreign_words)
        foreign_by_consonants = defaultdict(list)
        for word in foreign_words:
            if not word.isascii() and len(get_consonants(word)) > 1:
                foreign_by_consonants[get_consonants(word)].append(word)
        pair_counts.update(
            (english, foreign)
            for english in filter(str.isascii, english_words)
            for foreign in foreign_by_consonants[get_consonants(english)]
        )
    transliterations = {}
    # The last pair wins: the most frequent, and of equals the one without an ending.
    for pair in sorted(pair_counts, key=lambda pair: (pair_counts[pair], -len(pair[1]), pair)):
        english, foreign = pair
        count = pair_counts[pair]
        is_short = len(get_consonants(english)) < _MIN_CONSONANTS
        max_ratio = _MAX_SHORT_WORD_COUNT_RATIO if is_short else _MAX_COUNT_RATIO
        if 2 * count >= word_counts[foreign] and count * max_ratio >= word_counts[english]:
            transliterations[english] = foreign
    return transliterations


def _build_contexts(parts: Sequence[str]) -> Iterator[list[str]]:
    """Yield the features of each of a word's `parts`, the most informative first."""
    for index, part in enumerate(parts):
        # 0 is a word-initial vowel, which has its own letters in Indic scripts; 1 is a consonant
        # and 2 any other vowel. These values are stored in the rules' keys.
        part_type = 2 - index % 2 if index else 0
        neighbors = (
            parts[index + offset] if 0 <= index + offset < len(parts) else "#"
            for offset in _CONTEXT_OFFSETS
        )
        yield [f"{part_type}{part[:1]}", *neighbors]


def learn_spelling_rules(word_pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Return a decision tree from contexts to spellings, learned from `word_pairs`.

    A context has a rule only if its spelling differs from that of its longest prefix with one.
    """
    examples = [
        _Example(context, spelling)
        for word, transliteration in word_pairs
        for context, spelling in zip(
            _build_contexts(get_phonetic_key(word)[1]),
            get_phonetic_key(transliteration)[1],
            strict=True,
        )
    ]
    return dict(_grow_tree(examples, 0, {}, ""))


def _grow_tree(
    examples: Sequence[_Example],
    depth: int,
    parent_probabilities: Mapping[str, float],
    parent_spelling: str,
) -> Iterator[tuple[str, str]]:
    groups = defaultdict(list)
    for example in examples:
        groups[example.context[depth]].append(example)
    for group in groups.values():
        counts = Counter(example.spelling for example in group)
        weight = _SMOOTHING * len(counts)
        probabilities = {
            spelling: (counts[spelling] + weight * parent_probabilities.get(spelling, 0))
            / (len(group) + weight)
            for spelling in (parent_spelling, *counts)
        }
        best_spelling = max(probabilities, key=probabilities.__getitem__)
        if best_spelling != parent_spelling:
            yield " ".join(group[0].context[: depth + 1]), best_spelling
        if depth < len(_CONTEXT_OFFSETS) and counts.keys() != {best_spelling}:
            yield from _grow_tree(group, depth + 1, probabilities, best_spelling)


@dataclass
class Transliterator:
    """Transliterates in one direction. The field names are the keys of `sounds.*.json`."""

    rules: dict[str, str]
    # Into English only: the words that it may write, by their consonant classes.
    english: dict[str, list[str]]

    def transliterate(self, word: str) -> str:
        """Return `word` in the target script, by the longest matching rule for each part."""

        def apply_rules(context: list[str]) -> str:
            keys = (" ".join(context[:depth]) for depth in range(len(context), 0, -1))
            return next((self.rules[key] for key in keys if key in self.rules), "")

        return "".join(map(apply_rules, _build_contexts(get_phonetic_key(word.lower())[1])))

    def back_transliterate(self, word: str) -> str | None:
        """Return the English word that `word` spells, possibly with an ending, or None."""
        from rapidfuzz.fuzz import ratio

        consonants, parts = get_phonetic_key(word)
        best_score: float = _MIN_SIMILARITY
        best_word = None
        for ending_length in range(_MAX_ENDING_CONSONANTS + 1):
            stem_length = max(len(consonants) - ending_length, 0)
            if candidates := self.english.get(consonants[:stem_length]):
                spelling = self.transliterate("".join(parts[: 2 * stem_length + 1]))
                bonus = stem_length - ending_length * _ENDING_COST
                for candidate in candidates:
                    if (score := ratio(spelling, candidate.lower()) + bonus) > best_score:
                        best_score = score
                        best_word = candidate
        return best_word


def train_transliterators(
    transliterations: Mapping[str, str], english_words: Iterable[str]
) -> tuple[Transliterator, Transliterator]:
    """Return the models from and into English. Ties among `english_words` go to the first."""
    words_by_consonants = defaultdict(list)
    for word in filter(str.isascii, english_words):
        if len(consonants := get_phonetic_key(word.lower())[0]) >= _MIN_CONSONANTS:
            words_by_consonants[consonants].append(word)
    reversed_pairs = ((foreign, english) for english, foreign in transliterations.items())
    return (
        Transliterator(learn_spelling_rules(transliterations.items()), {}),
        Transliterator(learn_spelling_rules(reversed_pairs), words_by_consonants),
    )
