"""The confidence of a translation."""

import pytest

from lowres.decoding.confidence import estimate_confidence
from lowres.decoding.search import Hypothesis

SOURCE = "The king gave bread."
TRANSLATION = "Lal chuan chhang a pe."


def estimate_for(translation, log_probability=-2):
    return estimate_confidence(SOURCE, translation, [Hypothesis(["a"], log_probability, True)])


@pytest.mark.parametrize(
    ("translation", "log_probability"),
    [(TRANSLATION, -20), ("Lal.", -0.1), ("Lal lal lal lal lal lal.", -0.1)],
    ids=["improbable", "truncated", "repetitive"],
)
def test_defective_output_has_lower_confidence(translation, log_probability):
    assert 0 < estimate_for(translation, log_probability) < estimate_for(TRANSLATION) <= 1


@pytest.mark.parametrize("translation", ["", "...", "the king gave bread"])
def test_untranslated_line_has_no_confidence(translation):
    assert estimate_for(translation) == 0
