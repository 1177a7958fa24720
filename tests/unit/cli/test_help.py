import logging
import re

import pytest
import typer
from typer.testing import CliRunner

from lowres.cli import app
from lowres.utils.logs import LOG_LEVEL_VARIABLE

COMMANDS = [
    name for name, command in typer.main.get_group(app).commands.items() if not command.hidden
]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example_and_no_python_types(command):
    text = CliRunner().invoke(app, [command, "--help"]).output
    assert f"lowres {command}" in text.partition("Example:")[2]
    assert re.findall(r"<(?:str|int|float|path|list)|\[Path\]", text) == []


@pytest.mark.parametrize(
    ("flag", "level"), [("--verbose", logging.DEBUG), ("--quiet", logging.WARNING)]
)
def test_flag_sets_the_log_level(monkeypatch, flag, level):
    logger = logging.getLogger("lowres")
    monkeypatch.setenv(LOG_LEVEL_VARIABLE, "INFO")
    monkeypatch.setattr(logger, "handlers", [])
    monkeypatch.setattr(logger, "propagate", True)
    try:
        assert CliRunner().invoke(app, ["settings", "beam", flag]).exit_code == 0
        assert logger.level == level
    finally:
        logger.setLevel(logging.NOTSET)
