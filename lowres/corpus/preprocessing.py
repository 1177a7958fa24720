"""Writing a run's data directory: clean text, the vocabulary, token files and dropped lines."""

import csv
import filecmp
import logging
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import chain, combinations
from pathlib import Path
from typing import TextIO

import numpy as np

from lowres.config.auto_values import choose_vocabulary_size
from lowres.config.schema import Recipe
from lowres.corpus import cleaning, corrections
from lowres.corpus.augmentation_files import AugmentationSummary, write_augmented_data
from lowres.corpus.monolingual import MonolingualCorpus
from lowres.corpus.statistics import compute_held_out_statistics
from lowres.corpus.summary import format_counts
from lowres.corpus.token_file import MAX_LINE_PIECES, CachedTokenizer, TokenFile, write_tokens
from lowres.languages import ENGLISH, Language
from lowres.readers import Corpus
from lowres.readers.escapes import unescape_text
from lowres.run.layout import DataLayout
from lowres.run.records import DataSummary, LanguageSummary, PairCounts
from lowres.text.normalization import collapse_whitespace, normalize_text
from lowres.text.orthography import Orthography
from lowres.text.patterns import WORD
from lowres.text.vocabulary import Vocabulary, decode_case, encode_case, train_vocabulary
from lowres.utils.errors import LowresError
from lowres.utils.files import escape_formula, link_file, write_lines
from lowres.utils.memory import pause_garbage_collection

logger = logging.getLogger(__name__)

_VOCABULARY_SAMPLE_LINES = 200_000
# A source is split into segments that are no longer than nearly all training sentences.
_SEGMENT_LENGTH_QUANTILE = 0.995
_MIN_SEGMENT_PIECES = 24
_MAX_SEGMENT_PIECES = MAX_LINE_PIECES // 3


@pause_garbage_collection()
def write_datasets(
    corpora: Mapping[Path, Corpus], recipe: Recipe, vocabulary_path: Path | None = None
) -> list[DataSummary]:
    """Fill the new directory of each of `corpora`, and return their summaries.

    The corpora share one vocabulary, and each is decontaminated against the held-out text of all.
    The vocabulary is learned, or else copied from `vocabulary_path`.
    A pretrained model has a tokenizer already, so its `recipe` gets text files only.
    """
    needs_vocabulary = recipe.uses_setting("network.pieces")
    if not needs_vocabulary and any(corpus.words for corpus in corpora.values()):
        raise LowresError(
            "A word list needs a from-scratch recipe. To train on its entries as pairs, give it "
            "as --external."
        )
    results = [cleaning.clean_corpus(corpus, recipe.data) for corpus in corpora.values()]
    keys = frozenset().union(*(result.held_out_keys for result in results))
    with ExitStack() as stack:
        writers: list[_DatasetWriter] = []
        for (directory, corpus), result in zip(corpora.items(), results, strict=True):
            cleaned = cleaning.exclude_held_out(result, keys)
            cleaned_mono = [side.mono for writer in writers for side in writer.sides]
            writers.append(
                _DatasetWriter(DataLayout(directory), corpus, cleaned, recipe, stack, cleaned_mono)
            )
        if vocabulary_path:
            for writer in writers:
                shutil.copyfile(vocabulary_path, writer.layout.vocabulary)
        elif needs_vocabulary:
            _train_shared_vocabulary(writers, recipe)
        summaries = [writer.write_dataset(needs_vocabulary) for writer in writers]
    _link_identical_files(list(corpora))
    return summaries


def _link_identical_files(directories: Sequence[Path]) -> None:
    """Store each file that several `directories` have, such as English monolingual text, once."""
    for first_directory, directory in combinations(directories, 2):
        for path in list(directory.iterdir()):
            original = first_directory / path.name
            is_candidate = original.is_file() and not original.samefile(path)
            if is_candidate and filecmp.cmp(original, path, shallow=False):
                path.unlink()
                link_file(original, path)


def _train_shared_vocabulary(writers: Sequence["_DatasetWriter"], recipe: Recipe) -> None:
    sides = [side for writer in writers for side in writer.sides]
    samples: dict[str, Iterable[str]] = {}
    for side in sides:
        samples[side.code] = chain(samples.get(side.code, ()), side.sample_text())
    size = recipe.network.pieces
    if "network.pieces" in recipe.auto:
        lines = (line for side in sides for _, line in side.train)
        languages = [writer.language for writer in writers]
        # A model that the budget may narrow gets the minimum size, for a cheap output layer.
        words = (
            () if "network.width" in recipe.auto else chain.from_iterable(map(WORD.findall, lines))
        )
        size = choose_vocabulary_size(words, languages)
    path = writers[0].layout.vocabulary
    train_vocabulary(samples, size, path, bool(recipe.extra.carry))
    for writer in writers[1:]:
        shutil.copyfile(path, writer.layout.vocabulary)


