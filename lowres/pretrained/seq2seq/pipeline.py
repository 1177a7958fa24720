"""Translating with a pretrained encoder-decoder model."""

from __future__ import annotations

import logging
import tempfile
import weakref
from collections.abc import Callable
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from lowres.decoding.ct2_search import GPU_SEGMENTS, CTranslate2Search, build_gpu_search
from lowres.decoding.options import DecodingOptions
from lowres.decoding.pipeline import TranslationPipeline
from lowres.decoding.reranking import MBRReranker, RepetitionFilter
from lowres.decoding.results import Segment
from lowres.decoding.search import Hypothesis, Search
from lowres.decoding.segmentation import split_to_max_length
from lowres.decoding.span_repair import restore_spans
from lowres.languages import Direction
from lowres.pretrained.model_loader import ModelLoader
from lowres.pretrained.seq2seq.loading import load_seq2seq_tokenizer
from lowres.pretrained.seq2seq.tokenizer import Seq2SeqTokenizer
from lowres.run.layout import JobLayout
from lowres.run.run import Run
from lowres.text.marked_text import MarkedText
from lowres.training.jobs import get_last_job
from lowres.utils.errors import LowresError, make_missing_file_error

if TYPE_CHECKING:
    from transformers import PreTrainedModel

    from lowres.pretrained.seq2seq.hf_search import HFGenerateSearch

logger = logging.getLogger(__name__)


class Seq2SeqPipeline(TranslationPipeline):
    """Translates with CTranslate2 if `ct2_model_directory` exists, else with `load_model()`."""

    def __init__(
        self,
        run: Run,
        direction: Direction,
        tokenizer: Seq2SeqTokenizer,
        ct2_model_directory: Path,
        load_model: Callable[[], PreTrainedModel],
    ) -> None:
        super().__init__(run, direction)
        self._tokenizer = tokenizer
        self._ct2_model_directory = ct2_model_directory
        self._load_model = load_model
        self._default_search = (
            CTranslate2Search(ct2_model_directory, tokenizer)
            if ct2_model_directory.exists()
            else self._build_torch_search()
        )

    def _build_torch_search(self) -> HFGenerateSearch:
        from lowres.pretrained.seq2seq.hf_search import HFGenerateSearch
        from lowres.training.torch_utils import get_device

        return HFGenerateSearch(self._load_model().to(get_device()), self._tokenizer)

    @cached_property
    def _bulk_search(self) -> Search:
        """The search for large inputs, which is on the GPU if there is one."""
        if not self._ct2_model_directory.exists():
            return self._default_search
        try:
            gpu_search = build_gpu_search(
                self._ct2_model_directory, self._tokenizer, self._build_torch_search
            )
        except LowresError as error:
            logger.warning(
                "Translating on the CPU. CTranslate2 cannot use this GPU, and torch needs the "
                f"base model and the run's checkpoint: {error}"
            )
            return self._default_search
        return gpu_search or self._default_search

    def preprocess(self, sentence: MarkedText, options: DecodingOptions) -> list[Segment]:
        encode_source = cache(self._tokenizer.encode_source)

        def fits_model(text: str) -> bool:
            return len(encode_source(text)) <= self._tokenizer.template.max_source_length

        masked_text, _ = self._tokenizer.mask_spans(sentence.fill_spans())
        parts = split_to_max_length(masked_text, self._direction.source, fits_model)
        return [Segment(encode_source(part)) for part in parts]

    def search(self, sources: list[list[str]], options: DecodingOptions) -> list[list[Hypothesis]]:
        search: Search = self._bulk_search if len(sources) >= GPU_SEGMENTS else self._default_search
        if options.beam_size > 1:
            search = RepetitionFilter(search, self._default_search, self._tokenizer)
        if options.rerank == "mbr":
            search = MBRReranker(search, self._tokenizer)
        return search.generate(sources, options.beam_size, options.sample)

    def postprocess(
        self, sentence: MarkedText, segments: list[Segment], outputs: list[list[str]]
    ) -> MarkedText:
        _, spans = self._tokenizer.mask_spans(sentence.fill_spans())
        translation = " ".join(map(self._tokenizer.decode, outputs)).strip()
        return restore_spans(self._tokenizer.unmask_spans(translation, spans), sentence)


def load_seq2seq_pipeline(run: Run, direction: Direction, base: bool) -> Seq2SeqPipeline:
    """Load the translator of `run` for `direction`, or with `base` the released model."""
    loader = ModelLoader(run.layout.data.directory, run.recipe, direction)
    tokenizer = load_seq2seq_tokenizer(loader.tokenizer_directory, direction)
    if not base:
        ct2_model_directory = run.get_trained_model(direction).ct2_model
        if not ct2_model_directory.exists():
            from lowres.pretrained.seq2seq.ct2_conversion import can_convert

            if can_convert(tokenizer.template.model_type):
                raise make_missing_file_error(ct2_model_directory)
        load_model = partial(loader.load_merged_model, get_last_job(run, direction))
        return Seq2SeqPipeline(run, direction, tokenizer, ct2_model_directory, load_model)

    from lowres.pretrained.seq2seq.ct2_conversion import can_convert, write_ctranslate2

    model = loader.load_base_model()
    temporary_directory = tempfile.TemporaryDirectory()
    ct2_model_directory = JobLayout(Path(temporary_directory.name)).ct2_model
    if can_convert(tokenizer.template.model_type):
        write_ctranslate2(model, tokenizer, ct2_model_directory, quantize=True)
    pipeline = Seq2SeqPipeline(
        run, direction, tokenizer, ct2_model_directory, loader.load_base_model
    )
    weakref.finalize(pipeline, temporary_directory.cleanup)
    return pipeline
