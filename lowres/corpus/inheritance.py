"""The data that a run inherits from the run that it continues.

It is read from the parent's `data/`, so the files that the parent was prepared from may be gone.
"""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

import numpy as np

from lowres.corpus.data_selection import decode_rows
from lowres.corpus.decontamination import collect_held_out_keys, count_lines_in_training
from lowres.corpus.input_records import TEST_SOURCES
from lowres.corpus.statistics import get_source_lines
from lowres.corpus.token_file import TokenFile
from lowres.languages import ENGLISH, Language
from lowres.readers import Corpus, MonolingualText, ParallelText
from lowres.readers.corrections import read_corrections
from lowres.readers.input_files import InputFile
from lowres.run.layout import DataLayout
from lowres.run.records import InputFileRecord
from lowres.run.run import Run
from lowres.text.vocabulary import Vocabulary
from lowres.utils.files import read_lines, write_lines

# Decoding a block takes several times the memory of its text.
_BLOCK_LINES = 50_000


def merge_parent_corpus(corpus: Corpus, parent: Run, train_on_valid: bool) -> Corpus:
    """Return the data of `parent`, plus the files of `corpus` that `parent` did not read.

    The validation set is the parent's. With `train_on_valid`, it is also training data.
    """
    inherited_files = _list_inherited_files(parent)
    merged = _remove_inherited_files(corpus, inherited_files)
    for text in merged.get_split("valid"):
        merged.pairs.remove(text)
        merged.unscored_pairs.append(text)
        merged.notes.append(
            f"Not used: {text.name} (a continued run keeps its parent's validation set; to score "
            "on it, give it to evaluate --test)."
        )
    for text in merged.get_split("test"):
        if text.is_external:
            merged.pairs.remove(text)
            merged.unscored_pairs.append(text)
    valid = _read_split(parent, "valid")
    texts = [*_read_training_pairs(parent), valid]
    if parent.layout.data.get_text_path("test", ENGLISH.code).exists():
        test = _read_split(parent, "test")
        (merged.unscored_pairs if merged.get_split("test") else texts).append(test)
    if train_on_valid and not parent.record.is_trained_on_valid:
        texts.append(replace(valid, split="train", is_inherited=False))
    merged.pairs[:0] = texts
    merged.mono[:0] = _read_token_texts(parent, "mono")
    domain = _read_token_texts(parent, "domain")
    merged.domain = merged.domain or domain

    merged.is_valid_held_out = not train_on_valid
    merged.held_out_keys = set(read_lines(parent.layout.data.held_out_keys))
    if train_on_valid:
        merged.held_out_keys -= collect_held_out_keys(valid.english, ENGLISH)
        merged.held_out_keys -= collect_held_out_keys(valid.foreign, corpus.language)
        # A test source may equal a validation line. A run stores test sources as domain text.
        if any(file.role == TEST_SOURCES for file in inherited_files):
            for source in domain:
                merged.held_out_keys |= collect_held_out_keys(source.lines(), source.language)
    return merged


def _list_inherited_files(parent: Run) -> list[InputFileRecord]:
    """Return the input files of `parent`, and of its ancestors since it changed language."""
    records = [parent.record, *(item.record for item in reversed(parent.record.ancestors))]
    same_language = takewhile(
        lambda record: record.language and record.language.code == parent.language.code, records
    )
    return [file for record in same_language for file in record.input_files]


def _remove_inherited_files(corpus: Corpus, inherited_files: Sequence[InputFileRecord]) -> Corpus:
    inherited = {(file.role, file.sha256) for file in inherited_files}

    def has_new_file(role: str | None, files: Sequence[InputFile]) -> bool:
        return any((role, file.compute_sha256()) not in inherited for file in files)

    return replace(
        corpus,
        pairs=[text for text in corpus.pairs if has_new_file(text.split, text.files)],
        mono=[
            text for text in corpus.mono if has_new_file(f"mono.{text.language.code}", [text.entry])
        ],
        unscored_pairs=list(corpus.unscored_pairs),
        notes=list(corpus.notes),
    )


