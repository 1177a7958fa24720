"""The translation pipeline of a model trained from scratch."""

import threading
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from lowres.decoding.adequacy import AdequacyRepair
from lowres.decoding.ct2_search import (
    GPU_SEGMENTS,
    CTranslate2Search,
    build_gpu_search,
    has_cuda_device,
)
from lowres.decoding.options import DecodingOptions
from lowres.decoding.pipeline import TranslationPipeline
from lowres.decoding.placeholder_repair import PlaceholderRepair
from lowres.decoding.reranking import (
    BannedTokenFilter,
    MBRReranker,
    NoisyChannelReranker,
    RepetitionFilter,
)
from lowres.decoding.results import Segment
from lowres.decoding.search import Hypothesis, Search, SearchConstraints
from lowres.decoding.segmentation import split_pieces
from lowres.decoding.span_repair import restore_spans
from lowres.languages import Direction
from lowres.placeholders.bilingual_lexicon import Lexicon
from lowres.placeholders.lexical_lookup import LexicalLookup
from lowres.placeholders.masking import MaskedSentence, PlaceholderMasker
from lowres.run.run import Run
from lowres.scratch.ensemble_search import EnsembleSearch
from lowres.text.casing import capitalize_start, copy_name_case
from lowres.text.marked_text import MarkedText, join_marked_texts, replace_placeholders
from lowres.text.special_tokens import WORD_START, get_language_tag
from lowres.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from torch import Tensor

    from lowres.scratch.torch_search import TorchSearch

    type GPUSearch = CTranslate2Search | TorchSearch


