"""String-matching metrics, as sufficient statistics per segment and a score from their sum."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from importlib import metadata
from itertools import zip_longest
from statistics import mean
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray
from rapidfuzz.distance import LCSseq
from sacrebleu.metrics import BLEU, CHRF, TER
from sacrebleu.metrics.base import Metric as SacreBleuMetric

from lowres.metrics.ter import count_edits

Lines = Sequence[str]
# For each segment, its one or more references.
SegmentReferences = Sequence[Sequence[str]]
Statistics = NDArray[np.float64]  # (segments, statistics)
_StatisticsRows = Sequence[Sequence[float]]

LABELS = {
    "bleu": "BLEU",
    "chrf": "chrF",
    "chrf++": "chrF++",
    "ter": "TER",
    "ribes": "RIBES",
    "meteor": "METEOR",
    "rouge_l": "ROUGE-L",
    "comet": "COMET",
    "bertscore": "BERTScore",
}

# A word includes its vowel signs and joiners, at which \w and rouge_score's tokenizer split.
_WORD = regex.compile(r"[\p{L}\p{M}\p{N}\u200c\u200d]+")
_WORD_OR_SYMBOL = regex.compile(rf"{_WORD.pattern}|\S")
_MAX_RIBES_WORDS = 2000  # NLTK's limit.

_BLEU = BLEU(force=True)
_CHRF = CHRF()
_CHRF_PLUS = CHRF(word_order=2)
_TER = TER()


class Metric(NamedTuple):
    """`compute_score` takes the column sums of the statistics named `statistics_key`."""

    statistics_key: str
    compute_score: Callable[[list[float]], float]
    signature: str


def _extract_sacrebleu_statistics(
    metric: BLEU | CHRF, hypotheses: Lines, references: SegmentReferences
) -> _StatisticsRows:
    # sacreBLEU takes one stream per reference, with None where a segment has fewer references.
    return metric._extract_corpus_statistics(hypotheses, list(zip_longest(*references)))


def _extract_ter_statistics(hypotheses: Lines, references: SegmentReferences) -> _StatisticsRows:
    rows = []
    for hypothesis, segment_references in zip(hypotheses, references, strict=True):
        words = _TER._preprocess_segment(hypothesis).split()
        reference_words = [_TER._preprocess_segment(line).split() for line in segment_references]
        edit_count = min(count_edits(words, reference) for reference in reference_words)
        rows.append((edit_count, mean(map(len, reference_words))))
    return rows


def _extract_sentence_scores(
    compute_score: Callable[[str, str], float], hypotheses: Lines, references: SegmentReferences
) -> _StatisticsRows:
    """Return (score against the closest reference, 1) for each segment."""
    return [
        (max(compute_score(hypothesis, reference) for reference in segment_references), 1)
        for hypothesis, segment_references in zip(hypotheses, references, strict=True)
    ]


def _compute_ribes(hypothesis: str, reference: str) -> float:
    from nltk.translate.ribes_score import sentence_ribes

    words = hypothesis.lower().split()[:_MAX_RIBES_WORDS]
    reference_words = reference.lower().split()[:_MAX_RIBES_WORDS]
    return sentence_ribes([reference_words], words)


@cache
def _build_meteor_scorer() -> Callable[[list[str], list[str]], float]:
    from nltk.stem.porter import PorterStemmer
    from nltk.translate.meteor_score import single_meteor_score

    stemmer = SimpleNamespace(stem=cache(PorterStemmer().stem))
    no_synonyms = SimpleNamespace(synsets=lambda word: ())  # WordNet is English, and a download.
    return partial(single_meteor_score, stemmer=stemmer, wordnet=no_synonyms)


def _compute_meteor(hypothesis: str, reference: str) -> float:
    scorer = _build_meteor_scorer()
    return scorer(_WORD_OR_SYMBOL.findall(reference), _WORD_OR_SYMBOL.findall(hypothesis))


def _compute_rouge_l(hypothesis: str, reference: str) -> float:
    words = _WORD.findall(hypothesis.lower())
    reference_words = _WORD.findall(reference.lower())
    word_count = len(words) + len(reference_words)
    return 2 * LCSseq.similarity(words, reference_words) / max(word_count, 1)


def compute_mean_percent(totals: list[float]) -> float:
    """Return the mean sentence score from 0 to 100, given `totals` = (score sum, segment count)."""
    return 100 * totals[0] / totals[1]


STATISTICS_FUNCTIONS: dict[str, Callable[[Lines, SegmentReferences], _StatisticsRows]] = {
    "bleu": partial(_extract_sacrebleu_statistics, _BLEU),
    "chrf": partial(_extract_sacrebleu_statistics, _CHRF),
    "chrf++": partial(_extract_sacrebleu_statistics, _CHRF_PLUS),
    "ter": _extract_ter_statistics,
    "ribes": partial(_extract_sentence_scores, _compute_ribes),
    "meteor": partial(_extract_sentence_scores, _compute_meteor),
    "rouge_l": partial(_extract_sentence_scores, _compute_rouge_l),
}


def compute_segment_statistics(
    statistics_keys: Sequence[str], hypotheses: Lines, references: SegmentReferences
) -> dict[str, Statistics]:
    """Return the statistics of `hypotheses` against `references` for each of `statistics_keys`."""
    return {
        key: np.array(STATISTICS_FUNCTIONS[key](hypotheses, references), np.float64)
        for key in statistics_keys
    }


def build_lexical_metrics(references: SegmentReferences) -> dict[str, Metric]:
    """Return each lexical metric by name, with the signature for that number of `references`."""
    counts = set(map(len, references))
    reference_count = max(counts) if len(counts) == 1 else -1  # sacreBLEU prints -1 as "var".

    def wrap_sacrebleu_metric(statistics_key: str, metric: SacreBleuMetric) -> Metric:
        metric.num_refs = reference_count
        return Metric(
            statistics_key,
            lambda totals: metric._compute_score_from_stats(totals).score,
            metric.get_signature().format(),
        )

    def wrap_sentence_metric(statistics_key: str, settings: str, package: str) -> Metric:
        pooling = "" if reference_count == 1 else "refs:best|"
        signature = f"{pooling}{settings}|avg:sentence|{package}:{metadata.version(package)}"
        return Metric(statistics_key, compute_mean_percent, signature)

    return {
        "bleu": wrap_sacrebleu_metric("bleu", _BLEU),
        # With one reference, chrF's statistics are the first columns of those of chrF++. With
        # several, the two metrics can select different references for a segment.
        "chrf": wrap_sacrebleu_metric("chrf++" if reference_count == 1 else "chrf", _CHRF),
        "chrf++": wrap_sacrebleu_metric("chrf++", _CHRF_PLUS),
        "ter": wrap_sacrebleu_metric("ter", _TER),
        "ribes": wrap_sentence_metric("ribes", "case:lc|tok:space|alpha:0.25|beta:0.10", "nltk"),
        "meteor": wrap_sentence_metric("meteor", "case:lc|tok:unicode|stem:porter|syn:no", "nltk"),
        "rouge_l": wrap_sentence_metric("rouge_l", "case:lc|tok:unicode-words|f:1", "rapidfuzz"),
    }