class _DatasetWriter:
    """Writes the data of one language pair. `stack` closes and removes its temporary files.

    Monolingual text that is among `cleaned_mono`, from other pairs, is not cleaned again.
    """

    def __init__(
        self,
        layout: DataLayout,
        corpus: Corpus,
        cleaned: cleaning.CleaningResult,
        recipe: Recipe,
        stack: ExitStack,
        cleaned_mono: Sequence[MonolingualCorpus],
    ) -> None:
        self.layout = layout
        self.language = corpus.language
        self._corpus = corpus
        self._cleaned = cleaned
        self._recipe = recipe
        _require_pairs(cleaned, corpus)
        write_lines(layout.held_out_keys, sorted(cleaned.held_out_keys))
        self._dropped_file = stack.enter_context(
            layout.dropped_lines.open("w", encoding="utf-8", newline="\n")
        )
        _write_row(self._dropped_file, "file", "line", "reason", "text", "translation")
        if corpus.mono:
            logger.info(f"Cleaning monolingual text for {corpus.language.name}")
        self.sides = []
        for language in (ENGLISH, corpus.language):
            spool_path = layout.get_text_path("spool", language.code)
            stack.callback(spool_path.unlink, missing_ok=True)
            texts = [text for text in corpus.mono if text.language == language]
            shared_mono = next((mono for mono in cleaned_mono if mono.texts == texts), None)
            mono = shared_mono or MonolingualCorpus(
                texts,
                cleaned.held_out_keys,
                recipe.data.max_words,
                spool_path,
                lambda dropped_line: _write_row(self._dropped_file, *dropped_line),
            )
            self.sides.append(_LanguageWriter(layout, language, corpus, cleaned, mono))

    def write_dataset(self, has_vocabulary: bool) -> DataSummary:
        cleaned = self._cleaned
        vocabulary = Vocabulary(self.layout.directory) if has_vocabulary else None
        tokenizer = CachedTokenizer(vocabulary) if vocabulary else None
        if tokenizer is not None:
            for side in self.sides:
                side.drop_overlong_pairs(tokenizer)
            _require_pairs(cleaned, self._corpus)
        for pair in cleaned.pairs:
            if pair.drop_reason:
                _write_row(self._dropped_file, pair.file, pair.line, pair.drop_reason, *pair.raw)
        corrections.log_dropped_corrections(cleaned)
        correction_pairs = corrections.list_corrections(cleaned)
        for side in self.sides:
            side.write_text_files(include_mono=self._recipe.adapts_language_model)

        token_counts: dict[str, int] = {}
        augmentation = AugmentationSummary(extra={}, sound_alikes=0)
        if tokenizer is not None:
            for side in self.sides:
                token_counts |= side.write_token_files(tokenizer)
            english_lines = map(decode_case, self.sides[0].sample_text())
            augmentation = write_augmented_data(
                self.layout.directory,
                self._corpus,
                corrections.repeat_corrections(cleaned),
                self._recipe.extra,
                tokenizer,
                english_lines,
            )
            if correction_pairs:
                language = self._corpus.language
                corrections.write_corrections(self.layout, language, correction_pairs, tokenizer)
        summary = DataSummary(
            pairs=PairCounts(
                read_count=len(cleaned.pairs),
                kept_count=len(cleaned.get_retained_pairs()),
                drop_counts=dict(cleaned.count_drop_reasons()),
            ),
            valid_pair_count=len(cleaned.valid),
            held_out=compute_held_out_statistics(
                self._corpus, cleaned, self._recipe.data.max_words
            ),
            monolingual={side.code: side.mono.counts for side in self.sides},
            vocabulary_size=len(vocabulary) if vocabulary else None,
            token_counts=token_counts,
            languages={side.code: side.build_summary(has_vocabulary) for side in self.sides},
            augmented_pair_counts=augmentation["extra"],
            transliteration_pair_count=augmentation["sound_alikes"],
        )
        if correction_pairs and has_vocabulary:
            summary.correction_count = len(correction_pairs)
            summary.new_correction_count = sum(not pair.is_inherited for pair in correction_pairs)
        summary.save(self.layout.summary)
        return summary


