"""The pretrained backend's part of `prepare`: tokenizer, examples, probe and update counts."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np
import torch
from transformers import PreTrainedTokenizerBase

from lowres.config.schema import Recipe
from lowres.languages import ENGLISH, Language
from lowres.pretrained.base_model import load_released_model
from lowres.pretrained.budget import make_unbounded_recipe, plan_updates
from lowres.pretrained.dataset import Example, write_examples
from lowres.pretrained.hub import INDICTRANS, locate_model, read_config, resolve_model
from lowres.pretrained.llm.layer_selection import format_layer_selection
from lowres.pretrained.llm.probe import DEFAULT_PAIR_COUNT, run_probe
from lowres.pretrained.llm.prompts import PromptTemplate, encode_text, get_context_length
from lowres.pretrained.llm.vocabulary_expansion import expand_vocabulary
from lowres.pretrained.model_loader import ModelLoader
from lowres.pretrained.model_names import get_model_name
from lowres.pretrained.precision import prepare_for_inference
from lowres.pretrained.records import ModelMetadata, SequenceTemplate
from lowres.pretrained.seq2seq.hf_tokenizer import build_hf_tokenizer
from lowres.pretrained.seq2seq.indictrans_tokenizer import build_indictrans_tokenizer
from lowres.pretrained.seq2seq.tokenizer import TEMPLATE_FILE, Seq2SeqTokenizer
from lowres.pretrained.sides import SOURCE, TARGET
from lowres.pretrained.tokenizer_io import load_tokenizer
from lowres.pretrained.validation_sample import sample_validation_pairs
from lowres.run.layout import DataLayout
from lowres.training.jobs import TrainingJob, plan_jobs
from lowres.utils.errors import LowresError
from lowres.utils.files import read_lines

logger = logging.getLogger(__name__)

_MAX_EXPANSION_LINES = 200_000
_MIN_SOURCE_LENGTH_LIMIT = 64
_LENGTH_QUANTILE = 0.995
_LOGGED_TOKEN_COUNT = 30
# A job with no updates still needs a dataset to build its engine.
_UNTRAINED_JOB_EXAMPLE_COUNT = 100
_PACKING_CHUNK_LINES = 10_000
_LINES_PER_ENCODED_TEXT = 100


def prepare_adaptation(recipe: Recipe, language: Language, data_directory: Path) -> Recipe:
    """Write the model's files to `data_directory`, and return `recipe` with its update counts."""
    data = DataLayout(data_directory)
    jobs = plan_jobs(make_unbounded_recipe(recipe), language)
    if recipe.adapts_language_model:
        _prepare_language_model(recipe, language, data, jobs)
    else:
        for job in jobs:
            _prepare_translator(recipe, data, job)
    return plan_updates(recipe, language, data)


def _write_job_examples(
    data: DataLayout, job: TrainingJob, examples: Iterable[Example], max_length: int
) -> None:
    """Write the `examples` whose sides have at most `max_length` tokens."""
    written_count = 0
    dropped_count = 0

    def filter_by_length() -> Iterator[Example]:
        nonlocal written_count, dropped_count
        for example in examples:
            if max(len(example.source), len(example.target)) > max_length:
                dropped_count += 1
            else:
                written_count += 1
                yield example

    write_examples(data.get_examples_stem(job.name), filter_by_length())
    if not written_count:
        raise LowresError(f"{job.name}: no example fits in the model's {max_length} tokens.")
    if dropped_count:
        logger.info(f"{job.name}: dropped {dropped_count:,} pairs longer than {max_length} tokens.")


def _read_training_lines(data: DataLayout, language: Language) -> list[str]:
    return read_lines(data.get_text_path("train", language.code))


