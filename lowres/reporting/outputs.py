"""The output directory of the report and the checklist."""

import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path

from lowres.utils.outputs import OutputDirectory

logger = logging.getLogger(__name__)


def open_output_directory(directory: Path, names: Sequence[str], marker: str) -> OutputDirectory:
    """Return `directory` for writing `names`. Raises LowresError if they are a user's files.

    A format-1 run can hold these outputs with no manifest, so edits to them cannot be detected. If
    the first of `names` contains `marker`, they are moved to a backup directory, not replaced.
    """
    outputs = OutputDirectory(directory)
    main_path = directory / names[0]
    if (
        set(names).isdisjoint(outputs.list_written_names())
        and main_path.is_file()
        and marker.encode() in main_path.read_bytes()
    ):
        backup_directory = Path(tempfile.mkdtemp(prefix="previous-", dir=directory))
        for name in reversed(names):
            if (directory / name).exists():
                (directory / name).rename(backup_directory / name)
        logger.warning(f"The previous {', '.join(names)} were moved to {backup_directory}.")
    outputs.require_writable(names)
    return outputs
