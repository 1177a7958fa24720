"""The conversion of keyword arguments to the values of command-line options."""

import functools
import inspect
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

from lowres.utils.command_line import use_command_line
from lowres.utils.logs import configure_logging

type PathArgument = str | os.PathLike[str]
type PathArguments = PathArgument | Iterable[PathArgument] | None
# `{"joint.dropout": 0.2}`, `{"joint": {"dropout": 0.2}}` or `["joint.dropout=0.2"]`.
type Settings = Mapping[str, object] | str | Iterable[str] | None
# `{"news": path}`, `["news=path"]`, or paths that are named by their stems.
type NamedPaths = Mapping[str, PathArgument] | PathArguments


def list_strings(values: PathArguments) -> list[str]:
    """Return `values`, which is None, one string or path, or several, as a list of strings."""
    if isinstance(values, str | os.PathLike):
        return [os.fspath(values)]
    return [os.fspath(value) for value in values or []]


def list_paths(values: PathArguments) -> list[Path]:
    """Return `values`, which is None, one path or several, as a list of paths."""
    return list(map(Path, list_strings(values)))


def list_overrides(settings: Settings) -> list[str]:
    """Return `settings` as the `key=value` strings of `--set`."""
    if not isinstance(settings, Mapping):
        return list_strings(settings)
    overrides = []
    for key, value in settings.items():
        if isinstance(value, Mapping):
            overrides += [f"{key}.{override}" for override in list_overrides(value)]
        else:
            overrides.append(f"{key}={json.dumps(value, ensure_ascii=False, default=str)}")
    return overrides


def build_overrides(settings: Settings, **options: object) -> list[str]:
    """Return the non-null `options` as `key=value` strings, followed by `settings`.

    A double underscore in an option's name stands for a dot: `model__name` is `model.name`.
    """
    values = {key.replace("__", "."): value for key, value in options.items() if value is not None}
    return [*list_overrides(values), *list_overrides(settings)]


def parse_named_tests(tests: NamedPaths) -> dict[str, Path]:
    """Return the path of each of `tests` by name. A path without a name is named by its stem."""
    if isinstance(tests, Mapping):
        return {name: Path(path) for name, path in tests.items()}
    paths = {}
    for test in [tests] if isinstance(tests, str | os.PathLike) else tests or []:
        if isinstance(test, str) and "=" in test:
            name, _, path = test.partition("=")
            paths[name] = Path(path)
        else:
            paths[Path(test).stem] = Path(test)
    return paths


def get_option_name(keyword: str) -> str:
    """Return the command-line option that corresponds to `keyword`."""
    return "--with" if keyword == "neural" else f"--{keyword.replace('_', '-')}"


def _format_option(keyword: str, value: object) -> Iterator[str]:
    """Yield the command-line arguments that are equivalent to `keyword=value`."""
    if isinstance(value, Mapping):
        named_values = [
            f"{name}={os.fspath(path)}" for name, path in value.items() if keyword != "set"
        ]
        value = named_values or list_overrides(value)
    if value is True:
        yield get_option_name(keyword)
    elif value is not None and value is not False:
        texts = list_strings(value) if isinstance(value, Iterable | os.PathLike) else [str(value)]
        for text in [",".join(texts)] if keyword == "lang" else texts:
            yield from (get_option_name(keyword), text)


def run_as_command[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Make `function` log its progress, and record the equivalent command line in a run."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def call_function(*args: P.args, **kwargs: P.kwargs) -> R:
        call = signature.bind(*args, **kwargs)
        arguments = [function.__name__]
        for keyword, value in call.arguments.items():
            if isinstance(value, Iterator):  # Such as `Path.glob`, which can be read only once.
                call.arguments[keyword] = value = list(value)
            arguments += list_strings(value) if keyword == "run" else _format_option(keyword, value)
        configure_logging()
        with use_command_line(arguments):
            return function(*call.args, **call.kwargs)

    return call_function
