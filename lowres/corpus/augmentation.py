"""Data augmentation: more training pairs, derived from the real ones through word alignment."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import regex

from lowres.corpus.word_alignment import MAX_ALIGNED_PAIRS, find_stem_translations, get_stem
from lowres.placeholders.masking import (
    assign_placeholders,
    find_protected_spans,
    find_target_spans,
    mask_pairs,
)
from lowres.placeholders.span_selection import Span
from lowres.text.casing import capitalize_start
from lowres.text.patterns import CLAUSE_END_MARKS, FULL_STOPS, WORD
from lowres.text.special_tokens import NUMBER_PLACEHOLDERS, WORD_PLACEHOLDERS

Pair = tuple[str, str]
Link = tuple[Span, Span]

_CLAUSE_END = regex.compile(rf"[{CLAUSE_END_MARKS}] (?=\w)")
_MIN_CLAUSE_WORDS = 3
_MIN_CLAUSE_LINKS = 2
_MAX_CLAUSE_LENGTH_SKEW = 1.5
# The most frequent words carry the grammar and are never out of vocabulary, so they stay unmasked.
_FUNCTION_WORD_COUNT = 120
_MAX_MASKED_WORDS = 6
_MAX_LOANWORDS = 4
_NUMBER_WORDS = frozenset(
    "two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "twenty thirty forty fifty sixty seventy eighty ninety hundred thousand".split()
)
# Some corpora have almost no numbers, so this fraction of masked words gets number placeholders.
_NUMBER_PLACEHOLDER_RATE = 0.2


class AlignedPair(NamedTuple):
    """An English and a foreign sentence, and the words in them that translate each other."""

    sides: Pair
    links: list[Link]


def make_augmented_pairs(
    aligner: "WordAligner", kinds: Sequence[str], loanwords: Sequence[str] = ()
) -> dict[str, list[Pair]]:
    """Return the pairs of each of `kinds`, deterministically, from `aligner.aligned_pairs`.

    `short` pairs are single clauses. `carry` pairs have placeholders in place of some aligned
    words and protected spans. `loans` pairs have words drawn from `loanwords` on both sides.
    """
    rng = random.Random(0)
    aligned = aligner.aligned_pairs
    augmented = {}
    if "short" in kinds:
        clauses = (clause for pair in aligned for clause in split_aligned_clauses(pair))
        augmented["short"] = list(dict.fromkeys(clauses))
        if "carry" in kinds or "loans" in kinds:
            aligned = aligned + list(map(aligner.align_pair, augmented["short"]))
    if "carry" in kinds:
        augmented["carry"] = [
            masked for pair in aligned if (masked := aligner.mask_pair(pair, rng))
        ]
    if "loans" in kinds and loanwords:
        substituted = (aligner.insert_loanwords(pair, loanwords, rng) for pair in aligned)
        augmented["loans"] = list(filter(None, substituted))
    return augmented


class WordAligner:
    """Learns from normalized `pairs`, or an even sample of them, which become `aligned_pairs`."""

    def __init__(self, pairs: Sequence[Pair]) -> None:
        pairs = pairs[:: len(pairs) // MAX_ALIGNED_PAIRS + 1]
        english, foreign = zip(*pairs, strict=True)
        self._translations = find_stem_translations(english, foreign)
        self._get_stem = cache(get_stem)
        self._counts = Counter(word for line in english for word in WORD.findall(line.lower()))
        frequent = self._counts.most_common(min(_FUNCTION_WORD_COUNT, len(self._counts) // 20))
        self._function_words = {word for word, _ in frequent} - _NUMBER_WORDS
        self.aligned_pairs = list(map(self.align_pair, pairs))

    def _find_unique_stems(self, text: str) -> dict[str, Span]:
        """The span of each stem that occurs exactly once in `text`."""
        spans: dict[str, Span | None] = {}
        for word in WORD.finditer(text):
            stem = self._get_stem(word[0])
            spans[stem] = None if stem in spans else Span(word.start(), word.end(), word[0], False)
        return {stem: span for stem, span in spans.items() if span}

    def align_pair(self, pair: Pair) -> AlignedPair:
        """Return `pair` with its unambiguous one-to-one word links."""
        english, foreign = map(self._find_unique_stems, pair)
        links = [
            (span, foreign[translation])
            for stem, span in english.items()
            for translation in self._translations.get(stem, set()) & foreign.keys()
        ]
        return AlignedPair(pair, sorted(_filter_one_to_one(links)))

    def _list_content_links(self, pair: AlignedPair) -> list[Link]:
        return [
            link for link in pair.links if link[0].replacement.lower() not in self._function_words
        ]

    def mask_pair(self, pair: AlignedPair, rng: random.Random) -> Pair | None:
        """Return `pair` with its protected spans and some aligned words masked, if it has any."""
        english, foreign = pair.sides
        masked = find_target_spans(find_protected_spans(english), foreign)
        candidates = [
            link
            for link in self._list_content_links(pair)
            if not any(link[0].overlaps(left) or link[1].overlaps(right) for left, right in masked)
        ]
        number_words = [word for word in WORD.findall(english.lower()) if word in _NUMBER_WORDS]

        def sample_priority(link: Link) -> float:
            """A sentence's only number word comes first, and then rare words tend to."""
            word = link[0].replacement.lower()
            return 0 if [word] == number_words else rng.random() * self._counts[word] ** 0.5

        candidates.sort(key=sample_priority)
        min_count = 0 if masked else 1
        for left, right in candidates[: rng.randint(min_count, _MAX_MASKED_WORDS)]:
            is_number = (
                left.replacement.lower() in _NUMBER_WORDS or rng.random() < _NUMBER_PLACEHOLDER_RATE
            )
            masked.append((left._replace(is_protected=is_number), right))
        # Shuffled, so that every placeholder is trained and none comes to mean a position.
        placeholders = assign_placeholders(
            [left for left, _ in masked],
            rng.sample(NUMBER_PLACEHOLDERS, len(NUMBER_PLACEHOLDERS)),
            rng.sample(WORD_PLACEHOLDERS, len(WORD_PLACEHOLDERS)),
        )
        return mask_pairs(pair.sides, masked, placeholders) if masked else None

    def insert_loanwords(
        self, pair: AlignedPair, loanwords: Sequence[str], rng: random.Random
    ) -> Pair | None:
        """Return `pair` with both ends of some links replaced by the same one of `loanwords`."""
        candidates = self._list_content_links(pair)
        if not candidates:
            return None
        links = rng.sample(candidates, rng.randint(1, min(len(candidates), _MAX_LOANWORDS)))
        return mask_pairs(pair.sides, links, rng.choices(loanwords, k=len(links)))


