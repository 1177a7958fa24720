"""Measuring a command's wall time and memory, and this machine's matrix multiplication rate."""

import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from lowres.utils.errors import LowresError

# A child's peak memory starts at its parent's size, so a small process starts each command.
_MONITOR_PROGRAM = """
import resource, subprocess, sys, time
start_time = time.monotonic()
status = subprocess.call(sys.argv[1:], stderr=sys.stdout)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(time.monotonic() - start_time, peak, file=sys.stderr)
sys.exit(status)
"""
_MATRIX_SIZES = {"cpu": 2048, "cuda": 8192}
_MATRIX_TRIALS = 10


class Measurement(NamedTuple):
    output: str
    seconds: float
    gigabytes: float


class Throughput(NamedTuple):
    tokens_per_second: float
    gigabytes: float


def measure_command(
    command: Sequence[object], variables: Mapping[str, str] | None = None
) -> Measurement:
    """Run `command` with the environment `variables`. Memory is its largest process's peak RSS."""
    arguments = list(map(str, command))
    process = subprocess.run(
        [sys.executable, "-S", "-c", _MONITOR_PROGRAM, *arguments],
        env={**os.environ, **(variables or {})},
        capture_output=True,
        encoding="utf-8",
    )
    if process.returncode:
        output = process.stdout or process.stderr
        raise LowresError(f"{' '.join(arguments[:3])} failed:\n{output[-3000:]}")
    seconds, peak = map(float, process.stderr.split())
    return Measurement(process.stdout, seconds, peak / (1e9 if sys.platform == "darwin" else 1e6))


def compute_steady_rate(steps: Sequence[Sequence[float]]) -> float:
    """Return tokens per second over `steps` of (tokens, seconds), without the first third."""
    warm_steps = steps[len(steps) // 3 :]
    return sum(step[0] for step in warm_steps) / sum(step[1] for step in warm_steps)


def measure_matrix_rate(precision: str) -> float:
    """Return the FLOP/s of the fastest of several large square matrix products in `precision`."""
    import torch

    from lowres.training.torch_utils import get_compute_dtype, get_device

    device = get_device()
    size = _MATRIX_SIZES[device.type]
    dtype = get_compute_dtype(precision, device.type == "cpu")
    left, right, product = torch.randn(3, size, size, device=device, dtype=dtype)
    durations = []
    for _ in range(_MATRIX_TRIALS):
        start_time = time.perf_counter()
        torch.mm(left, right, out=product)[0, 0].item()
        durations.append(time.perf_counter() - start_time)
    return 2 * size**3 / min(durations)
