"""Restoring the placeholders that a model drops, repeats or invents."""

import pytest

from lowres.decoding.placeholder_repair import PlaceholderRepair
from lowres.decoding.search import Hypothesis
from lowres.text.special_tokens import NUMBER_PLACEHOLDERS, WORD_PLACEHOLDERS


class UniformModel:
    """Generates `pieces`, and gives every target the same score."""

    def __init__(self, pieces):
        self.pieces = pieces

    def generate(self, sources, beam, sample):
        return [[Hypothesis([*self.pieces, "</s>"], -1, True)]]

    def score_pairs(self, pairs):
        return [-1] * len(pairs)


def repair_pieces(pieces, source):
    model = UniformModel(pieces)
    ((hypothesis,),) = PlaceholderRepair(model, model).generate([source], 1, False)
    return hypothesis


def test_extra_placeholders_are_removed_and_missing_words_inserted():
    first, second, invented = WORD_PLACEHOLDERS[:3]
    hypothesis = repair_pieces(
        ["▁", first, "▁a", first, invented, "▁b", "."], ["<2en>", first, "▁x", "▁y", "▁z", second]
    )
    assert hypothesis.pieces == ["▁", first, "▁a", "▁b", "▁", second, ".", "</s>"]
    assert hypothesis.log_probability < -1


@pytest.mark.parametrize("position", [0, 7, 20])
def test_missing_number_is_inserted_near_its_source_position(position):
    words = ["▁a"] * 20
    number = NUMBER_PLACEHOLDERS[0]
    hypothesis = repair_pieces(words, ["<2en>", *words[:position], "▁", number, *words[position:]])
    assert hypothesis.pieces.index(number) == pytest.approx(position + 1, abs=1)
