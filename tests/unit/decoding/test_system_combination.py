import pytest
from hypothesis import given
from hypothesis import strategies as st
from sacrebleu import sentence_chrf

from lowres.decoding.mbr import compute_expected_chrf


@given(st.lists(st.tuples(st.text("abক ", max_size=12), st.integers(1, 3)), min_size=1, max_size=4))
def test_expected_chrf_equals_the_weighted_mean_of_sacrebleu(candidates):
    texts, weights = zip(*candidates, strict=True)
    expected = [
        sum(weight * sentence_chrf(text, [reference]).score for reference, weight in candidates)
        / (100 * sum(weights))
        for text in texts
    ]
    assert compute_expected_chrf(texts, weights) == pytest.approx(expected)
