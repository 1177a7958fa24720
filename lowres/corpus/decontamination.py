"""Finding validation and test sentences, and their near-duplicates, in training text.

Text is compared by its match key (`make_match_key`): its letters and digits, in lower case.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

import ahocorasick
import numpy as np

from lowres.corpus.near_duplicates import NearDuplicateIndex
from lowres.languages import ENGLISH, Language
from lowres.readers.escapes import unescape_text
from lowres.run.layout import DataLayout
from lowres.text.normalization import make_match_key, normalize_text
from lowres.text.sentence_splitting import split_sentences
from lowres.utils.files import read_lines

# A held-out sentence of this many letters is a leak even inside a longer line. Shorter ones are
# common phrases, and count only where they are a whole line or sentence.
MIN_EMBEDDED_LETTERS = 30

# In a short line, a contraction changes more letters than approximate matching allows.
_MAX_CONTRACTED_LETTERS = 40
_CONTRACTIONS = {
    "won't": "will not",
    "can't": "cannot",
    "let's": "let us",
    "n't": " not",
    "'m": " am",
    "'s": " is",
    "'re": " are",
    "'ve": " have",
    "'ll": " will",
    "'d": " would",
}


def hash_match_key(key: str) -> bytes:
    """Return the 8-byte hash under which a run stores a monolingual sentence's match `key`."""
    return hashlib.blake2b(key.encode(), digest_size=8).digest()


def collect_held_out_keys(lines: Iterable[str], language: Language) -> set[str]:
    """Return the match keys of raw held-out `lines`, and of the long sentences within them."""
    keys = set()
    for raw_line in lines:
        line = normalize_text(unescape_text(raw_line))
        line_key = make_match_key(line)
        keys.add(line_key)
        sentence_keys = map(make_match_key, split_sentences(line, language))
        keys.update(key for key in sentence_keys if len(key) >= MIN_EMBEDDED_LETTERS)
        if language == ENGLISH and len(line_key) <= _MAX_CONTRACTED_LETTERS:
            keys.update(map(make_match_key, _generate_contraction_variants(line.lower())))
    return keys - {""}


def _generate_contraction_variants(line: str) -> Iterator[str]:
    expanded_line = line
    for contraction, expansion in _CONTRACTIONS.items():
        expanded_line = expanded_line.replace(contraction, expansion)
        yield line.replace(expansion, contraction)
    yield expanded_line


class ContaminationDetector:
    """Matches lines against the held-out match `keys`. A line is given as its sentences' keys."""

    def __init__(self, keys: frozenset[str]) -> None:
        self._keys = keys
        self._automaton = ahocorasick.Automaton(ahocorasick.STORE_LENGTH)
        for key in keys:
            if len(key) >= MIN_EMBEDDED_LETTERS:
                self._automaton.add_word(key)
        self._automaton.make_automaton()

    @cached_property
    def _near_duplicate_index(self) -> NearDuplicateIndex:
        return NearDuplicateIndex(self._keys)

    def find_contaminated(self, sentence_keys: Sequence[str]) -> set[int]:
        """Return the indices of the `sentence_keys` that repeat held-out text, alone or joined."""
        indices = {index for index, key in enumerate(sentence_keys) if key in self._keys}
        for start, end in self._find_exact_spans("".join(sentence_keys)):
            indices.update(_find_overlapping(sentence_keys, start, end))
        return indices

    def find_near_duplicates(self, lines: Sequence[Sequence[str]]) -> dict[int, set[int]]:
        """Map the index of each of `lines` that resembles held-out text to its sentence indices."""
        # Each sentence is a query, and so is a whole paragraph, since a verse may span sentences.
        queries = ["".join(sentence_keys) for sentence_keys in lines]
        sentence_locations = []
        for line_index, sentence_keys in enumerate(lines):
            if len(sentence_keys) > 1:
                queries.extend(sentence_keys)
                sentence_locations += [(line_index, index) for index in range(len(sentence_keys))]
        matches: dict[int, set[int]] = defaultdict(set)
        for query_index, start, end, _ in self._near_duplicate_index.search(queries):
            if query_index < len(lines):
                matches[query_index].update(_find_overlapping(lines[query_index], start, end))
            else:
                line_index, sentence_index = sentence_locations[query_index - len(lines)]
                matches[line_index].add(sentence_index)
        return dict(matches)

    def find_matched_keys(self, line_keys: Sequence[str]) -> set[str]:
        """Return the held-out keys that any of `line_keys` repeats or resembles."""
        matched_keys = {match.reference for match in self._near_duplicate_index.search(line_keys)}
        for key in line_keys:
            matched_keys.update(key[start:end] for start, end in self._find_exact_spans(key))
        return matched_keys

    def _find_exact_spans(self, line_key: str) -> Iterator[tuple[int, int]]:
        if line_key in self._keys:
            yield 0, len(line_key)
        if len(self._automaton):
            for last_index, length in self._automaton.iter(line_key):
                yield last_index + 1 - length, last_index + 1


