"""Vocabulary expansion: BPE merges, learned on the new language, on top of a tokenizer's own."""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from transformers import PreTrainedTokenizerBase

from lowres.pretrained.tokenizer_io import Merge, extend_vocabulary
from lowres.utils.errors import LowresError

_BYTE_TOKEN = re.compile(r"<0x[0-9A-F]{2}>")
_ASCII_NON_LETTER = re.compile(r"[ -@\[-`{-~]")
_MIN_FREQUENCY = 2
TokenizedWord = tuple[str, ...]


def expand_vocabulary(
    tokenizer: PreTrainedTokenizerBase,
    foreign_lines: Sequence[str],
    english_lines: Sequence[str],
    max_new_tokens: int,
) -> tuple[PreTrainedTokenizerBase, dict[int, list[int]]]:
    """Learn up to `max_new_tokens` tokens from `foreign_lines`.

    Returns the expanded tokenizer, and for each new id the existing ids that it replaces.
    A merge that would apply in `english_lines` is skipped, so their tokenization is unchanged.
    """
    algorithm = type(tokenizer.backend_tokenizer.model).__name__ if tokenizer.is_fast else None
    if algorithm not in ("BPE", "Unigram"):
        raise LowresError(
            "This model's tokenizer cannot be expanded. Use --set model.new_tokens=0."
        )
    constituent_ids: dict[str, list[int]] = {}
    characters = _find_byte_fallback_characters(tokenizer, foreign_lines, english_lines)
    if characters := characters[:max_new_tokens]:
        model = tokenizer.backend_tokenizer.model
        for character in characters:
            constituent_ids[character] = [token.id for token in model.tokenize(character)]
        tokenizer = extend_vocabulary(tokenizer, characters)

    vocabulary = tokenizer.get_vocab()
    english_words = _count_tokenized_words(tokenizer, english_lines)
    english_pairs = {pair for word in english_words for pair in pairwise(word)}
    foreign_words = _count_tokenized_words(tokenizer, foreign_lines)
    merge_count = max_new_tokens - len(characters)
    merges = list(_learn_merges(foreign_words, set(vocabulary), english_pairs, merge_count))
    for merge in merges:
        constituent_ids["".join(merge)] = [
            token_id
            for token in merge
            for token_id in constituent_ids.get(token) or [vocabulary[token]]
        ]
    tokenizer = extend_vocabulary(tokenizer, merges=merges)
    vocabulary = tokenizer.get_vocab()
    return tokenizer, {vocabulary[token]: ids for token, ids in constituent_ids.items()}


def _count_words(tokenizer: PreTrainedTokenizerBase, lines: Iterable[str]) -> Counter[str]:
    """Count the words of `lines` after normalization and pre-tokenization."""
    backend = tokenizer.backend_tokenizer
    counts: Counter[str] = Counter()
    for line in lines:
        text = backend.normalizer.normalize_str(line) if backend.normalizer else line
        chunks = [text]
        if backend.pre_tokenizer:
            chunks = [chunk for chunk, _ in backend.pre_tokenizer.pre_tokenize_str(text)]
        counts.update(word for chunk in chunks for word in re.split("(?=▁)", chunk) if word)
    return counts


def _count_tokenized_words(
    tokenizer: PreTrainedTokenizerBase, lines: Iterable[str]
) -> Counter[TokenizedWord]:
    model = tokenizer.backend_tokenizer.model
    counts: Counter[TokenizedWord] = Counter()
    for word, frequency in _count_words(tokenizer, lines).items():
        counts[tuple(token.value for token in model.tokenize(word))] += frequency
    return counts


def _find_byte_fallback_characters(
    tokenizer: PreTrainedTokenizerBase, foreign_lines: Iterable[str], english_lines: Iterable[str]
) -> list[str]:
    """Return the out-of-vocabulary characters by frequency. Byte tokens cannot be merged."""
    counts: Counter[str] = Counter()
    for word, frequency in _count_words(tokenizer, foreign_lines).items():
        for character in word:
            counts[character] += frequency
    excluded = {*tokenizer.get_vocab(), *"".join(english_lines)}
    return [
        character
        for character, frequency in counts.most_common()
        if frequency >= _MIN_FREQUENCY and character not in excluded
    ]


def _learn_merges(
    word_counts: Counter[TokenizedWord],
    vocabulary: set[str],
    excluded_pairs: set[Merge],
    merge_count: int,
) -> Iterator[Merge]:
    """Yield up to `merge_count` BPE merges, and add each resulting token to `vocabulary`."""
    words = list(word_counts)
    frequencies = list(word_counts.values())
    pair_counts: Counter[Merge] = Counter()
    word_indices: dict[Merge, set[int]] = defaultdict(set)
    changed_pairs: set[Merge] = set()
    # A max-heap by frequency. An entry is stale if its frequency differs from `pair_counts`.
    heap: list[tuple[int, Merge]] = []

    def update_pair_counts(word_index: int, sign: int) -> None:
        for pair in pairwise(words[word_index]):
            pair_counts[pair] += sign * frequencies[word_index]
            word_indices[pair].add(word_index)
            changed_pairs.add(pair)

    for index in range(len(words)):
        update_pair_counts(index, 1)
    while merge_count:
        for pair in changed_pairs - excluded_pairs:
            if pair_counts[pair] >= _MIN_FREQUENCY and _is_mergeable(pair, vocabulary):
                heapq.heappush(heap, (-pair_counts[pair], pair))
        changed_pairs.clear()
        if not heap:
            return
        negative_count, pair = heapq.heappop(heap)
        if -negative_count == pair_counts[pair] and "".join(pair) not in vocabulary:
            vocabulary.add("".join(pair))
            merge_count -= 1
            yield pair
            for index in word_indices.pop(pair):
                update_pair_counts(index, -1)
                words[index] = _apply_merge(words[index], pair)
                update_pair_counts(index, 1)


def _is_mergeable(pair: Merge, vocabulary: set[str]) -> bool:
    """Punctuation, digits and byte tokens are never merged."""
    return all(
        token in vocabulary
        and not _BYTE_TOKEN.fullmatch(token)
        and not _ASCII_NON_LETTER.search(token)
        for token in pair
    )


def _apply_merge(word: TokenizedWord, pair: Merge) -> TokenizedWord:
    tokens: list[str] = []
    for token in word:
        if tokens and (tokens[-1], token) == pair:
            tokens[-1] += token
        else:
            tokens.append(token)
    return tuple(tokens)
