"""The shared task's file naming rules. If the organizers change them, change them here."""

import re

from lowres.languages import Direction
from lowres.utils.errors import LowresError

PRIMARY = "primary"
CONTRASTIVE = ("contrastive1", "contrastive2")
# Some teams leave out the number when they enter a single contrastive system.
_UNNUMBERED_CONTRASTIVE = "contrastive"
_KINDS = "|".join((PRIMARY, *CONTRASTIVE))
_TEAM = re.compile(r"\w[\w.-]{0,49}")
OUTPUT_NAME = re.compile(
    rf"(?P<team>{_TEAM.pattern})_(?P<kind>{_KINDS}|{_UNNUMBERED_CONTRASTIVE})"
    r"_(?P<direction>.+_to_.+)\.txt"
)
OUTPUT_NAME_TEMPLATE = f"<TEAM>_<{_KINDS}>_<src>_to_<tgt>.txt"
# The task forbids empty lines, so this is the translation of an empty source line.
BLANK_SOURCE_OUTPUT = "."


def validate_team_name(team: str) -> None:
    """Raise LowresError unless `team` can start a submission's file names."""
    if not _TEAM.fullmatch(team):
        raise LowresError(
            f"The team name {team!r} goes into file names: use up to 50 letters, digits, - and _."
        )


def get_direction_name(direction: Direction) -> str:
    """Return `direction` as it is written in a file name."""
    return f"{direction.source.code}_to_{direction.target.code}"


def get_output_name(team: str, kind: str, direction: Direction) -> str:
    """Return the file name of the translations of a system. `kind` is PRIMARY or in CONTRASTIVE."""
    return f"{team}_{kind}_{get_direction_name(direction)}.txt"


def get_description_names(team: str) -> tuple[str, str]:
    """Return the file names of the system description, in Markdown and in PDF."""
    return f"{team}_system_description.md", f"{team}_system_description.pdf"


def get_archive_name(team: str) -> str:
    """Return the file name of the zip archive of `team`."""
    return f"{team}.zip"
