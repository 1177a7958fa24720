from hypothesis import example, given
from hypothesis import strategies as st

from lowres.text.repetition import has_repetition


@given(st.lists(st.sampled_from(["ka", "la", "ma"]), max_size=20))
@example(["ka"] * 4)
@example(["ka"] * 3)
@example(["ka", "la"] * 3)
def test_repetition_follows_its_definition(words):
    has_consecutive_copies = any(
        words[start : start + period * count] == words[start : start + period] * count
        for period, count in [(1, 4), *((period, 3) for period in range(2, 9))]
        for start in range(len(words) - period + 1)
    )
    fourgrams = [words[start : start + 4] for start in range(len(words) - 3)]
    has_frequent_fourgram = any(fourgrams.count(fourgram) >= 4 for fourgram in fourgrams)
    assert has_repetition(" ".join(words)) == (has_consecutive_copies or has_frequent_fourgram)
