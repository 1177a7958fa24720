"""The CPUs and GPUs of this machine. Only the functions that need torch import it."""

import logging
import os
import platform
import re
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from lowres.utils.errors import LowresError

logger = logging.getLogger(__name__)

# NVIDIA (the device file appears on first use), Jetson, ROCm and WSL.
_GPU_DRIVER_PATHS = ("/dev/nvidiactl", "/proc/driver/nvidia", "/dev/nvmap", "/dev/kfd", "/dev/dxg")


class HardwareInfo(NamedTuple):
    cpu: str
    thread_count: int
    gpu: str | None


def get_cpu_count() -> int:
    """Return OMP_NUM_THREADS if it is set, else the physical cores available to this process."""
    if thread_count := os.environ.get("OMP_NUM_THREADS"):
        return int(thread_count)
    import joblib

    return joblib.cpu_count(only_physical_cores=True)


def _read_cpu_field(name: str) -> str:
    path = Path("/proc/cpuinfo")
    match = re.search(rf"^{name}\s*: (.*)", path.read_text(), re.M) if path.exists() else None
    return match[1] if match else ""


def has_kernels(capability: tuple[int, int], architectures: Sequence[str]) -> bool:
    """Return whether a torch build for `architectures` runs on a GPU of compute `capability`.

    Machine code (`sm_80`) runs on later GPUs of its major version, and PTX (`compute_80`) on all.
    """
    for architecture in architectures:
        match = re.match(r"(sm|compute)_(\d+)(\d)", architecture)
        if not match:
            return True  # A ROCm build, whose names are not compute capabilities.
        version = (int(match[2]), int(match[3]))
        if version <= capability and (match[1] == "compute" or version[0] == capability[0]):
            return True
    return False


def _may_have_gpu() -> bool:
    """Return False if that is certain without importing torch, which takes seconds and 0.5 GB."""
    if "torch" in sys.modules or sys.platform != "linux":
        return True
    return any(Path(path).exists() for path in _GPU_DRIVER_PATHS)


@cache
def get_gpu_count() -> int:
    """Return the number of visible GPUs; 0, with a warning, if torch has no kernels for one."""
    if not _may_have_gpu():
        return 0
    import torch

    gpu_count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    for index in range(gpu_count):
        major, minor = torch.cuda.get_device_capability(index)
        if not has_kernels((major, minor), torch.cuda.get_arch_list()):
            logger.warning(
                f"Using the CPU: torch {torch.__version__} has no kernels for GPU {index}, "
                f"{torch.cuda.get_device_name(index)} (compute capability {major}.{minor}). "
                "Install a torch build that supports it, or hide it with CUDA_VISIBLE_DEVICES."
            )
            return 0
    return gpu_count


def has_gpu() -> bool:
    """Return whether torch can use a GPU."""
    return get_gpu_count() > 0


def detect_precision(on_cpu: bool = False) -> str:
    """Return the fastest native precision of the GPU, or of the CPU if `on_cpu` or without one.

    Emulated bf16 is slower than fp32.
    """
    import torch

    if not on_cpu and has_gpu():
        major_version = torch.cuda.get_device_capability()[0]
        if major_version >= 8:
            return "bf16"
        return "fp16" if major_version == 7 else "fp32"
    return "bf16" if {"avx512_bf16", "amx_bf16"} & set(_read_cpu_field("flags").split()) else "fp32"


def choose_precision(setting: str) -> str:
    """Return the precision that the `training.precision` value `setting` means on this machine."""
    if setting == "fp16" and not has_gpu():
        raise LowresError("training.precision is fp16, which needs a GPU. Use auto.")
    return detect_precision() if setting == "auto" else setting


def get_hardware_info() -> HardwareInfo:
    """Return the CPU's name, torch's thread count, and the GPU's name if one is usable."""
    import torch

    cpu = _read_cpu_field("model name") or platform.machine()
    gpu = torch.cuda.get_device_name() if has_gpu() else None
    return HardwareInfo(cpu, torch.get_num_threads(), gpu)
