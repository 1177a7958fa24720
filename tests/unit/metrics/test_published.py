import pytest
from support import get_real_data_directory

from lowres.languages import ENGLISH, Direction, find_language
from lowres.metrics.published import find_published_scores, hash_test_set

MIZO = find_language("lus")
FORWARD = Direction(ENGLISH, MIZO)
DIGEST = hash_test_set(FORWARD, ["a b", "c"], ["x", "y z"])


def test_the_hash_ignores_direction_line_ends_and_empty_pairs():
    assert (
        hash_test_set(Direction(MIZO, ENGLISH), ["x\r", "y z ", ""], ["a b", "c\r", ""]) == DIGEST
    )


@pytest.mark.parametrize(
    ("sources", "references"),
    [(["a b"], ["x"]), (["a b", "C"], ["x", "y z"]), (["a", "b c"], ["x", "y z"])],
)
def test_another_set_has_another_hash(sources, references):
    assert hash_test_set(FORWARD, sources, references) != DIGEST


@pytest.mark.parametrize(
    ("code", "bleu"), [("as", 8.0), ("kha", 11.1), ("lus", 22.3), ("mni", 16.9)]
)
def test_the_wmt23_validation_sets_are_recognized(code, bleu):
    directory = get_real_data_directory() / code
    sides = [(directory / f"valid.{side}").read_text("utf-8").split("\n") for side in ("en", code)]
    language = find_language(code)
    direction = Direction(ENGLISH, language)
    digest = hash_test_set(direction, *sides)
    assert [score.bleu for score in find_published_scores(digest, direction)] == [bleu]
    assert not find_published_scores(digest, Direction(language, ENGLISH))