def _prepare_translator(recipe: Recipe, data: DataLayout, job: TrainingJob) -> None:
    direction = job.directions[0]
    base_model = resolve_model(get_model_name(recipe.adapted, direction))
    base_directory = locate_model(base_model)
    load_released_model(base_directory, is_language_model=False)  # Fails on incomplete weights.
    texts = [_read_training_lines(data, side) for side in (direction.source, direction.target)]
    tokenizer: Seq2SeqTokenizer
    config = read_config(base_directory)
    if config["model_type"] == INDICTRANS:
        tokenizer = build_indictrans_tokenizer(
            base_directory, direction, recipe.adapted, texts, config["max_source_positions"]
        )
    else:
        tokenizer = build_hf_tokenizer(base_directory, direction, recipe.adapted, texts)
    template = tokenizer.template
    examples = [
        Example(
            tokenizer.convert_to_ids(tokenizer.encode_source(source), SOURCE),
            tokenizer.convert_to_ids(tokenizer.encode_target(target), TARGET),
            len(template.target_prefix),
        )
        for source, target in zip(*texts, strict=True)
    ]
    _write_job_examples(data, job, examples, template.max_positions)
    _set_length_limits(template, examples)

    loader = ModelLoader(data.directory, recipe, direction)
    template.save(loader.tokenizer_directory / TEMPLATE_FILE)
    tokenizer.save_files(loader.tokenizer_directory)
    metadata = ModelMetadata(
        base_model=base_model,
        pad_id=tokenizer.vocabularies[SOURCE][template.pad_token],
        row_initializers=[tokenizer.get_row_initializers(side) for side in (SOURCE, TARGET)],
        trained_token_ids=[
            tokenizer.convert_to_ids(tokens, side)
            for side, tokens in enumerate(template.trained_tokens)
        ],
    )
    metadata.save(loader.metadata_path)
    added_tokens = list(dict.fromkeys(chain(*template.added_tokens)))[:_LOGGED_TOKEN_COUNT]
    additions = f", adding {' '.join(added_tokens)}" if added_tokens else ""
    logger.info(f"{direction}: {base_model.name}{additions}")


def _set_length_limits(template: SequenceTemplate, examples: Sequence[Example]) -> None:
    """Derive the decoding length limits of `template` from the lengths of the training pairs."""
    source_lengths = np.array([len(example.source) for example in examples])
    target_lengths = np.array([len(example.target) for example in examples])
    length_ratio = float(np.quantile(target_lengths / (source_lengths + 8), _LENGTH_QUANTILE))
    template.max_length_ratio = round(max(1.2 * length_ratio, 1.5), 2)
    max_source_length = min(
        max(int(np.quantile(source_lengths, _LENGTH_QUANTILE)), _MIN_SOURCE_LENGTH_LIMIT),
        int(template.max_positions / template.max_length_ratio * 1.5),
        template.max_positions,
    )
    template.max_source_length = max(max_source_length, len(template.source_prefix) + 8)


def _stream_language_text(data: DataLayout, language: Language) -> Iterator[str]:
    """Yield the side of the training pairs in `language`, then its monolingual text."""
    for split in ("train", "mono"):
        path = data.get_text_path(split, language.code)
        if path.exists():
            with path.open(encoding="utf-8", newline="\n") as file:
                yield from (line[:-1] for line in file)


