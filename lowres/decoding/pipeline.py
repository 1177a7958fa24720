"""The backend-independent path from raw source lines to raw translations."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import batched, chain, compress
from statistics import fmean

from lowres.decoding.confidence import estimate_confidence
from lowres.decoding.options import DecodingOptions
from lowres.decoding.results import (
    ScoredTranslation,
    SearchResult,
    Segment,
    TranslationResult,
    compute_score,
)
from lowres.decoding.search import Hypothesis
from lowres.decoding.segmentation import split_line
from lowres.decoding.span_repair import restore_markup_order, restore_spans
from lowres.languages import Direction
from lowres.run.run import Run
from lowres.text.marked_text import MarkedText, join_marked_texts, mark_spans
from lowres.text.orthography import Orthography

_SHARD_SENTENCES = 256
_CONCURRENT_SHARDS = 3


class TranslationPipeline(ABC):
    """Translates one direction. A backend implements `preprocess`, `search` and `postprocess`.

    This class protects spans, splits lines into sentences and applies the output orthography.
    """

    def __init__(self, run: Run, direction: Direction) -> None:
        self._run = run
        self._direction = direction
        # That of the validation references.
        self.orthography = run.summary.languages[direction.target.code].orthography

    def preprocess(self, sentence: MarkedText, options: DecodingOptions) -> list[Segment]:
        """Mask, tokenize and segment `sentence`. By default, its text is the only piece."""
        return [Segment([sentence.fill_spans()])]

    @abstractmethod
    def search(self, sources: list[list[str]], options: DecodingOptions) -> list[list[Hypothesis]]:
        """Return an n-best list for the pieces of each segment in `sources`."""

    def can_search_concurrently(self) -> bool:
        """Return whether `search` gains from being called by several threads at once."""
        return False

    def postprocess(
        self, sentence: MarkedText, segments: list[Segment], outputs: list[list[str]]
    ) -> MarkedText:
        """Invert `preprocess` on `outputs`, the output pieces of each segment of `sentence`.

        The result has every span of `sentence` once. By default, pieces are plain text.
        """
        return restore_spans(" ".join(piece for pieces in outputs for piece in pieces), sentence)

    def translate(self, lines: Sequence[str], options: DecodingOptions) -> list[str]:
        """Return the translation of each raw line."""
        return self.sweep_length_penalties(lines, options, [options.length_penalty])[0]

    def sweep_length_penalties(
        self, lines: Sequence[str], options: DecodingOptions, length_penalties: Sequence[float]
    ) -> list[list[str]]:
        """Return the translations of `lines` under each length penalty, from a single search."""
        parts_by_line, results = self._search_lines(lines, options)
        orthography = options.orthography or self.orthography
        sweep = []
        for length_penalty in length_penalties:
            translations = {
                sentence: self._postprocess_sentence(
                    sentence, result, result.select_hypotheses(length_penalty)
                )
                for sentence, result in results.items()
            }
            outputs = {
                line: _assemble_line(parts, translations, orthography)
                for line, parts in parts_by_line.items()
            }
            sweep.append([outputs[line] for line in lines])
        return sweep

    def translate_nbest(
        self, lines: Sequence[str], options: DecodingOptions, nbest: int
    ) -> list[TranslationResult]:
        """Return each raw line's confidence, and up to `nbest` distinct translations.

        The k-th candidate of a line joins the k-th best hypothesis of each of its segments.
        """
        parts_by_line, results = self._search_lines(lines, options)
        line_results = {}
        for line, parts in parts_by_line.items():
            sentence_results = {part: results[part] for part in parts if part in results}
            line_results[line] = self._build_result(line, parts, sentence_results, options, nbest)
        return [line_results[line] for line in lines]

    def _build_result(
        self,
        line: str,
        parts: list[MarkedText],
        results: Mapping[MarkedText, SearchResult],
        options: DecodingOptions,
        nbest: int,
    ) -> TranslationResult:
        length_penalty = options.length_penalty
        nbest_lists = [items for result in results.values() for items in result.nbest_lists]
        scores_by_text: dict[str, float] = {}
        best_hypotheses: list[Hypothesis] = []
        for rank in range(max(map(len, nbest_lists), default=1)):
            translations = {}
            generated: list[Hypothesis] = []
            for sentence, result in results.items():
                hypotheses = result.select_hypotheses(length_penalty, rank)
                translations[sentence] = self._postprocess_sentence(sentence, result, hypotheses)
                generated += compress(hypotheses, (item.needs_model for item in result.segments))
            scores = [compute_score(hypothesis, length_penalty) for hypothesis in generated]
            text = _assemble_line(parts, translations, options.orthography or self.orthography)
            scores_by_text.setdefault(text, fmean(scores or [0]))
            best_hypotheses = best_hypotheses or generated
            if len(scores_by_text) == nbest:
                break
        candidates = [ScoredTranslation(text, score) for text, score in scores_by_text.items()]
        confidence = estimate_confidence(line, candidates[0].text, best_hypotheses)
        return TranslationResult(line, candidates[0].text, confidence, candidates)

    def _search_lines(
        self, lines: Sequence[str], options: DecodingOptions
    ) -> tuple[dict[str, list[MarkedText]], dict[MarkedText, SearchResult]]:
        """Return the parts of each distinct line, and the hypotheses for each part with words."""
        parts_by_line = {
            line: split_line(mark_spans(line, options.glossary), self._direction.source)
            for line in dict.fromkeys(lines)
        }
        sentences = [
            part for parts in parts_by_line.values() for part in parts if part.has_letters()
        ]
        return parts_by_line, self._search_sentences(sentences, options)

    def _search_sentences(
        self, sentences: Sequence[MarkedText], options: DecodingOptions
    ) -> dict[MarkedText, SearchResult]:
        """Return the hypotheses for each distinct sentence."""
        distinct = list(dict.fromkeys(sentences))

        def preprocess_shard(shard: Sequence[MarkedText]) -> dict[MarkedText, list[Segment]]:
            return {sentence: self.preprocess(sentence, options) for sentence in shard}

        search_shard = partial(self._search_segments, options=options)
        if len(distinct) <= _SHARD_SENTENCES or not self.can_search_concurrently():
            return search_shard(preprocess_shard(distinct))
        # While one shard is searched without the GIL, others are preprocessed and filtered.
        distinct.sort(key=lambda sentence: len(sentence.text), reverse=True)
        shards = map(preprocess_shard, batched(distinct, _SHARD_SENTENCES))
        executor = ThreadPoolExecutor(_CONCURRENT_SHARDS)
        try:
            results = executor.map(search_shard, shards)
            return dict(chain.from_iterable(result.items() for result in results))
        finally:
            executor.shutdown(cancel_futures=True)

    def _search_segments(
        self, segments_by_sentence: Mapping[MarkedText, list[Segment]], options: DecodingOptions
    ) -> dict[MarkedText, SearchResult]:
        """Return the hypotheses for each sentence's segments, from one call of `search`."""
        sources = [
            segment.pieces
            for segments in segments_by_sentence.values()
            for segment in segments
            if segment.needs_model
        ]
        nbest_lists = iter(self.search(sources, options))

        def get_nbest_list(segment: Segment) -> list[Hypothesis]:
            if segment.needs_model:
                return next(nbest_lists)
            return [Hypothesis(segment.pieces, log_probability=0, finished=False)]

        return {
            sentence: SearchResult(segments, list(map(get_nbest_list, segments)))
            for sentence, segments in segments_by_sentence.items()
        }

    def _postprocess_sentence(
        self, sentence: MarkedText, result: SearchResult, hypotheses: list[Hypothesis]
    ) -> MarkedText:
        """Postprocess one hypothesis per segment. An empty translation falls back to the source."""
        outputs = [hypothesis.pieces for hypothesis in hypotheses]
        translation = self.postprocess(sentence, result.segments, outputs)
        return restore_markup_order(translation, sentence) if translation.text else sentence


def _assemble_line(
    parts: list[MarkedText], translations: Mapping[MarkedText, MarkedText], orthography: Orthography
) -> str:
    """Join the translations of a line's `parts`. A line without words keeps natural spacing."""
    if not any(part in translations for part in parts):
        orthography = orthography.to_natural()
    return join_marked_texts(translations.get(part, part) for part in parts).fill_spans(orthography)
