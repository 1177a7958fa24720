"""A pretrained run beside plain transformers: training a translator, and decoding either kind."""

import json
import re
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from statistics import median
from typing import NamedTuple

import torch
from sacrebleu import corpus_bleu
from torch.nn.utils.rnn import pad_sequence

from benchmarks.config import BenchmarkConfig
from benchmarks.measurement import compute_steady_rate, measure_command
from lowres import Translator
from lowres.decoding.options import GREEDY_OPTIONS
from lowres.pretrained.llm.pipeline import load_llm_pipeline
from lowres.pretrained.model_loader import ModelLoader
from lowres.pretrained.seq2seq.loading import load_seq2seq_tokenizer
from lowres.pretrained.sides import SOURCE, TARGET
from lowres.pretrained.validation_sample import sample_validation_pairs
from lowres.run.run import Run
from lowres.text.normalization import normalize_text
from lowres.training.jobs import get_last_job
from lowres.training.launcher import WORKER_ENVIRONMENT
from lowres.training.torch_utils import get_device
from lowres.utils.errors import LowresError

_LOWRES_UPDATES = 45
_BASELINE_UPDATES = 12
_SENTENCE_COUNT = 96
_PROMPT_COUNT = 30
_BASELINE_BATCH_SIZE = 16


class _TrainingMeasurement(NamedTuple):
    tokens_per_second: float
    gigabytes: float


class _DecodingMeasurement(NamedTuple):
    seconds: float
    hypotheses: list[str]


def run_benchmark(config: BenchmarkConfig) -> Iterator[str]:
    """Yield the lines of the report on `config.run_directory`, a trained pretrained model."""
    run = Run(config.run_directory) if config.run_directory else None
    if not (run and run.recipe.model):
        raise LowresError("This benchmark needs RUN=, a finished run of a pretrained model.")
    if run.recipe.adapts_language_model:
        yield from _benchmark_few_shot_decoding(run, config.round_count)
    else:
        yield from _benchmark_training(run, config.round_count)
        yield from _benchmark_decoding(run, config.round_count)


def _measure_training(
    run: Run, environment: dict[str, str], module: str, *arguments: object
) -> _TrainingMeasurement:
    command = [sys.executable, "-m", module, run.directory, *arguments]
    measurement = measure_command(command, environment)
    steps = json.loads(re.findall(r"steps: (.*)", measurement.output)[0])
    return _TrainingMeasurement(compute_steady_rate(steps), measurement.gigabytes)


def _benchmark_training(run: Run, round_count: int) -> Iterator[str]:
    rounds = [
        {
            "lowres": _measure_training(
                run,
                WORKER_ENVIRONMENT,
                "benchmarks.lowres_train_steps",
                "translation",
                "auto",
                _LOWRES_UPDATES,
            ),
            "Seq2SeqTrainer": _measure_training(
                run, {}, "benchmarks.hf_trainer_baseline", _BASELINE_UPDATES
            ),
        }
        for _ in range(round_count)
    ]
    throughputs = {
        name: median(measurements[name].tokens_per_second for measurements in rounds)
        for name in rounds[0]
    }
    yield "\ntraining: median target tokens per second, lowres's speedup, peak memory"
    for name, throughput in throughputs.items():
        speedup = throughputs["lowres"] / throughput
        yield f"  {name:16}{throughput:8,.0f}{speedup:6.1f}x{rounds[0][name].gigabytes:6.2f} GB"


def _time_systems(
    systems: Mapping[str, Callable[[], list[str]]], round_count: int
) -> dict[str, _DecodingMeasurement]:
    """Run the `systems` in turn, and return the median duration and the output of each."""
    seconds: dict[str, list[float]] = {name: [] for name in systems}
    outputs = {}
    thread_count = torch.get_num_threads()
    for name in list(systems) * round_count:
        torch.set_num_threads(thread_count)  # Loading CTranslate2 sets OpenMP to one thread.
        start_time = time.perf_counter()
        outputs[name] = systems[name]()
        seconds[name].append(time.perf_counter() - start_time)
    return {name: _DecodingMeasurement(median(seconds[name]), outputs[name]) for name in systems}


