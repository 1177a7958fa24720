"""Rendering the model card of an exported model."""

from pathlib import Path

import jinja2

from lowres.languages import Direction
from lowres.run.methods import list_methods
from lowres.run.run import Run
from lowres.utils.files import escape_markdown, write_text
from lowres.version import __version__


def render_template(
    package: str, name: str, run: Run, direction: Direction, export_format: str, **variables: object
) -> str:
    """Render the template `name` of `package` for the model of `direction` in `run`.

    The template gets the arguments, `result`, `methods`, `version` and `variables`.
    """
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        keep_trailing_newline=True,
        trim_blocks=True,
    )
    environment.filters["text"] = escape_markdown
    return environment.get_template(name).render(
        run=run,
        direction=direction,
        export_format=export_format,
        result=run.load_training_result(direction),
        methods=list_methods(run, direction),
        version=__version__,
        **variables,
    )


def write_model_card(
    package: str,
    directory: Path,
    run: Run,
    direction: Direction,
    export_format: str,
    **variables: object,
) -> None:
    """Write `README.md` in `directory` from the `model_card.md` template of `package`."""
    card = render_template(package, "model_card.md", run, direction, export_format, **variables)
    write_text(directory / "README.md", card)
