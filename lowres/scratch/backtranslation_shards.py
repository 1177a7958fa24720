"""Translating, filtering and encoding one shard of synthetic pairs, in any process."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from lowres.config.sections import BacktranslationConfig
from lowres.corpus import cleaning
from lowres.corpus.data_selection import decode_rows
from lowres.corpus.decontamination import ContaminationDetector
from lowres.corpus.glossing import load_run_lexicon
from lowres.corpus.token_file import CachedTokenizer, TokenFile
from lowres.decoding.options import DecodingOptions
from lowres.languages import Direction
from lowres.placeholders.bilingual_lexicon import Lexicon
from lowres.placeholders.masking import PlaceholderMasker
from lowres.run.run import Run
from lowres.scratch.pipeline import ScratchPipeline
from lowres.text.normalization import make_match_key
from lowres.text.orthography import Orthography
from lowres.text.repetition import has_repetition
from lowres.text.special_tokens import BOS
from lowres.text.vocabulary import Vocabulary, encode_case
from lowres.training.checkpoints import load_checkpoint
from lowres.training.jobs import Teacher
from lowres.utils.files import read_json, read_lines, write_json

_REPETITION = "loops or runs on"
_LOW_COVERAGE = "low lexical coverage"
_NORMALIZED = Orthography(capitalise=False)
# Tagged back-translation (Caswell et al. 2019): a sampled source starts with this token.
_SYNTHETIC_TAG = np.array(BOS, "<u2").tobytes()


class TranslationShard(NamedTuple):
    """`rows` of `text`, to translate along `direction` and store at `path`.

    With a `seed`, the translations are sampled and become the sources of the synthetic pairs.
    """

    path: Path
    text: TokenFile
    rows: NDArray[np.intp]
    direction: Direction
    seed: int | None

    @property
    def is_sampled(self) -> bool:
        return self.seed is not None

    @property
    def training_direction(self) -> Direction:
        """The direction that trains on this shard's pairs."""
        direction = self.direction
        return Direction(direction.target, direction.source) if self.is_sampled else direction


class EncodedShard(NamedTuple):
    """The token ids of the pairs that passed the filters, and the counts of the others."""

    sources: list[bytes]
    targets: list[bytes]
    drop_counts: Counter[str]


@dataclass(frozen=True)
class ShardModel:
    """The run whose text is translated, and the model that translates it, in both formats."""

    run_directory: Path
    ct2_directory: Path
    checkpoint: Path


class ShardProcessor:
    """What one process loads once for all of its shards."""

    def __init__(self, model: ShardModel) -> None:
        self._model = model
        self._run = Run(model.run_directory)
        data = self._run.layout.data
        self._vocabulary = Vocabulary(data.directory)
        self._tokenizer = CachedTokenizer(self._vocabulary)
        self._detector = ContaminationDetector(frozenset(read_lines(data.held_out_keys)))
        self._get_pipeline = lru_cache(maxsize=1)(self._build_pipeline)

    def _build_pipeline(self, direction: Direction, seed: int | None) -> ScratchPipeline:
        """CTranslate2 seeds a thread once, so each `seed` needs a reloaded model."""
        return ScratchPipeline(
            self._model.ct2_directory, self._run, direction, lambda: self._weights, seed=seed
        )

    @cached_property
    def _weights(self) -> Mapping[str, Tensor]:
        weights: Mapping[str, Tensor] = load_checkpoint(self._model.checkpoint)["model"]
        return weights

    @cached_property
    def _lexicons(self) -> dict[Direction, Lexicon]:
        first, second = self._run.directions
        lexicon = load_run_lexicon(self._run, first)
        return {first: lexicon, second: lexicon.reverse}

    def process_shard(
        self, shard: TranslationShard, config: BacktranslationConfig, teacher: Teacher | None
    ) -> EncodedShard:
        """Translate `shard` unless its file exists, and return its pairs as token ids."""
        if not shard.path.exists():
            lines = decode_rows(shard.text, shard.rows, self._vocabulary)
            records = []
            for line, output in zip(lines, self._translate(lines, shard, teacher), strict=True):
                pair = (output, line) if shard.is_sampled else (line, output)
                records.append([*pair, self._get_drop_reason(line, output, shard, config)])
            write_json(shard.path, records)
        return self._encode_pairs(shard)

    def _translate(
        self, lines: list[str], shard: TranslationShard, teacher: Teacher | None
    ) -> list[str]:
        if teacher and str(shard.direction) in map(str, teacher.run.directions):
            return teacher.translate(lines, shard.direction.target.code, spelling=_NORMALIZED)
        pipeline = self._get_pipeline(shard.direction, shard.seed)
        decoding = self._run.recipe.decoding
        options = DecodingOptions(
            beam_size=1 if shard.is_sampled else decoding.beam,
            sample=shard.is_sampled,
            orthography=_NORMALIZED,
            repetition_penalty=decoding.repetition_penalty,
        )
        return pipeline.translate(lines, options)

    def _get_drop_reason(
        self, line: str, output: str, shard: TranslationShard, config: BacktranslationConfig
    ) -> str | None:
        key = make_match_key(output)
        if self._detector.find_contaminated([key]):
            return cleaning.LEAK
        if not key:
            return cleaning.EMPTY
        if key == make_match_key(line):
            return cleaning.COPY
        ratio = len(self._vocabulary.encode(output)) / (len(self._vocabulary.encode(line)) + 1)
        max_ratio = self._run.recipe.data.max_length_ratio
        if not 1 / max_ratio <= ratio <= max_ratio:
            return cleaning.LENGTH_RATIO
        if has_repetition(output) and not has_repetition(line):
            return _REPETITION
        if config.min_coverage:
            coverage = self._lexicons[shard.direction].compute_coverage(line, output)
            if coverage < config.min_coverage:
                return _LOW_COVERAGE
        return None

    def _encode_pairs(self, shard: TranslationShard) -> EncodedShard:
        masker = PlaceholderMasker(self._run.layout.data, shard.training_direction)
        tag = _SYNTHETIC_TAG if shard.is_sampled else b""
        encoded = EncodedShard([], [], Counter())
        for source, target, drop_reason in read_json(shard.path):
            if drop_reason:
                encoded.drop_counts[drop_reason] += 1
                continue
            masked_source, masked_target = masker.mask_pair(source, target)
            encoded.sources.append(tag + self._tokenizer.encode_line(encode_case(masked_source)))
            encoded.targets.append(self._tokenizer.encode_line(encode_case(masked_target)))
        return encoded


_get_processor = lru_cache(maxsize=1)(ShardProcessor)


def process_shard(
    model: ShardModel,
    shard: TranslationShard,
    config: BacktranslationConfig,
    teacher: Teacher | None,
) -> EncodedShard:
    """`ShardProcessor.process_shard`, with this process's processor for `model`."""
    return _get_processor(model).process_shard(shard, config, teacher)
