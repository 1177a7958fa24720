"""Decoding speed of whole processes, on the validation sources from English."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import cycle, islice
from statistics import median

from sacrebleu import corpus_bleu

from benchmarks import fairseq_baseline
from benchmarks.config import BenchmarkConfig
from benchmarks.measurement import Measurement, measure_command
from lowres.decoding.options import load_decoding_options
from lowres.run.run import Run
from lowres.scratch.pipeline import ScratchPipeline
from lowres.stages.export import export_runs
from lowres.training.checkpoints import load_checkpoint
from lowres.utils.files import write_lines

_LARGE_INPUT_LINES = 20_000
_LOWRES = (sys.executable, "-m", "lowres")
_BASELINE = "fairseq-interactive, beam 5"
_BEAM_SEARCH = "lowres, beam 5"


def _translate_in_fp32(config: BenchmarkConfig, run: Run, sources: list[str]) -> list[str]:
    direction = run.directions[0]
    model_directory = export_runs([run], "ctranslate2", config.work_directory / "fp32")[0]
    checkpoint_path = run.get_trained_model(direction).best_checkpoint
    pipeline = ScratchPipeline(
        model_directory, run, direction, lambda: load_checkpoint(checkpoint_path)["model"]
    )
    return pipeline.translate(sources, replace(load_decoding_options(run, direction), beam_size=5))


def run_benchmark(config: BenchmarkConfig) -> Iterator[str]:
    """Yield the times and BLEU of lowres, with its defaults, and of fairseq on the same weights."""
    run = config.get_trained_run()
    direction = run.directions[0]
    sources = run.read_text("valid", direction.source)
    export_directory = export_runs([run], "fairseq", config.work_directory / "fairseq")[0]
    fairseq_options = (
        f"--source-lang={direction.source.code}",
        f"--target-lang={direction.target.code}",
        f"--lenpen={run.load_training_result(direction).length_penalty}",
    )

    def measure_translation(lines: Sequence[str], *options: str) -> Measurement:
        input_path = config.work_directory / "input.txt"
        write_lines(input_path, lines)
        arguments = ["translate", run.directory, "--to", direction.target.code, input_path]
        return measure_command([*_LOWRES, *arguments, *options])

    rounds = []
    for _ in range(config.round_count):
        baseline_hypotheses, baseline = fairseq_baseline.translate_valid(
            run, export_directory, export_directory / "model.pt", *fairseq_options
        )
        rounds.append(
            {
                _BASELINE: baseline,
                _BEAM_SEARCH: measure_translation(sources, "--beam=5"),
                "lowres, sampling": measure_translation(sources, "--sample"),
                "one sentence": measure_translation(sources[:1]),
                "lowres --help": measure_command([*_LOWRES, "--help"]),
            }
        )
    yield f"\ndecoding {len(sources):,} sentences: median seconds, speed-up, peak memory"
    seconds = {name: median(results[name].seconds for results in rounds) for name in rounds[0]}
    for name, duration in seconds.items():
        speedup = f"{seconds[_BASELINE] / duration:6.1f}x" if name.startswith("lowres,") else ""
        yield f"  {name:28}{duration:7.2f}{speedup:7}{rounds[0][name].gigabytes:6.2f} GB"

    references = [run.read_text("valid", direction.target)]
    hypotheses = {
        "int8": rounds[0][_BEAM_SEARCH].output.splitlines(),
        "fp32": _translate_in_fp32(config, run, sources),
        "fairseq": baseline_hypotheses,
    }
    yield "  BLEU: " + ", ".join(
        f"{name} {corpus_bleu(lines, references, force=True).score:.2f}"
        for name, lines in hypotheses.items()
    )
    lines = list(islice(cycle(run.read_text("train", direction.source)), _LARGE_INPUT_LINES))
    large = measure_translation(lines, "--sample")
    yield f"  sampling {len(lines):,} sentences: {large.seconds:.1f} s, {large.gigabytes:.2f} GB"
