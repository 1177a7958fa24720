"""Translating with a language model, by zero-shot or few-shot prompting."""

import math
import random
import statistics
from collections.abc import Sequence

from transformers import PreTrainedModel, PreTrainedTokenizerBase

from lowres.config.schema import Recipe
from lowres.decoding.options import DecodingOptions
from lowres.decoding.pipeline import TranslationPipeline
from lowres.decoding.search import Hypothesis
from lowres.decoding.segmentation import split_to_max_length
from lowres.languages import Direction
from lowres.pretrained.generation import build_generation_config, generate_token_ids
from lowres.pretrained.llm.prefix_cache import can_share_prefix, decode_greedy
from lowres.pretrained.llm.prompts import PromptTemplate, encode_text, get_context_length
from lowres.pretrained.model_loader import ModelLoader
from lowres.pretrained.precision import prepare_for_inference
from lowres.pretrained.tokenizer_io import load_tokenizer
from lowres.run.run import Run
from lowres.text.normalization import make_match_key, normalize_text
from lowres.training.jobs import get_last_job
from lowres.utils.errors import LowresError

_FEW_SHOT_COUNT = 5
_EXAMPLE_POOL_SIZE = 300
# The maximum output length, relative to the length that the training pairs predict.
_OUTPUT_LENGTH_MARGIN = 1.6
_MAX_SOURCE_TOKENS = 256


def get_default_shot_count(recipe: Recipe, base: bool = False) -> int:
    """Return `decoding.shots`; by default 0 after fine-tuning, and 5 otherwise or if `base`."""
    if recipe.decoding.shots is not None:
        return recipe.decoding.shots
    return 0 if recipe.finetune.updates and not base else _FEW_SHOT_COUNT


class LLMPipeline(TranslationPipeline):
    """Translates `direction` with `model`, whose prompts have `shot_count` training pairs."""

    def __init__(
        self,
        run: Run,
        direction: Direction,
        model: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase,
        shot_count: int,
    ) -> None:
        super().__init__(run, direction)
        self.model = prepare_for_inference(model, run.recipe)
        self._tokenizer = tokenizer
        self._shot_count = shot_count

        sources = run.read_text("train", direction.source)
        targets = run.read_text("train", direction.target)
        pairs = list(zip(sources, targets, strict=True))
        pool_size = min(_EXAMPLE_POOL_SIZE + shot_count, len(pairs))
        pairs = random.Random(run.recipe.seed).sample(pairs, pool_size)
        source_lengths = [self._count_tokens(source) for source, _ in pairs]
        target_lengths = [self._count_tokens(target) for _, target in pairs]
        self._length_ratio = sum(target_lengths) / sum(source_lengths)
        # Pairs of about the median length come first.
        median = statistics.median(source_lengths)
        is_outlier = [not median / 2 <= length <= 1.2 * median for length in source_lengths]
        order = sorted(range(len(pairs)), key=is_outlier.__getitem__)
        self._example_pool = [pairs[index] for index in order]

        token_texts = tokenizer.batch_decode([[index] for index in range(len(tokenizer))])
        self.stop_ids = [index for index, text in enumerate(token_texts) if "\n" in text]
        if tokenizer.eos_token_id is not None:
            self.stop_ids.append(tokenizer.eos_token_id)

    def _count_tokens(self, text: str) -> int:
        return len(encode_text(self._tokenizer, text))

    def build_prompt_template(self, texts: Sequence[str]) -> PromptTemplate:
        """Return a template whose examples include none of the source `texts`."""
        keys = set(map(make_match_key, texts))
        examples = [pair for pair in self._example_pool if make_match_key(pair[0]) not in keys]
        return PromptTemplate(self._tokenizer, self._direction, examples[: self._shot_count])

    def get_max_output_length(self, text: str) -> int:
        """Return the maximum number of new tokens for the source `text`, a multiple of 8."""
        length = _OUTPUT_LENGTH_MARGIN * self._length_ratio * self._count_tokens(text)
        return 8 * math.ceil(length / 8 + 1)

    def decode_first_line(self, ids: Sequence[int]) -> str:
        """Return the normalized text of the generated `ids`, up to the first line break."""
        text = str(self._tokenizer.decode(list(ids), skip_special_tokens=True))
        return normalize_text(text.partition("\n")[0])

    def search(self, sources: list[list[str]], options: DecodingOptions) -> list[list[Hypothesis]]:
        texts = [text for (text,) in sources]
        template = self.build_prompt_template(texts)
        available_length = get_context_length(self.model.config) - len(template.encode_prompt(""))

        def fits_context(text: str) -> bool:
            source_length = self._count_tokens(text)
            total_length = source_length + self.get_max_output_length(text) + 2
            return source_length <= _MAX_SOURCE_TOKENS and total_length <= available_length

        if not fits_context("a few words"):
            raise LowresError(
                f"{self._shot_count} examples fill this model's context. Use fewer shots."
            )
        lines = [split_to_max_length(text, self._direction.source, fits_context) for text in texts]
        segments = [segment for line in lines for segment in line]
        output_ids = self._generate_ids(template, segments, options.beam_size, options.sample)
        outputs = map(self.decode_first_line, output_ids)
        translations = [" ".join(next(outputs) for _ in line).strip() for line in lines]
        return [[Hypothesis([text], log_probability=0, finished=True)] for text in translations]

    def _generate_ids(
        self, template: PromptTemplate, segments: Sequence[str], beam_size: int, sample: bool
    ) -> list[list[int]]:
        prompts = list(map(template.encode_prompt, segments))
        max_lengths = list(map(self.get_max_output_length, segments))
        max_total_length = max(
            (len(prompt) + length for prompt, length in zip(prompts, max_lengths, strict=True)),
            default=0,
        )
        if beam_size == 1 and not sample and can_share_prefix(self.model.config, max_total_length):
            return decode_greedy(self.model, prompts, max_lengths, self.stop_ids)
        config = build_generation_config(beam_size, sample, self.stop_ids, self.stop_ids[-1])
        return [nbest[0] for nbest in generate_token_ids(self.model, prompts, max_lengths, config)]


def load_llm_pipeline(
    run: Run, direction: Direction, base: bool, shot_count: int | None
) -> LLMPipeline:
    """Load the language model of `run`, or with `base` the released model, for `direction`."""
    loader = ModelLoader(run.layout.data.directory, run.recipe, direction)
    if base:
        model = loader.load_base_model(with_new_rows=False)
        tokenizer = load_tokenizer(loader.base_directory)
    else:
        model = loader.load_merged_model(get_last_job(run, direction))
        tokenizer = load_tokenizer(loader.tokenizer_directory)
    if shot_count is None:
        shot_count = get_default_shot_count(run.recipe, base)
    return LLMPipeline(run, direction, model, tokenizer, shot_count)
