"""The `export` stage: write a run's models as a bundle, or for another toolkit."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from lowres.backends import get_backend
from lowres.languages import Direction
from lowres.run.ensembles import describe_combination
from lowres.run.run import Run
from lowres.stages.bundle import render_readme, write_bundle
from lowres.utils.errors import LowresError
from lowres.utils.files import atomic_write, require_empty, write_text
from lowres.utils.outputs import OutputDirectory, hash_file

logger = logging.getLogger(__name__)

# In an exported directory: the format and the model that it was exported from.
ORIGIN_FILE = ".lowres-export"


class _ExportTarget(NamedTuple):
    run: Run
    direction: Direction
    directory: Path
    origin: str

    @property
    def is_exported(self) -> bool:
        path = self.directory / ORIGIN_FILE
        return path.is_file() and path.read_bytes() == self.origin.encode()


def export_runs(runs: Sequence[Run], export_format: str, output_directory: Path) -> list[Path]:
    """Export each model of `runs` under `output_directory`, and return the models' directories.

    An exported model may be the only copy, so nothing is ever replaced. After an interruption,
    the same call exports the remaining models. Only a bundle holds an ensemble: in any other
    format, its members are exported separately.
    """
    for run in runs:
        run.require_training_data()
    if export_format == "bundle":
        return [write_bundle(runs, output_directory)]
    targets = [
        target for run in runs for target in _list_targets(run, export_format, output_directory)
    ]
    pending = [target for target in targets if not target.is_exported]
    require_empty(target.directory for target in pending or targets)
    if runs[0].ensemble_members:
        _write_ensemble_readme(runs, export_format, output_directory)
    for target in pending:
        logger.info(f"Exporting {target.direction}")
        with atomic_write(target.directory.resolve()) as directory:
            directory.mkdir()
            backend = get_backend(target.run.recipe)
            backend.write_export(target.run, target.direction, export_format, directory)
            write_text(directory / ORIGIN_FILE, target.origin)
            require_empty([target.directory])  # A file may have been added in the meantime.
    return [target.directory for target in targets]


def _write_ensemble_readme(runs: Sequence[Run], export_format: str, output_directory: Path) -> None:
    readme = render_readme(
        "ensemble_readme.md",
        runs,
        export_format=export_format,
        describe_combination=describe_combination,
    )
    OutputDirectory(output_directory).write_text("README.md", readme)
    logger.warning(
        f"The {export_format} format cannot hold an ensemble, so each member is exported "
        "separately. --format bundle keeps an ensemble of from-scratch runs whole."
    )


def _list_targets(run: Run, export_format: str, output_directory: Path) -> list[_ExportTarget]:
    if run.ensemble_members:
        return [
            target
            for number, member in enumerate(run.ensemble_members, 1)
            for target in _list_targets(
                member, export_format, output_directory / f"member-{number}"
            )
        ]
    backend = get_backend(run.recipe)
    if export_format not in backend.export_formats:
        formats = " or ".join(backend.export_formats)
        raise LowresError(f"{run.directory} exports as {formats}, not {export_format}.")
    results = {direction: run.get_trained_model(direction).result for direction in run.directions}
    return [
        _ExportTarget(
            run,
            direction,
            output_directory / name,
            origin=f"{export_format} {hash_file(results[direction])}\n",
        )
        for name, direction in backend.list_export_targets(run).items()
    ]
