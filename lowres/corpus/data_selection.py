"""Selecting monolingual sentences: those closest to the target domain, or else at random."""

import numpy as np
from numpy.typing import NDArray

from lowres.corpus.token_file import TokenFile
from lowres.run.layout import DataLayout
from lowres.text.vocabulary import Vocabulary, decode_case

_BLOCK_LINES = 100_000
# Each line is scored as if it had this many more neutral tokens, or the shortest would rank first.
_NEUTRAL_TOKEN_COUNT = 5


def _split_rows(text: TokenFile) -> list[NDArray[np.intp]]:
    return np.array_split(np.arange(len(text)), len(text) // _BLOCK_LINES + 1)


def _estimate_unigrams(
    text: TokenFile, vocabulary_size: int, pseudocount: float
) -> NDArray[np.float64]:
    counts = np.full(vocabulary_size, pseudocount, np.float64)
    for rows in _split_rows(text):
        counts += np.bincount(text.take(rows)[0], minlength=vocabulary_size)
    return counts / counts.sum()


def rank_by_moore_lewis(
    text: TokenFile, domain: TokenFile, vocabulary_size: int
) -> NDArray[np.intp]:
    """Return the rows of `text`, closest to `domain` first, by unigram cross-entropy difference."""
    general = _estimate_unigrams(text, vocabulary_size, pseudocount=1)
    # Interpolation smooths the domain's model. Pseudocounts would outweigh a small sample, and
    # rank the lines with the rarest tokens first.
    in_domain = _estimate_unigrams(domain, vocabulary_size, pseudocount=0)
    log_ratios = np.log((in_domain + general) / (2 * general))
    totals = []
    for rows in _split_rows(text):
        tokens, sentence_indices = text.take(rows)
        totals.append(np.bincount(sentence_indices, log_ratios[tokens], len(rows)))
    scores = np.concatenate(totals) / (text.lengths + _NEUTRAL_TOKEN_COUNT)
    return np.argsort(-scores, kind="stable")


def rank_rows(
    data: DataLayout, split: str, code: str, vocabulary_size: int, seed: int
) -> NDArray[np.intp]:
    """Return every row of `split` in language `code`, in order of preference.

    Monolingual text is ranked against the run's domain text if it has any. Otherwise the order
    is a permutation drawn from `seed`.
    """
    text = TokenFile(data.get_text_path(split, code))
    domain = data.get_text_path("domain", code)
    if split == "mono" and TokenFile.exists(domain):
        return rank_by_moore_lewis(text, TokenFile(domain), vocabulary_size)
    return np.random.default_rng(seed).permutation(len(text))


def decode_rows(text: TokenFile, rows: NDArray[np.intp], vocabulary: Vocabulary) -> list[str]:
    """Return the normalized sentences at `rows` of `text`."""
    if not len(rows):
        return []
    lines = np.split(text.take(rows)[0], np.cumsum(text.lengths[rows], dtype=np.int64)[:-1])
    return [decode_case(vocabulary.processor.decode(line.tolist())) for line in lines]
