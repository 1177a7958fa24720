"""Training speed: unpadded target tokens per second of wall time, from English, from scratch."""

import json
import re
import shutil
import sys
from collections.abc import Callable, Iterator
from functools import cache
from statistics import median
from typing import NamedTuple

from benchmarks import eole_baseline, fairseq_baseline
from benchmarks.config import CPU_MODEL_SETTINGS, NO_AUGMENTATION, BenchmarkConfig
from benchmarks.measurement import (
    Throughput,
    compute_steady_rate,
    measure_command,
    measure_matrix_rate,
)
from lowres.run.run import Run
from lowres.training.launcher import WORKER_ENVIRONMENT
from lowres.utils.hardware import detect_precision, has_gpu


class Case(NamedTuple):
    recipe: str
    task: str
    cpu_update_count: int
    includes_eole: bool = False
    settings: tuple[str, ...] = ()


# The baselines have neither back-translation nor R-Drop, which doubles an update's work.
_GPU_RECIPE_SETTINGS = (
    *("backtranslate.updates=0", "finetune.r_drop=0"),
    *("network.pieces=8000", "network.width=512", "network.ffn=2048"),
)
CASES = {
    "fine-tuning": Case("paper-denoise", "translation", 7, includes_eole=True),
    "denoising": Case("paper-denoise", "denoising", 7),
    "causal-lm": Case("paper-denoise", "causal_lm", 7),
    "cpu-recipe": Case("cpu", "translation", 18, settings=CPU_MODEL_SETTINGS),
    "gpu-recipe": Case("gpu", "translation", 7, includes_eole=True, settings=_GPU_RECIPE_SETTINGS),
}
_DEFAULT_CASES = ("fine-tuning", "denoising", "causal-lm", "cpu-recipe")
_GPU_UPDATE_COUNT = 300
# Fixed update counts, so that `prepare` does not measure throughput.
_FIXED_UPDATES = ("pretrain.updates=0", "joint.updates=0", "finetune.updates=1")


class System(NamedTuple):
    name: str
    precision: str
    measure_throughput: Callable[[], Throughput]


class _CaseBenchmark:
    def __init__(self, config: BenchmarkConfig, case: Case) -> None:
        self._config = config
        self._case = case
        self._run: Run = config.prepare_run(
            case.recipe, case.recipe, *_FIXED_UPDATES, *NO_AUGMENTATION, *case.settings
        )
        default_count = _GPU_UPDATE_COUNT if has_gpu() else case.cpu_update_count
        self._update_count = config.update_count or default_count
        self.flops_per_token = 0.0

    def list_systems(self) -> list[System]:
        native = detect_precision()
        systems = [System("lowres", native, lambda: self._measure_lowres(native))]
        if native != "fp32" and not has_gpu():
            systems.append(System("lowres", "fp32", lambda: self._measure_lowres("fp32")))
        systems.append(System("fairseq", "fp16" if has_gpu() else "fp32", self._measure_fairseq))
        if self._case.includes_eole and shutil.which(self._config.eole_command):
            systems.append(System("Eole", native, lambda: self._measure_eole(native)))
        return systems

    def _measure_lowres(self, precision: str) -> Throughput:
        arguments = [self._run.directory, self._case.task, precision, self._update_count]
        command = [sys.executable, "-m", "benchmarks.lowres_train_steps", *arguments]
        measurement = measure_command(command, WORKER_ENVIRONMENT)
        fields = dict(re.findall(r"^(steps|flops per token): (.*)", measurement.output, re.M))
        self.flops_per_token = float(fields["flops per token"])
        return Throughput(compute_steady_rate(json.loads(fields["steps"])), measurement.gigabytes)

    def _measure_fairseq(self) -> Throughput:
        return fairseq_baseline.measure_throughput(self._run, self._case.task, self._update_count)

    def _measure_eole(self, precision: str) -> Throughput:
        command = self._config.eole_command
        return eole_baseline.measure_throughput(command, self._run, precision, self._update_count)


def run_benchmark(config: BenchmarkConfig) -> Iterator[str]:
    """Yield a table for each case. Each round runs every system once."""
    get_matrix_rate = cache(measure_matrix_rate)
    for name in config.cases or _DEFAULT_CASES:
        benchmark = _CaseBenchmark(config, CASES[name])
        systems = benchmark.list_systems()
        matrix_rates = {system.precision: get_matrix_rate(system.precision) for system in systems}
        rates = ", ".join(f"{key} {rate / 1e9:,.0f}" for key, rate in matrix_rates.items())
        yield f"\n{name} (matrix rate in GFLOP/s: {rates})"
        yield f"  {'system':14}{'tokens/s':>10}{'lowres is':>10}{'of rate':>9}{'memory':>9}  rounds"
        rounds = [
            [system.measure_throughput() for system in systems] for _ in range(config.round_count)
        ]
        lowres_speed = median(results[0].tokens_per_second for results in rounds)
        for system, results in zip(systems, zip(*rounds, strict=True), strict=True):
            speed, gigabytes = map(median, zip(*results, strict=True))
            utilization = speed * benchmark.flops_per_token / matrix_rates[system.precision]
            speeds = " ".join(f"{result.tokens_per_second:.0f}" for result in results)
            yield (
                f"  {f'{system.name} {system.precision}':14}{speed:10,.0f}"
                f"{lowres_speed / speed:9.2f}x{utilization:9.1%}{gigabytes:6.1f} GB  {speeds}"
            )
        if CASES[name].includes_eole and not shutil.which(config.eole_command):
            yield f"  Eole: not run, since {config.eole_command} does not exist"
