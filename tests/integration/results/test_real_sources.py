from itertools import permutations

import pytest
from support import get_real_data_directory

from lowres.languages import ENGLISH
from lowres.readers import find_test_sources
from lowres.submission.line_alignment import find_misaligned_lines
from lowres.submission.source_checks import check_source
from lowres.text.normalization import normalize_text


@pytest.fixture(scope="module")
def sources():
    path = get_real_data_directory() / "as-shipped/IndicMT_testset2025_release.zip"
    return find_test_sources(path, [])


def test_the_2025_sources_raise_no_warning(sources):
    assert len(sources) == 14
    assert [finding for direction in sources for finding in check_source(direction, sources)] == []


def test_the_2025_translations_are_aligned_until_a_line_is_moved(sources):
    # The non-English sources are translations of one text.
    texts = [
        list(map(normalize_text, source.lines()))
        for direction, source in sources.items()
        if direction.source != ENGLISH
    ]
    for first, second in permutations(texts, 2):
        assert find_misaligned_lines(first, second) == {}
    assert -1 in find_misaligned_lines(first, [*second[:600], *second[601:], second[600]])
