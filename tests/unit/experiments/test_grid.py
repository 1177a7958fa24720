import re

import pytest

from lowres import LowresError
from lowres.experiments.grid import expand_grid


def test_a_grid_has_every_combination():
    assert expand_grid(["b.y=1, 2", " a.x=0.1,none"]) == {
        "a.x-0.1_b.y-1": ["b.y=1", "a.x=0.1"],
        "a.x-none_b.y-1": ["b.y=1", "a.x=none"],
        "a.x-0.1_b.y-2": ["b.y=2", "a.x=0.1"],
        "a.x-none_b.y-2": ["b.y=2", "a.x=none"],
    }


def test_a_value_may_be_a_list_or_a_quoted_string():
    points = expand_grid(["key=[a, b],[],'c,d'"])
    assert list(points.values()) == [["key=[a, b]"], ["key=[]"], ["key='c,d'"]]


def test_names_are_distinct_directory_names():
    names = list(expand_grid([f"key=../a,../A,.._a,ক,খ,{'x' * 300},{'x' * 301}"]))
    assert len(names) == 7
    assert all(re.fullmatch(r"[a-z0-9_.-]{1,255}", name) for name in names)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["key"], "give a setting"),
        (["key="], "give a setting"),
        (["=1,2"], "give a setting"),
        (["key=[1,2"], "give a setting"),
        (["key=1]: [2"], "give a setting"),
        (["key=1", "key=2"], "twice"),
        ([f"key{index}=1,2" for index in range(40)], "limit is 256"),
    ],
)
def test_an_invalid_grid_is_rejected(arguments, message):
    with pytest.raises(LowresError, match=message):
        expand_grid(arguments)