class ScratchPipeline(TranslationPipeline):
    """Translates with the CTranslate2 model in `model_directory`.

    `load_weights` returns the same model's state dict, for a GPU that CTranslate2 cannot use.
    `ensemble_directories` hold more models of its vocabulary, to average with on the CPU.
    With a `seed`, sampling is reproducible and uses one CPU core.
    """

    def __init__(
        self,
        model_directory: Path,
        run: Run,
        direction: Direction,
        load_weights: Callable[[], Mapping[str, "Tensor"]],
        ensemble_directories: Sequence[Path] = (),
        seed: int | None = None,
    ) -> None:
        super().__init__(run, direction)
        self._model_directory = model_directory
        self._load_weights = load_weights
        self._ensemble_directories = ensemble_directories
        self._seed = seed
        self._vocabulary = Vocabulary(run.layout.data.directory)
        self._masker = PlaceholderMasker(run.layout.data, direction)
        self._max_segment_length = run.summary.languages[direction.source.code].max_segment_length
        # A search is bound to its constraints, so models are loaded once for each set of them.
        self._cpu_searches: dict[SearchConstraints, CTranslate2Search | EnsembleSearch] = {}
        self._gpu_searches: dict[SearchConstraints, GPUSearch | None] = {}
        self._loading_lock = threading.Lock()

    def preprocess(self, sentence: MarkedText, options: DecodingOptions) -> list[Segment]:
        """Mask `sentence`, encode it, and split it to the maximum length seen in training."""
        if self._masker.tables.has_placeholders:
            threshold = options.rare_word_threshold
            lookup = None
            if options.adequacy:
                lookup = partial(self._lookup.find_replacement, rare_word_threshold=threshold)
            masked = self._masker.mask_source(sentence, threshold, lookup)
        else:
            masked = MaskedSentence(sentence.fill_spans(), replacements={}, is_copy=True)
        text, replacements, is_copy = masked
        segments = []
        for pieces in split_pieces(self._vocabulary.encode_source(text), self._max_segment_length):
            characters = "".join(pieces).replace(WORD_START, "")
            # Placeholders for translated words still need the target's order and punctuation.
            needs_model = any(map(str.isalpha, characters)) or (len(characters) > 1 and not is_copy)
            segments.append(Segment(pieces, replacements, needs_model))
        return segments

    def postprocess(
        self, sentence: MarkedText, segments: list[Segment], outputs: list[list[str]]
    ) -> MarkedText:
        """Decode and unmask `outputs`, and give names the capitalization of the source."""
        texts = map(self._vocabulary.detokenize, outputs)
        if self._masker.tables.has_placeholders:
            translation = join_marked_texts(
                replace_placeholders(text, segment.replacements)
                for text, segment in zip(texts, segments, strict=True)
            )
        else:
            translation = restore_spans(" ".join(texts), sentence)
        text = copy_name_case(sentence.text, translation.text)
        # A looked-up word is in lower case, wherever it stands.
        if self._run.recipe.uses_adequacy and sentence.text[:1].isupper():
            text = capitalize_start(text)
        return translation._replace(text=text)

    def search(self, sources: list[list[str]], options: DecodingOptions) -> list[list[Hypothesis]]:
        """Return an n-best list for each of `sources`, after adding the target's language tag."""
        tag = get_language_tag(self._direction.target.code)
        tagged_sources = [[tag, *pieces] for pieces in sources]
        with self._loading_lock:
            search = self._build_search(len(sources), options)
        return search.generate(tagged_sources, options.beam_size, options.sample)

    def can_search_concurrently(self) -> bool:
        """A GPU needs large batches, an ensemble holds the GIL, and a seed fixes the call order."""
        return not (self._ensemble_directories or self._seed is not None or has_cuda_device())

    def _build_search(self, segment_count: int, options: DecodingOptions) -> Search:
        """Return the beam search, wrapped in the filters and rerankers that apply."""
        constraints = SearchConstraints(options.min_length_ratio, options.repetition_penalty)
        gpu_search = None
        # A bundle has neither torch nor a checkpoint.
        is_cpu_only = bool(self._ensemble_directories) or self._run.record.is_bundle
        if segment_count >= GPU_SEGMENTS and not is_cpu_only:
            gpu_search = self._load_gpu_search(constraints)
        model_search = gpu_search or self._load_cpu_search(constraints)
        search: Search = model_search
        if options.beam_size > 1:
            search = RepetitionFilter(search, self._load_cpu_search(constraints), self._vocabulary)
        if self._direction.source.has_own_script:
            search = BannedTokenFilter(search, self._source_script_pieces)
        if self._masker.tables.has_placeholders:
            search = PlaceholderRepair(search, model_search)
        if options.adequacy:
            search = AdequacyRepair(search, self._vocabulary, self._lookup)
        if options.rerank == "reverse":
            source_tag = get_language_tag(self._direction.source.code)
            search = NoisyChannelReranker(search, self._reverse_search, source_tag)
        elif options.rerank == "mbr":
            search = MBRReranker(search, self._vocabulary)
        return search

    def _load_cpu_search(
        self, constraints: SearchConstraints
    ) -> CTranslate2Search | EnsembleSearch:
        if constraints not in self._cpu_searches:
            directories = [self._model_directory, *self._ensemble_directories]
            self._cpu_searches[constraints] = (
                EnsembleSearch(directories, self._vocabulary, self._seed, constraints)
                if self._ensemble_directories
                else CTranslate2Search(
                    self._model_directory, self._vocabulary, "cpu", self._seed, constraints
                )
            )
        return self._cpu_searches[constraints]

    def _load_gpu_search(self, constraints: SearchConstraints) -> "GPUSearch | None":
        def build_torch_search() -> "TorchSearch":
            from lowres.scratch.torch_search import TorchSearch

            head_count = self._run.recipe.network.heads
            return TorchSearch(
                self._load_weights(), head_count, self._vocabulary, "cuda", constraints, self._seed
            )

        if constraints not in self._gpu_searches:
            self._gpu_searches[constraints] = build_gpu_search(
                self._model_directory, self._vocabulary, build_torch_search, constraints, self._seed
            )
        return self._gpu_searches[constraints]

    @cached_property
    def _lookup(self) -> LexicalLookup:
        lexicon = Lexicon.load(self._run.layout.data.bilingual_lexicon, self._direction)
        return LexicalLookup(lexicon, self._direction)

    @cached_property
    def _reverse_search(self) -> CTranslate2Search:
        direction = Direction(self._direction.target, self._direction.source)
        return CTranslate2Search(self._run.get_trained_model(direction).ct2_model, self._vocabulary)

    @cached_property
    def _source_script_pieces(self) -> frozenset[str]:
        """With a shared embedding matrix, a model copies the pieces that it cannot translate."""
        count_characters = self._direction.source.count_script_characters
        return frozenset(filter(count_characters, self._vocabulary.pieces))
