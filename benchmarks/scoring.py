"""`lowres score` with all its metrics, against the sacreBLEU command with its three."""

import sys
from collections.abc import Iterator
from statistics import median

from benchmarks.config import BenchmarkConfig
from benchmarks.measurement import measure_command
from lowres.stages.evaluate import evaluate_run
from lowres.utils.files import write_lines


def run_benchmark(config: BenchmarkConfig) -> Iterator[str]:
    """Yield the median seconds of each command on the validation output of the run in `config`."""
    valid = [item for item in evaluate_run(config.get_trained_run()) if item.name == "valid"]
    outputs = config.work_directory / "outputs.txt"
    references = config.work_directory / "references.txt"
    write_lines(outputs, (line for item in valid for line in item.outputs))
    write_lines(references, (line for item in valid for line in item.references))
    commands: dict[str, list[object]] = {
        "lowres score": ["lowres", "score", "--ref", references, outputs],
        "sacrebleu": ["sacrebleu", references, "-i", outputs, "-m", "bleu", "chrf", "ter"],
    }
    rounds = [
        [measure_command([sys.executable, "-m", *command]).seconds for command in commands.values()]
        for _ in range(config.round_count)
    ]
    yield f"\nscoring {sum(len(item.outputs) for item in valid):,} lines: median seconds"
    for name, seconds in zip(commands, zip(*rounds, strict=True), strict=True):
        yield f"  {name:16}{median(seconds):6.2f}"
