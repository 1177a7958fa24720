"""Minimum Bayes risk reranking."""

from lowres.decoding.reranking import MBRReranker
from lowres.decoding.search import Hypothesis, select_best_hypothesis


class FixedSearch:
    def __init__(self, texts):
        self.hypotheses = [Hypothesis(text.split(), -rank, True) for rank, text in enumerate(texts)]

    def generate(self, sources, beam, sample):
        return [list(self.hypotheses) for _ in sources]


class WordVocabulary:
    def decode(self, pieces):
        return " ".join(pieces)


def test_consensus_hypothesis_beats_a_more_probable_outlier():
    texts = ["purple fog", "the king came home", "the king came", "a king came home"]
    reranker = MBRReranker(FixedSearch(texts), WordVocabulary())
    (hypotheses,) = reranker.generate([["source"]], len(texts), False)
    assert select_best_hypothesis(hypotheses, 1).pieces == texts[1].split()
