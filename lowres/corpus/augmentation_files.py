"""Writing a run's augmented pairs, and the word tables that translation looks words up in."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from lowres.config.sections import AugmentationConfig
from lowres.corpus.augmentation import Pair, WordAligner, make_augmented_pairs
from lowres.corpus.cleaning import CleaningResult
from lowres.corpus.data_selection import decode_rows, rank_rows
from lowres.corpus.lexical_backtranslation import LexicalBacktranslator
from lowres.corpus.lexicon_learning import learn_lexicon
from lowres.corpus.token_file import CachedTokenizer, TokenFile, write_tokens
from lowres.languages import ENGLISH, Language, get_directions
from lowres.placeholders.bilingual_lexicon import Lexicon
from lowres.placeholders.lexicon import build_rare_word_lexicon, learn_truecasing
from lowres.placeholders.spelling_variants import SpellingNormalizer
from lowres.placeholders.transliteration import (
    MIN_TRANSLITERATION_PAIRS,
    mine_transliteration_pairs,
    train_transliterators,
)
from lowres.readers import Corpus, ParallelText
from lowres.run.layout import DataLayout
from lowres.text.normalization import make_match_key, normalize_text
from lowres.text.patterns import FULL_STOPS, WORD
from lowres.text.vocabulary import Vocabulary, encode_case
from lowres.utils.errors import LowresError
from lowres.utils.files import write_json, write_lines

_MAX_GLOSSED_TOKENS = 100
_MAX_LOANWORD_PARALLEL_COUNT = 50


class AugmentationSummary(TypedDict):
    """The keys of `summary.json` that describe augmentation."""

    extra: dict[str, int]
    sound_alikes: int


@dataclass
class _PairWriter:
    data: DataLayout
    tokenizer: CachedTokenizer
    cleaned: CleaningResult

    def write_pairs(self, name: str, codes: Sequence[str], pairs: Iterable[Pair]) -> int:
        """Write the token files of `pairs`, except held-out text. Returns the number written."""
        held_out_keys = self.cleaned.held_out_keys
        pairs = [pair for pair in pairs if held_out_keys.isdisjoint(map(make_match_key, pair))]
        if pairs:
            for side, code in enumerate(codes):
                lines = (self.tokenizer.encode_line(encode_case(pair[side])) for pair in pairs)
                write_tokens(self.data.get_text_path(name, code), lines)
        return len(pairs)


def write_augmented_data(
    directory: Path,
    corpus: Corpus,
    cleaned: CleaningResult,
    settings: AugmentationConfig,
    tokenizer: CachedTokenizer,
    english_lines: Iterable[str],
) -> AugmentationSummary:
    """Write what `settings` enables to the data `directory`, which has its token files already.

    `english_lines` has the words that back-transliteration may produce.
    """
    data = DataLayout(directory)
    language = corpus.language
    writer = _PairWriter(data, tokenizer, cleaned)
    pairs = [pair.sides for pair in cleaned.get_retained_pairs()]
    summary = AugmentationSummary(extra={}, sound_alikes=0)
    loanwords: list[str] = []
    if settings.needs_lexicon:
        loanwords = _write_lexical_data(writer, language, pairs, settings, summary)
    if kinds := [kind for kind in settings.ratios if kind != "gloss"]:
        aligner = WordAligner(pairs)
        for kind, augmented in make_augmented_pairs(aligner, kinds, loanwords).items():
            codes = (ENGLISH.code, language.code)
            summary["extra"][kind] = writer.write_pairs(kind, codes, augmented)
    if summary["extra"].get("carry"):
        transliterations = _mine_transliterations(language, aligner)
        summary["sound_alikes"] = len(transliterations)
        _write_source_tables(data, corpus, pairs)
        _write_translation_tables(data, language, aligner, transliterations, english_lines)
    elif corpus.words:
        raise LowresError(
            "A word list needs a from-scratch recipe with extra.carry above 0, and enough pairs "
            "to align words in. To train on its entries as pairs, give it as --external."
        )
    return summary


def _write_lexical_data(
    writer: _PairWriter,
    language: Language,
    pairs: Sequence[Pair],
    settings: AugmentationConfig,
    summary: AugmentationSummary,
) -> list[str]:
    """Write the lexicon and the glossed pairs, and count those in `summary`. Returns loanwords."""
    texts = [_select_monolingual(writer.data, side, settings) for side in (ENGLISH, language)]
    lexicon = learn_lexicon(pairs, *texts)
    lexicon.save(writer.data.bilingual_lexicon)
    if settings.gloss:
        summary["extra"]["gloss"] = _write_glossed_pairs(
            writer, language, lexicon, pairs, texts, has_placeholders=bool(settings.carry)
        )
    return _list_loanwords(lexicon) if language.is_latin else []


def _select_monolingual(
    data: DataLayout, language: Language, settings: AugmentationConfig
) -> list[str]:
    stem = data.get_text_path("mono", language.code)
    if not TokenFile.exists(stem):
        return []
    text = TokenFile(stem)
    vocabulary = Vocabulary(data.directory)
    rows = rank_rows(data, "mono", language.code, len(vocabulary), seed=0)
    rows = rows[text.lengths[rows] <= _MAX_GLOSSED_TOKENS]
    return decode_rows(text, rows[: settings.gloss_sentences], vocabulary)


def _list_loanwords(lexicon: Lexicon) -> list[str]:
    """The English words that are rare in the pairs, and so might be names or loanwords."""
    return [
        entry.form
        for entry in lexicon.source.entries.values()
        if entry.parallel_count <= _MAX_LOANWORD_PARALLEL_COUNT
        and entry.parallel_count + entry.monolingual_count > 1
        and entry.form.isascii()
    ]


def _write_glossed_pairs(
    writer: _PairWriter,
    language: Language,
    lexicon: Lexicon,
    pairs: Sequence[Pair],
    texts: Sequence[Sequence[str]],
    has_placeholders: bool,
) -> int:
    """Back-translate `texts`, English and then foreign. Returns the number of pairs written."""
    pair_count = 0
    for side, direction in enumerate(get_directions(language)):
        endings = Counter(pair[side][-1] for pair in pairs)
        backtranslator = LexicalBacktranslator(
            lexicon.reverse if direction.source == ENGLISH else lexicon,
            max(FULL_STOPS, key=endings.__getitem__),
            language.is_latin,
            has_placeholders,
        )
        glossed = filter(None, map(backtranslator.make_pair, texts[1 - side]))
        codes = (direction.source.code, direction.target.code)
        pair_count += writer.write_pairs(f"gloss.{direction}", codes, glossed)
    return pair_count


def _mine_transliterations(language: Language, aligner: WordAligner) -> dict[str, str]:
    if language.is_latin:
        return {}
    transliterations = mine_transliteration_pairs(
        (set(WORD.findall(pair.sides[0].lower())), set(WORD.findall(pair.sides[1])))
        for pair in aligner.aligned_pairs
    )
    return transliterations if len(transliterations) >= MIN_TRANSLITERATION_PAIRS else {}


def _write_source_tables(data: DataLayout, corpus: Corpus, pairs: Sequence[Pair]) -> None:
    """Write each direction's source vocabulary, spelling variants and user-supplied word list."""
    for side, direction in enumerate(get_directions(corpus.language)):
        counts = Counter(word for pair in pairs for word in WORD.findall(pair[side].lower()))
        write_lines(data.get_known_words_path(direction.source.code), sorted(counts))
        normalizer = SpellingNormalizer.learn(direction.source, counts)
        write_json(data.get_lexicon_path("forms", direction), vars(normalizer))
        if translations := build_word_list_table(corpus.words, side):
            write_json(data.get_lexicon_path("words", direction), translations)