def _prepare_language_model(
    recipe: Recipe, language: Language, data: DataLayout, jobs: Sequence[TrainingJob]
) -> None:
    settings = recipe.adapted
    finetuning_job = jobs[-1]
    has_pretraining = len(jobs) > 1
    base_model = resolve_model(get_model_name(settings, finetuning_job.directions[0]))
    base_directory = locate_model(base_model)
    tokenizer = load_tokenizer(base_directory)
    model = load_released_model(base_directory, is_language_model=True)
    context_length = get_context_length(model.config)
    valid_lines = sample_validation_pairs(data, language, 10 * DEFAULT_PAIR_COUNT)
    if any(job.phase.updates and job.phase.weights in ("interface", "reasoning") for job in jobs):
        pairs = list(zip(valid_lines[ENGLISH], valid_lines[language], strict=True))
        result = run_probe(prepare_for_inference(model, recipe), tokenizer, pairs, settings.probe)
        result.save(data.probe)
        logger.info(format_layer_selection(result))
    del model
    torch.cuda.empty_cache()

    metadata = ModelMetadata(
        base_model=base_model, pad_id=0, row_initializers=[{}, {}], trained_token_ids=[[], []]
    )
    if settings.new_tokens and has_pretraining:
        foreign_lines = list(islice(_stream_language_text(data, language), _MAX_EXPANSION_LINES))
        english_lines = list(islice(_stream_language_text(data, ENGLISH), _MAX_EXPANSION_LINES))
        base_tokenizer = tokenizer
        tokenizer, initializers = expand_vocabulary(
            base_tokenizer, foreign_lines, english_lines, settings.new_tokens
        )
        metadata.row_initializers[TARGET] = initializers
        metadata.trained_token_ids[TARGET] = list(initializers)
        metadata.tokens_per_word = {
            side.code: [_compute_fertility(item, lines) for item in (base_tokenizer, tokenizer)]
            for side, lines in valid_lines.items()
        }
        changes = ", ".join(
            f"{code} {before:.2f} -> {after:.2f}"
            for code, (before, after) in metadata.tokens_per_word.items()
        )
        logger.info(f"Added {len(initializers):,} tokens. Tokens per word in valid: {changes}.")
    loader = ModelLoader(data.directory, recipe, finetuning_job.directions[0])
    tokenizer.save_pretrained(loader.tokenizer_directory)
    metadata.save(loader.metadata_path)

    if has_pretraining:
        sequence_length = min(settings.sequence_tokens, context_length - 4)
        packed = _pack_sequences(tokenizer, _stream_language_text(data, language), sequence_length)
        _write_job_examples(data, jobs[0], packed, context_length)
    examples = _build_translation_examples(tokenizer, data, finetuning_job)
    if not finetuning_job.phase.updates:
        examples = islice(examples, _UNTRAINED_JOB_EXAMPLE_COUNT)
    _write_job_examples(data, finetuning_job, examples, context_length)


def _build_translation_examples(
    tokenizer: PreTrainedTokenizerBase, data: DataLayout, job: TrainingJob
) -> Iterator[Example]:
    for direction in job.directions:
        yield from map(
            PromptTemplate(tokenizer, direction).build_example,
            _read_training_lines(data, direction.source),
            _read_training_lines(data, direction.target),
        )


def _compute_fertility(tokenizer: PreTrainedTokenizerBase, lines: Sequence[str]) -> float:
    """Return the mean number of tokens per word in `lines`."""
    token_count = sum(map(len, tokenizer(list(lines), add_special_tokens=False)["input_ids"]))
    return round(token_count / sum(len(line.split()) for line in lines), 3)


def _pack_sequences(
    tokenizer: PreTrainedTokenizerBase, lines: Iterator[str], sequence_length: int
) -> Iterator[Example]:
    """Concatenate `lines`, and yield sequences with `sequence_length` predicted tokens."""
    bos_ids = encode_text(tokenizer, "")
    stride = sequence_length + 1 - len(bos_ids)
    pending_ids: list[int] = []
    while chunk := [f"{line}\n" for line in islice(lines, _PACKING_CHUNK_LINES)]:
        texts = [
            "".join(chunk[start : start + _LINES_PER_ENCODED_TEXT])
            for start in range(0, len(chunk), _LINES_PER_ENCODED_TEXT)
        ]
        encoded = tokenizer(texts, add_special_tokens=False, split_special_tokens=True)
        pending_ids += chain(*encoded["input_ids"])
        packed_count = len(pending_ids) - len(pending_ids) % stride
        for start in range(0, packed_count, stride):
            yield Example((), bos_ids + pending_ids[start : start + stride], 1)
        pending_ids = pending_ids[packed_count:]
    if len(pending_ids) > 1:
        yield Example((), bos_ids + pending_ids, 1)
