import pytest

from lowres.utils.hardware import has_kernels

CUDA_13_BUILD = ["sm_75", "sm_80", "sm_90a", "sm_100", "sm_120", "compute_120"]


@pytest.mark.parametrize(
    ("capability", "expected"),
    [
        ((6, 1), False),
        ((7, 0), False),
        ((7, 5), True),
        ((8, 9), True),
        ((9, 0), True),
        ((11, 0), False),
        ((13, 0), True),
    ],
)
def test_gpu_is_usable_only_with_compatible_kernels(capability, expected):
    assert has_kernels(capability, CUDA_13_BUILD) is expected


def test_rocm_architectures_are_not_rejected():
    assert has_kernels((9, 0), ["gfx90a", "gfx942"])
