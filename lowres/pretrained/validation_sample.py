"""A sample of the validation pairs, for measurements that are too slow on the full set."""

from collections.abc import Sequence

from lowres.languages import ENGLISH, Language
from lowres.run.layout import DataLayout
from lowres.text.normalization import make_match_key
from lowres.utils.files import read_lines
from lowres.utils.sampling import sample_evenly


def filter_translated_pairs(pairs: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    """Return `pairs` without duplicates, pairs with an empty side and untranslated copies."""
    pairs_by_key = {tuple(map(make_match_key, pair)): pair for pair in pairs}
    return [
        pair
        for (english_key, foreign_key), pair in pairs_by_key.items()
        if english_key and foreign_key and english_key != foreign_key
    ]


def sample_validation_pairs(
    data: DataLayout, language: Language, count: int
) -> dict[Language, list[str]]:
    """Return up to `count` evenly spaced validation pairs, as aligned lines by language."""
    sides = [read_lines(data.get_text_path("valid", side.code)) for side in (ENGLISH, language)]
    pairs = list(zip(sides[0], sides[1], strict=True))
    sample = sample_evenly(filter_translated_pairs(pairs) or pairs, count)
    return {
        ENGLISH: [english for english, _ in sample],
        language: [foreign for _, foreign in sample],
    }