class _LanguageWriter:
    """Writes the files of one side of a language pair."""

    def __init__(
        self,
        layout: DataLayout,
        language: Language,
        corpus: Corpus,
        cleaned: cleaning.CleaningResult,
        mono: MonolingualCorpus,
    ) -> None:
        self.code = language.code
        self.mono = mono
        self._layout = layout
        self._side_index = 0 if language == ENGLISH else 1
        # Each pair with its case-encoded side.
        self.train = [
            (pair, encode_case(pair.sides[self._side_index]))
            for pair in cleaned.get_retained_pairs()
        ]
        self._raw_lines = {
            "valid": [pair[self._side_index] for pair in cleaned.valid],
            "test": corpus.get_lines("test", language),
        }
        # Without domain text, the test sources guide data selection. Neither is trained on.
        domain_texts = [text for text in corpus.domain if text.language == language]
        self._domain_lines = [
            normalized
            for text in domain_texts or corpus.test_sources
            if text.language == language
            for line in text.lines()
            if (normalized := normalize_text(unescape_text(line)))
        ]

    def _get_path(self, split: str) -> Path:
        return self._layout.get_text_path(split, self.code)

    def sample_text(self) -> Iterator[str]:
        """Yield the case-encoded training sentences, and a sample of the monolingual ones."""
        yield from (line for _, line in self.train)
        yield from self.mono.read_sentences(_VOCABULARY_SAMPLE_LINES)

    def drop_overlong_pairs(self, tokenizer: CachedTokenizer) -> None:
        for pair, line in self.train:
            if not tokenizer.fits_position_limit(line):
                pair.drop_reason = cleaning.TOO_LONG

    def write_text_files(self, include_mono: bool) -> None:
        train = (pair.sides[self._side_index] for pair, _ in self.train if not pair.drop_reason)
        write_lines(self._get_path("train"), train)
        for split, lines in self._raw_lines.items():
            if lines:
                write_lines(self._get_path(split), lines)
        if include_mono and self.mono.counts.sentence_count:
            sentences = (decode_case(line.rstrip("\n")) for line in self.mono.read_sentences())
            write_lines(self._get_path("mono"), sentences)
        self.mono.hashes.tofile(self._layout.get_monolingual_hashes_path(self.code))

    def write_token_files(self, tokenizer: CachedTokenizer) -> dict[str, int]:
        """Return the token count of each file that is written, by its stem."""
        splits: dict[str, Iterable[str]] = {
            "train": (line for pair, line in self.train if not pair.drop_reason)
        }
        for split, raw_lines in self._raw_lines.items():
            if raw_lines:
                splits[split] = map(encode_case, map(normalize_text, raw_lines))
        if self.mono.counts.sentence_count:
            splits["mono"] = self.mono.read_sentences()
        if self._domain_lines:
            splits["domain"] = map(encode_case, self._domain_lines)
        token_counts = {}
        for split, lines in splits.items():
            stem = self._get_path(split)
            token_counts[stem.name] = write_tokens(stem, map(tokenizer.encode_line, lines))
        return token_counts

    def build_summary(self, has_token_files: bool) -> LanguageSummary:
        max_length = _MAX_SEGMENT_PIECES
        if has_token_files:
            lengths = TokenFile(self._get_path("train")).lengths
            quantile = int(np.quantile(lengths, _SEGMENT_LENGTH_QUANTILE))
            # A corrected source must reach the model in one segment.
            correction_length = corrections.get_max_source_length(self._layout, self.code)
            max_length = max(quantile, correction_length, _MIN_SEGMENT_PIECES)
            max_length = min(max_length, _MAX_SEGMENT_PIECES)
        orthography = Orthography.learn(self._raw_lines["valid"])
        return LanguageSummary(orthography=orthography, max_segment_length=max_length)


def _write_row(file: TextIO, *cells: object) -> None:
    row = (escape_formula(collapse_whitespace(str(cell).replace("\0", ""))) for cell in cells)
    csv.writer(file, delimiter="\t", lineterminator="\n").writerow(row)


def _require_pairs(cleaned: cleaning.CleaningResult, corpus: Corpus) -> None:
    language = corpus.language
    drop_counts = cleaned.count_drop_reasons()
    if not cleaned.pairs:
        raise LowresError(
            f"Found no English-{language.name} training pairs. Give a workbook, a CSV, or files "
            f"named train.en and train.{language.code}. {' '.join(corpus.notes)}".strip()
        )
    if 2 * drop_counts[cleaning.WRONG_SCRIPT] > len(cleaned.pairs):
        pair = next(pair for pair in cleaned.pairs if pair.drop_reason == cleaning.WRONG_SCRIPT)
        raise LowresError(
            f"{pair.file}: most pairs are not English beside the {language.script} script of "
            f"{language.name}; line {pair.line} reads {pair.foreign[:40]!r}. Check --lang. "
            "Question marks mean that the file was not saved as UTF-8."
        )
    if not cleaned.get_retained_pairs():
        raise LowresError(
            f"No training pair is left ({format_counts(drop_counts)}). "
            "`lowres inspect` shows the lines."
        )
    if not cleaned.valid:
        raise LowresError(
            "No pair is left to validate on, and external data is never used for that. "
            f"Add valid.en and valid.{language.code} to --data."
        )