def _find_overlapping(sentence_keys: Sequence[str], start: int, end: int) -> Iterator[int]:
    """Yield the indices of the sentences that lie mostly inside `start:end`, or hold much of it.

    An approximate match may stray a few letters into the neighboring sentence.
    """
    sentence_start = 0
    for index, key in enumerate(sentence_keys):
        sentence_end = sentence_start + len(key)
        overlap = min(end, sentence_end) - max(start, sentence_start)
        if overlap >= min(len(key) / 2, (end - start) / 5):
            yield index
        sentence_start = sentence_end


def count_lines_in_training(data_directory: Path, language: Language, lines: Iterable[str]) -> int:
    """Return how many raw `lines` in `language` the run of `data_directory` was trained on."""
    return len(find_lines_in_training(data_directory, language, lines))


def find_lines_in_training(
    data_directory: Path, language: Language, lines: Iterable[str]
) -> set[int]:
    """Return the indices of the raw `lines` in `language` that a run was trained on.

    That is the run of `data_directory`, or any run that it continues.

    A line counts if `prepare` would have removed a training pair on its account, or if most of
    it, or a long sentence of it, is among the sentences of the pairs or the monolingual text.
    """
    layouts = [DataLayout(data_directory)]
    if layouts[0].ancestors.get_text_path("train", language.code).exists():
        layouts.append(layouts[0].ancestors)
    train_lines = {
        line for data in layouts for line in read_lines(data.get_text_path("train", language.code))
    }
    train_keys = list(map(make_match_key, train_lines))
    train_sentence_keys = {
        make_match_key(sentence)
        for line in train_lines
        for sentence in split_sentences(line, language)
    }
    queries = [
        (
            collect_held_out_keys([line], language),
            list(map(make_match_key, split_sentences(normalize_text(line), language))),
        )
        for line in map(unescape_text, lines)
    ]
    held_out_keys = frozenset(key for keys, _ in queries for key in keys)
    matched_keys = ContaminationDetector(held_out_keys).find_matched_keys(train_keys)

    all_keys = list(held_out_keys.union(*(sentence_keys for _, sentence_keys in queries)))
    hashes = np.frombuffer(b"".join(map(hash_match_key, all_keys)), "<u8")
    mono_hashes = np.concatenate(
        [np.fromfile(data.get_monolingual_hashes_path(language.code), "<u8") for data in layouts]
    )
    for key, is_in_mono in zip(all_keys, np.isin(hashes, mono_hashes), strict=True):
        if is_in_mono or key in train_sentence_keys:
            matched_keys.add(key)

    line_indices = set()
    for index, (keys, sentence_keys) in enumerate(queries):
        matched_length = sum(len(key) for key in sentence_keys if key in matched_keys)
        if keys & matched_keys or 2 * matched_length > sum(map(len, sentence_keys)):
            line_indices.add(index)
    return line_indices