def _read_split(parent: Run, split: str) -> ParallelText:
    english = parent.read_text(split, ENGLISH)
    foreign = parent.read_text(split, parent.language)
    line_numbers = list(range(1, len(english) + 1))
    name = str(parent.layout.data.directory / split)
    return ParallelText(name, split, [], line_numbers, english, foreign, is_inherited=True)


def _read_training_pairs(parent: Run) -> list[ParallelText]:
    """Return the training pairs of `parent`, with its corrections as a text of their own."""
    train = _read_split(parent, "train")
    path = parent.layout.data.corrections
    file = InputFile(path, (path.name,))
    corrections = read_corrections(file, parent.language) if path.exists() else None
    if not corrections:
        return [train]
    corrected_pairs = set(corrections.get_complete_pairs())
    pairs = enumerate(zip(train.english, train.foreign, strict=True))
    rows = [row for row, pair in pairs if pair not in corrected_pairs]
    return [train.select_rows(rows), replace(corrections, is_inherited=True)]


def _read_token_texts(parent: Run, split: str) -> list[MonolingualText]:
    """Decode `split` in both languages, which `parent` stores only as token files."""
    vocabulary = Vocabulary(parent.layout.data.directory)
    texts = []
    for language in (ENGLISH, parent.language):
        stem = parent.layout.data.get_text_path(split, language.code)
        if TokenFile.exists(stem):
            tokens = TokenFile(stem)
            blocks = np.array_split(np.arange(len(tokens)), len(tokens) // _BLOCK_LINES + 1)
            lines = [line for rows in blocks for line in decode_rows(tokens, rows, vocabulary)]
            texts.append(MonolingualText(InputFile(stem, (stem.name,)), language, lines))
    return texts


def copy_word_list(parent: Run, data: DataLayout) -> None:
    """Copy the word list of `parent`, if it has one, to the `data` of a run of its language."""
    for direction in parent.directions:
        path = parent.layout.data.get_lexicon_path("words", direction)
        if path.exists():
            shutil.copyfile(path, data.get_lexicon_path("words", direction))


def write_ancestor_text(parent: Run, data: DataLayout) -> None:
    """Store in `data` what `parent`, its companions and its ancestors were trained on."""
    layouts = [parent.layout.data, parent.layout.data.ancestors]
    layouts += [parent.layout.get_sibling(code).data for code in parent.companions]
    ancestor_records = [parent.record, *(item.record for item in parent.record.ancestors)]
    codes = {ENGLISH.code}
    for record in ancestor_records:
        assert record.language
        codes.update([record.language.code, *record.group_codes])
    for code in codes:
        lines: dict[str, None] = {}
        hashes = [np.empty(0, "<u8")]
        for layout in layouts:
            if (path := layout.get_text_path("train", code)).exists():
                lines |= dict.fromkeys(read_lines(path))
                hashes.append(np.fromfile(layout.get_monolingual_hashes_path(code), "<u8"))
        write_lines(data.ancestors.get_text_path("train", code), lines)
        np.unique(np.concatenate(hashes)).tofile(data.ancestors.get_monolingual_hashes_path(code))


def count_ancestor_overlap(corpus: Corpus, data: DataLayout) -> dict[str, int]:
    """Return how many held-out lines the ancestors in `data` trained on, by `<set>.<code>`."""
    counts = {}
    for language in (ENGLISH, corpus.language):
        if data.ancestors.get_text_path("train", language.code).exists():
            for name, lines in _collect_held_out_lines(corpus, data, language).items():
                line_count = count_lines_in_training(data.ancestors.directory, language, lines)
                counts[f"{name}.{language.code}"] = line_count
    return counts


def _collect_held_out_lines(
    corpus: Corpus, data: DataLayout, language: Language
) -> dict[str, list[str]]:
    unused = Corpus(corpus.language, corpus.unscored_pairs)
    valid_path = data.get_text_path("valid", language.code)
    lines_by_set = {
        "valid": read_lines(valid_path) if corpus.is_valid_held_out else [],
        "unused valid": unused.get_lines("valid", language),
        "test": corpus.get_lines("test", language),
        TEST_SOURCES: get_source_lines(corpus, language),
    }
    return {name: lines for name, lines in lines_by_set.items() if lines}
