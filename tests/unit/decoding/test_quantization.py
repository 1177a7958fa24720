import numpy as np
import pytest

from lowres.decoding.quantization import quantize_to_int8


@pytest.mark.parametrize("seed", range(20))
def test_adjacent_products_cannot_overflow_int16(seed):
    rng = np.random.default_rng(seed)
    weight = rng.standard_t(seed + 2, (50, rng.integers(2, 300))).astype(np.float32)
    weight[:3] = [[0], [0.3], [-1e-30]]
    quantized, scale = quantize_to_int8(weight)
    assert quantized.dtype == np.int8
    assert scale.dtype == np.float32
    pairs = quantized[:, : weight.shape[1] // 2 * 2].astype(int).reshape(50, -1, 2)
    for same_sign_pairs in (pairs.clip(min=0), pairs.clip(max=0)):
        assert abs(255 * same_sign_pairs.sum(axis=2)).max() <= np.iinfo(np.int16).max
    assert abs(quantized - weight * scale[:, None]).max() <= 0.5
    # The guarantee costs at most one bit.
    assert abs(quantized[3:]).max(axis=1).min() >= 63