def _build_generate_baseline(
    run: Run, sources: list[str], dtype: torch.dtype
) -> Callable[[], list[str]]:
    """Return a function that translates `sources` with length-sorted `generate` batches."""
    direction = run.directions[0]
    device = get_device()
    result = run.load_training_result(direction)
    orthography = run.summary.languages[direction.target.code].orthography
    loader = ModelLoader(run.layout.data.directory, run.recipe, direction)
    tokenizer = load_seq2seq_tokenizer(loader.tokenizer_directory, direction)
    model = loader.load_merged_model(get_last_job(run, direction)).to(device, dtype)
    target_tokens = tokenizer.list_tokens(TARGET, model.config.vocab_size)
    source_ids = [
        tokenizer.convert_to_ids(tokenizer.encode_source(normalize_text(line)), SOURCE)
        for line in sources
    ]
    order = sorted(range(len(sources)), key=lambda index: len(source_ids[index]))

    def translate_sources() -> list[str]:
        hypotheses = [""] * len(sources)
        for start in range(0, len(order), _BASELINE_BATCH_SIZE):
            indices = order[start : start + _BASELINE_BATCH_SIZE]
            ids = pad_sequence([torch.tensor(source_ids[i]) for i in indices], True, -1).to(device)
            outputs = model.generate(
                ids.clamp(min=0),
                attention_mask=ids >= 0,
                num_beams=result.beam_size,
                early_stopping=True,
                length_penalty=result.length_penalty,
                max_new_tokens=tokenizer.get_max_output_length(ids.shape[1]),
            )
            for index, output_ids in zip(indices, outputs.tolist(), strict=True):
                text = tokenizer.decode([target_tokens[token_id] for token_id in output_ids])
                hypotheses[index] = orthography.apply(text)
        return hypotheses

    return translate_sources


def _benchmark_decoding(run: Run, round_count: int) -> Iterator[str]:
    direction = run.directions[0]
    lines = sample_validation_pairs(run.layout.data, run.language, _SENTENCE_COUNT)
    sources = lines[direction.source]
    translator = Translator(run.directory)
    systems = {
        "generate, fp32": _build_generate_baseline(run, sources, torch.float32),
        "generate, bf16": _build_generate_baseline(run, sources, torch.bfloat16),
        "lowres": lambda: translator.translate(sources, direction.target.code),
    }
    measurements = _time_systems(systems, round_count)
    beam_size = run.load_training_result(direction).beam_size
    yield f"decoding {len(sources)} sentences, beam {beam_size}: seconds, lowres's speedup, BLEU"
    for name, (seconds, hypotheses) in measurements.items():
        bleu = corpus_bleu(hypotheses, [lines[direction.target]], force=True).score
        speedup = seconds / measurements["lowres"].seconds
        yield f"  {name:16}{seconds:8.1f}{speedup:6.1f}x{bleu:7.2f}"


def _benchmark_few_shot_decoding(run: Run, round_count: int) -> Iterator[str]:
    run.recipe.training.precision = "fp32"
    direction = run.directions[0]
    pipeline = load_llm_pipeline(run, direction, base=True, shot_count=5)
    lines = sample_validation_pairs(run.layout.data, run.language, _PROMPT_COUNT)
    texts = list(map(normalize_text, lines[direction.source]))
    template = pipeline.build_prompt_template(texts)

    def translate_with_generate(text: str) -> str:
        ids = torch.tensor([template.encode_prompt(text)], device=get_device())
        output = pipeline.model.generate(  # type: ignore[operator]
            ids,
            do_sample=False,
            eos_token_id=pipeline.stop_ids,
            max_new_tokens=pipeline.get_max_output_length(text),
        )
        return pipeline.decode_first_line(output[0, ids.shape[1] :].tolist())

    def translate_with_prefix_cache() -> list[str]:
        nbest_lists = pipeline.search([[text] for text in texts], GREEDY_OPTIONS)
        return [nbest[0].pieces[0] for nbest in nbest_lists]

    systems = {
        "generate": lambda: list(map(translate_with_generate, texts)),
        "lowres": translate_with_prefix_cache,
    }
    baseline, system = _time_systems(systems, round_count).values()
    identical_count = sum(map(str.__eq__, system.hypotheses, baseline.hypotheses))
    yield f"\nfive-shot decoding of {len(texts)} sentences in fp32, {identical_count} identical"
    yield (
        f"  one generate call per sentence {baseline.seconds:.1f} s, "
        f"lowres {system.seconds:.1f} s: {baseline.seconds / system.seconds:.1f}x"
    )