def _filter_one_to_one[Item](matches: Sequence[tuple[Item, Item]]) -> list[tuple[Item, Item]]:
    """The matches whose two ends occur in no other match."""
    left_counts = Counter(left for left, _ in matches)
    right_counts = Counter(right for _, right in matches)
    return [
        (left, right) for left, right in matches if left_counts[left] == right_counts[right] == 1
    ]


def split_aligned_clauses(pair: AlignedPair) -> Iterator[Pair]:
    """Yield the clauses of `pair`, split where both sides have punctuation that no link crosses."""
    english, foreign = pair.sides
    boundaries = _filter_one_to_one(
        [
            (english_end.end(), foreign_end.end())
            for english_end in _CLAUSE_END.finditer(english)
            for foreign_end in _CLAUSE_END.finditer(foreign)
            if all(
                (left.start < english_end.end()) == (right.start < foreign_end.end())
                for left, right in pair.links
            )
        ]
    )
    if not boundaries:
        return
    for starts, ends in pairwise([(0, 0), *boundaries, (len(english), len(foreign))]):
        if ends[0] <= starts[0] or ends[1] <= starts[1]:
            continue
        english_clause = english[starts[0] : ends[0]]
        foreign_clause = foreign[starts[1] : ends[1]]
        skew = len(foreign_clause) / len(english_clause) * len(english) / len(foreign)
        link_count = sum(starts[0] <= left.start < ends[0] for left, _ in pair.links)
        if (
            1 / _MAX_CLAUSE_LENGTH_SKEW < skew < _MAX_CLAUSE_LENGTH_SKEW
            and link_count >= _MIN_CLAUSE_LINKS
            and english_clause.count(" ") >= _MIN_CLAUSE_WORDS
        ):
            yield _format_clause(english_clause, english), _format_clause(foreign_clause, foreign)


def _format_clause(clause: str, sentence: str) -> str:
    """`clause` with the initial capital and the full stop of `sentence`."""
    clause = clause.rstrip(" ,;:")
    if sentence[-1] in FULL_STOPS and not clause.endswith((*FULL_STOPS, "?", "!", '"', "'")):
        clause += sentence[-1]
    return clause if sentence[:1].islower() else capitalize_start(clause)
