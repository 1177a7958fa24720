"""The behavior that every subcommand shares: log-level options and help without Python types."""

import re
from typing import Annotated, Any

import typer
from typer import Option
from typer.core import TyperCommand

from lowres.utils.logs import configure_logging

_TYPE_LABEL = re.compile(r" <([^>]*)>")
_METAVARS = {"path": "PATH", "int": "N", "float": "NUMBER", "str": "TEXT"}
_REDUNDANT_BRACKETS = re.compile(r"[{}]|\[(?=\[)|\](?=\])")


def _replace_type_label(match: re.Match[str]) -> str:
    """Map typer's `<list[Path]>` to `PATH`. A choice such as `<a|b>` only loses its brackets."""
    label = match[1]
    if "|" in label:
        return f" {label}"
    type_names = re.findall(r"\w+", label.lower())
    return f" {next((_METAVARS[name] for name in type_names if name in _METAVARS), label)}"


def _set_log_level(
    verbose: Annotated[bool, Option("--verbose", help="Also log details.")] = False,
    quiet: Annotated[bool, Option("--quiet", help="Log only warnings and errors.")] = False,
) -> None:
    if verbose:
        configure_logging("DEBUG")
    elif quiet:
        configure_logging("WARNING")
    else:
        configure_logging()


_logging_app = typer.Typer(add_completion=False)
_logging_app.command()(_set_log_level)
_LOGGING_OPTIONS = typer.main.get_command(_logging_app).params


class Command(TyperCommand):
    """A subcommand that also accepts `--verbose` and `--quiet`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params += _LOGGING_OPTIONS

    def invoke(self, ctx: Any) -> Any:
        _set_log_level(ctx.params.pop("verbose"), ctx.params.pop("quiet"))
        return super().invoke(ctx)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        pieces = super().collect_usage_pieces(ctx)
        return [_REDUNDANT_BRACKETS.sub("", piece) for piece in pieces]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                is_argument = parameter.param_type_name == "argument"
                label = _TYPE_LABEL.sub("" if is_argument else _replace_type_label, record[0])
                title = "Arguments" if is_argument else "Options"
                sections.setdefault(title, []).append((label, record[1]))
        for title, rows in sorted(sections.items()):
            with formatter.section(title):
                formatter.write_dl(rows)
