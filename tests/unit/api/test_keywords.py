import inspect
from pathlib import Path

import pytest
import typer

import lowres
from lowres.api.keywords import (
    get_option_name,
    list_overrides,
    list_paths,
    parse_named_tests,
    run_as_command,
)
from lowres.api.training import prepare
from lowres.cli import app
from lowres.config.loader import load_recipe
from lowres.utils.command_line import get_command_line, use_command_line

OUTPUT_OPTIONS = {"--json", "--verbose", "--quiet"}


@pytest.mark.parametrize("function", [prepare, lowres.train, lowres.evaluate, lowres.submit])
def test_keywords_and_defaults_equal_the_options_of_the_command(function):
    command = typer.main.get_command(app).commands[function.__name__]
    options = {
        parameter.opts[0]: None if parameter.required else parameter.default
        for parameter in command.params
        if parameter.param_type_name == "option" and parameter.opts[0] not in OUTPUT_OPTIONS
    }
    keywords = {
        get_option_name(name): None if parameter.default is parameter.empty else parameter.default
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.kind == parameter.KEYWORD_ONLY
    }
    assert {name: str(default) for name, default in keywords.items()} == {
        name: str(default) for name, default in options.items()
    }


@pytest.mark.parametrize("value", ["a b", Path("a b"), ["a b"], (Path("a b"),)])
def test_a_path_argument_is_one_path_or_several(value):
    assert list_paths(value) == [Path("a b")]


@pytest.mark.parametrize(
    "settings",
    [
        {"joint.dropout": 1e-5, "pretrain.objective": "none", "joint.updates": None},
        {"joint": {"dropout": 1e-5, "updates": None}, "pretrain": {"objective": "none"}},
    ],
)
def test_a_dictionary_of_settings_equals_the_list(settings):
    expected = ["joint.dropout=0.00001", "pretrain.objective=none", "joint.updates=null"]
    assert load_recipe("auto", list_overrides(settings)) == load_recipe("auto", expected)


@pytest.mark.parametrize(
    "tests", [{"news": "a/news.tsv"}, "news=a/news.tsv", Path("a/news.tsv"), ["a/news.tsv"]]
)
def test_test_sets_are_named_by_key_prefix_or_stem(tests):
    assert parse_named_tests(tests) == {"news": Path("a/news.tsv")}


@run_as_command
def train(run, *, lang=None, data=None, seed=None, recipe=None, train_on_valid=False, set=None):
    return get_command_line(), data


def test_a_call_is_recorded_as_the_equivalent_command():
    command, data = train(
        Path("my run"),
        lang=["lus", "kha"],
        data=iter([Path("a"), "b"]),
        seed=0,
        recipe=None,
        train_on_valid=True,
        set={"joint.dropout": 0.1},
    )
    assert command == (
        "lowres train 'my run' --lang lus,kha --data a --data b --seed 0 --train-on-valid "
        "--set joint.dropout=0.1"
    )
    assert data == [Path("a"), "b"]


def test_the_outermost_command_line_is_recorded():
    with use_command_line(["demo"]):
        assert train("run")[0] == "lowres demo"
