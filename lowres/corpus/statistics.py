"""Statistics of a text, and the overlap of held-out text with the training pairs."""

from collections import Counter
from collections.abc import Container, Sequence

from lowres.corpus.cleaning import CleaningResult, get_drop_reason, read_pairs
from lowres.languages import ENGLISH, Language
from lowres.readers import Corpus
from lowres.readers.escapes import unescape_text
from lowres.readers.file_names import HELD_OUT_SPLITS
from lowres.run.records import HeldOutStatistics
from lowres.text.normalization import make_match_key, normalize_text
from lowres.text.patterns import WORD


def find_words(text: str) -> list[str]:
    """Return the lower-cased words of normalized `text`."""
    return WORD.findall(text.lower())


def compute_unseen_word_ratio(lines: Sequence[str], vocabulary: Container[str]) -> float:
    """Return the fraction of the words of normalized `lines` that are not in `vocabulary`."""
    words = [word for line in lines for word in find_words(line)]
    return sum(word not in vocabulary for word in words) / max(len(words), 1)


def compute_held_out_statistics(
    corpus: Corpus, cleaned: CleaningResult, max_words: int
) -> dict[str, HeldOutStatistics]:
    """Return each held-out set's size, its overlap with the raw pairs, and its suspect lines."""
    train_keys = {make_match_key(side) for pair in cleaned.pairs for side in pair.sides} - {""}
    statistics = {}
    for split in HELD_OUT_SPLITS:
        if pairs := read_pairs(corpus, split):
            reasons = (get_drop_reason(pair, corpus.language, max_words) for pair in pairs)
            statistics[split] = HeldOutStatistics(
                line_count=len(pairs),
                overlap_count=sum(
                    not train_keys.isdisjoint(map(make_match_key, pair.sides)) for pair in pairs
                ),
                suspect_counts=dict(Counter(filter(None, reasons))),
            )
    for language in (ENGLISH, corpus.language):
        if lines := get_source_lines(corpus, language):
            statistics[f"test sources ({language.code})"] = HeldOutStatistics(
                line_count=len(lines),
                overlap_count=sum(make_match_key(line) in train_keys for line in lines),
                suspect_counts={},
            )
    return statistics


def get_source_lines(corpus: Corpus, language: Language) -> list[str]:
    """Return the normalized, non-blank lines of the test sources of `corpus` in `language`."""
    return [
        normalize_text(unescape_text(line))
        for text in corpus.test_sources
        if text.language.code == language.code
        for line in text.lines()
        if line.strip()
    ]
