"""Filtering the training pairs, with a reason for each dropped pair, and the validation split."""

import hashlib
import re
import statistics
from collections import Counter
from collections.abc import Iterable, Set
from dataclasses import dataclass, replace
from typing import NamedTuple

from lowres.config.sections import DataConfig
from lowres.corpus.decontamination import ContaminationDetector, collect_held_out_keys
from lowres.corpus.misalignment import find_misaligned
from lowres.languages import ENGLISH, Language
from lowres.readers import Corpus
from lowres.readers.file_names import HELD_OUT_SPLITS
from lowres.text.normalization import make_match_key, normalize_text

# Drop reasons. They are stored, as keys of `summary.json`.
EMPTY = "empty"
CONTROL = "control characters"
TOO_LONG = "too long"
LEAK = "repeats valid or test text"
NEAR_DUPLICATE = "near-duplicate of valid or test text"
DUPLICATE = "duplicate"
COPY = "untranslated copy"
WRONG_SCRIPT = "wrong script"
LENGTH_RATIO = "length ratio"
MISALIGNED = "misaligned"
HELD_OUT = "held out for validation"
SUPERSEDED = "replaced by a correction"

_CONTROL_CHARACTER = re.compile("[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\ufffd]")
# Names and abbreviations are often left in Latin letters, so a minority in the script suffices.
_MIN_SCRIPT_RATIO = 0.3
# Added to both lengths, so that a word against a short phrase is not an extreme ratio.
_LENGTH_SMOOTHING = 15
_MAX_CHARACTERS_PER_WORD = 15
_PAIRS_PER_HELD_OUT_PAIR = 10


@dataclass(slots=True)
class SentencePair:
    """A normalized pair, with its origin, its `raw` sides and, if it is dropped, the reason."""

    file: str
    line: int
    raw: tuple[str, str]
    english: str
    foreign: str
    is_external: bool = False
    drop_reason: str | None = None
    is_inherited: bool = False
    # For a correction: the index in `sides` of the sentence whose translation was corrected.
    source_side: int | None = None

    @property
    def is_correction(self) -> bool:
        return self.source_side is not None

    @property
    def sides(self) -> tuple[str, str]:
        return self.english, self.foreign


class CleaningResult(NamedTuple):
    """All training `pairs`, the raw `valid` pairs, and the match keys of all held-out text."""

    pairs: list[SentencePair]
    valid: list[tuple[str, str]]
    held_out_keys: frozenset[str]

    def get_retained_pairs(self) -> list[SentencePair]:
        """Return the pairs to train on."""
        return _select_retained(self.pairs)

    def count_drop_reasons(self) -> Counter[str]:
        """Return the number of dropped pairs by reason."""
        return Counter(pair.drop_reason for pair in self.pairs if pair.drop_reason)


def is_too_long(text: str, max_words: int) -> bool:
    """Return whether normalized `text` exceeds `max_words` words, or their worth of characters."""
    return text.count(" ") >= max_words or len(text) > _MAX_CHARACTERS_PER_WORD * max_words


def is_in_script(key: str, language: Language) -> bool:
    """Return whether enough of the match `key`, digits aside, is in the script of `language`."""
    letter_count = language.count_script_characters(key)
    return letter_count > 0 and (
        letter_count >= _MIN_SCRIPT_RATIO * len(key)
        or letter_count >= _MIN_SCRIPT_RATIO * sum(not character.isdigit() for character in key)
    )


def get_drop_reason(pair: SentencePair, language: Language, max_words: int) -> str | None:
    """Return the reason to drop `pair` that does not depend on the rest of the corpus, if any."""
    if not (pair.english and pair.foreign):
        return EMPTY
    if any(map(_CONTROL_CHARACTER.search, pair.raw)):
        return CONTROL
    if any(is_too_long(side, max_words) for side in pair.sides):
        return TOO_LONG
    if pair.is_correction:  # A speaker may leave a name or a term as it is.
        return None
    english_key, foreign_key = map(make_match_key, pair.sides)
    if english_key == foreign_key:
        return COPY
    if not (is_in_script(english_key, ENGLISH) and is_in_script(foreign_key, language)):
        return WRONG_SCRIPT
    return None


def make_source_key(text: str) -> str:
    """Return normalized `text` without case and spaces: the identity of a corrected source."""
    return "".join(text.casefold().split())


def read_pairs(corpus: Corpus, split: str) -> list[SentencePair]:
    """Return the pairs of `split` in `corpus`, normalized."""
    return [
        SentencePair(
            file=text.name,
            line=line,
            raw=(english, foreign),
            english=normalize_text(english),
            foreign=normalize_text(foreign),
            is_external=text.is_external,
            is_inherited=text.is_inherited,
            source_side=text.correction_source_sides.get(line),
        )
        for text in corpus.get_split(split)
        for line, english, foreign in zip(
            text.line_numbers, text.english, text.foreign, strict=True
        )
    ]


def clean_corpus(corpus: Corpus, settings: DataConfig) -> CleaningResult:
    """Filter the training pairs of `corpus`, and hold some out if it has no validation set."""
    keys = _collect_corpus_keys(corpus)
    pairs = _filter_pairs(corpus, settings, keys)
    valid_texts = corpus.get_split("valid")
    if any(text.get_complete_pairs() for text in valid_texts):
        valid = [
            pair for text in valid_texts for pair in zip(text.english, text.foreign, strict=True)
        ]
        return CleaningResult(pairs, valid, frozenset(keys))

    held_out_pairs = _select_validation_pairs(corpus, settings, pairs)
    locations = {(pair.file, pair.line) for pair in held_out_pairs}
    for pair in pairs:
        if (pair.file, pair.line) in locations:
            pair.drop_reason = HELD_OUT
    valid = [pair.raw for pair in held_out_pairs]
    valid_keys = collect_held_out_keys((english for english, _ in valid), ENGLISH)
    valid_keys |= collect_held_out_keys((foreign for _, foreign in valid), corpus.language)
    _mark_contaminated(pairs, valid_keys)
    return CleaningResult(pairs, valid, frozenset(keys | valid_keys))