def build_word_list_table(word_lists: Sequence[ParallelText], source_side: int) -> dict[str, str]:
    """Return the translation of each lower-case word on `source_side` (0 is English)."""
    entries = [
        tuple(map(normalize_text, entry))
        for word_list in word_lists
        for entry in word_list.get_complete_pairs()
    ]
    # Reversed, so that a word's first translation has priority.
    return {entry[source_side].lower(): entry[1 - source_side] for entry in reversed(entries)}


def _write_translation_tables(
    data: DataLayout,
    language: Language,
    aligner: WordAligner,
    transliterations: Mapping[str, str],
    english_lines: Iterable[str],
) -> None:
    """Write each direction's rare-word table and transliteration model."""
    aligned = aligner.aligned_pairs
    links = [
        (left.replacement, right.replacement) for pair in aligned for left, right in pair.links
    ]
    links += transliterations.items()
    texts = [[pair.sides[side] for pair in aligned] for side in (0, 1)]
    directions = get_directions(language)
    for side, direction in enumerate(directions):
        oriented = ((link[side], link[1 - side]) for link in links)
        rare_words = build_rare_word_lexicon(texts[side], texts[1 - side], oriented)
        write_json(data.get_lexicon_path("rare", direction), rare_words)
    if transliterations:
        english_words = learn_truecasing(english_lines).values()
        transliterators = train_transliterators(transliterations, english_words)
        for direction, transliterator in zip(directions, transliterators, strict=True):
            write_json(data.get_lexicon_path("sounds", direction), vars(transliterator))