def exclude_held_out(cleaned: CleaningResult, keys: frozenset[str]) -> CleaningResult:
    """Also drop the pairs of `cleaned` that match `keys`, which other languages hold out."""
    _mark_contaminated(cleaned.pairs, keys - cleaned.held_out_keys)
    return cleaned._replace(held_out_keys=cleaned.held_out_keys | keys)


def _select_retained(pairs: Iterable[SentencePair]) -> list[SentencePair]:
    return [pair for pair in pairs if not pair.drop_reason]


def _collect_corpus_keys(corpus: Corpus) -> set[str]:
    """Return the match keys of all held-out text of `corpus`, in both languages."""
    keys = set(corpus.held_out_keys)
    splits = HELD_OUT_SPLITS if corpus.is_valid_held_out else ("test",)
    scored_pairs = [text for text in corpus.pairs if text.split in splits]
    for text in [*scored_pairs, *corpus.unscored_pairs]:
        keys |= collect_held_out_keys(text.english, ENGLISH)
        keys |= collect_held_out_keys(text.foreign, corpus.language)
    for source in corpus.test_sources:
        keys |= collect_held_out_keys(source.lines(), source.language)
    return keys


def _filter_pairs(corpus: Corpus, settings: DataConfig, keys: Set[str]) -> list[SentencePair]:
    pairs = read_pairs(corpus, "train")
    _mark_contaminated(pairs, keys)
    for pair in _select_retained(pairs):
        pair.drop_reason = get_drop_reason(pair, corpus.language, settings.max_words)
    _mark_superseded(_select_retained(pairs))
    # The statistical filters do not apply to corrections.
    corpus_pairs = [pair for pair in pairs if not pair.is_correction]
    seen_sides: set[tuple[str, str]] = set()
    for pair in _select_retained(corpus_pairs):
        if pair.sides in seen_sides:
            pair.drop_reason = DUPLICATE
        seen_sides.add(pair.sides)
    # Before the length filter, which would remove the neighbors that reveal a shift.
    if settings.drop_misaligned:
        _mark_misaligned(_select_retained(corpus_pairs))
    _mark_length_ratios(_select_retained(corpus_pairs), settings.max_length_ratio)
    return pairs


def _mark_superseded(pairs: list[SentencePair]) -> None:
    """Drop each pair that gives a corrected source a translation, but its latest correction."""
    latest_corrections = {
        (pair.source_side, make_source_key(pair.sides[pair.source_side])): pair
        for pair in pairs
        if pair.source_side is not None
    }
    if not latest_corrections:
        return
    for pair in pairs:
        for side_index, side in enumerate(pair.sides):
            latest = latest_corrections.get((side_index, make_source_key(side)), pair)
            if latest is not pair and pair.source_side in (None, side_index):
                pair.drop_reason = SUPERSEDED


def _mark_misaligned(pairs: list[SentencePair]) -> None:
    """Inherited pairs inform the alignment model, but have passed this filter already."""
    if all(pair.is_inherited for pair in pairs):
        return
    english = [pair.english for pair in pairs]
    foreign = [pair.foreign for pair in pairs]
    for index in find_misaligned(english, foreign):
        if not pairs[index].is_inherited:
            pairs[index].drop_reason = MISALIGNED


def _mark_contaminated(pairs: list[SentencePair], keys: Set[str]) -> None:
    if not keys:
        return
    detector = ContaminationDetector(frozenset(keys))
    retained = _select_retained(pairs)
    sides = [[make_match_key(side)] for pair in retained for side in pair.sides]
    for side_index in detector.find_near_duplicates(sides):
        retained[side_index // 2].drop_reason = NEAR_DUPLICATE
    for side_index, side in enumerate(sides):
        if detector.find_contaminated(side):
            retained[side_index // 2].drop_reason = LEAK


def _mark_length_ratios(pairs: list[SentencePair], max_deviation: float) -> None:
    ratios = [
        (len(pair.english) + _LENGTH_SMOOTHING) / (len(pair.foreign) + _LENGTH_SMOOTHING)
        for pair in pairs
    ]
    median = statistics.median(ratios or [1])
    for pair, ratio in zip(pairs, ratios, strict=True):
        if not (pair.is_inherited or median / max_deviation <= ratio <= median * max_deviation):
            pair.drop_reason = LENGTH_RATIO


def _select_validation_pairs(
    corpus: Corpus, settings: DataConfig, pairs: list[SentencePair]
) -> list[SentencePair]:
    """Select by a hash of the text, so that neither row order nor external data matters."""
    if len({pair.is_external for pair in pairs}) > 1:
        internal_texts = [text for text in corpus.pairs if not text.is_external]
        unscored_texts = [text for text in corpus.unscored_pairs if not text.is_external]
        internal = replace(corpus, pairs=internal_texts, unscored_pairs=unscored_texts)
        pairs = _filter_pairs(internal, settings, _collect_corpus_keys(internal))
    ranked = sorted(
        (pair for pair in _select_retained(pairs) if not pair.is_correction),
        key=lambda pair: hashlib.sha256("\t".join(pair.sides).encode()).digest(),
    )
    return ranked[: min(settings.valid_pairs, max(len(ranked) // _PAIRS_PER_HELD_OUT_PAIR, 1))]
