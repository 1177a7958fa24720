"""The exception that users see, and the messages that several modules share."""

from pathlib import Path


class LowresError(ValueError):
    """An error that the user can correct. The message gives its location, cause and remedy."""


def make_missing_file_error(path: Path) -> LowresError:
    """Return the error for the required file `path`, which does not exist."""
    return LowresError(f"{path} is missing. Restore it from a copy.")


def make_corrupted_file_error(path: Path, reason: str) -> LowresError:
    """Return the error for the file `path`, whose content is invalid for `reason`."""
    return LowresError(f"{path} is damaged ({reason}). Restore it from a copy.")


def make_out_of_memory_error(setting: str) -> LowresError:
    """Return the error for a GPU that is out of memory, which a lower `setting` would avoid."""
    return LowresError(
        "The GPU ran out of memory. Free it and run the same command, or start a new run with a "
        f"smaller --set {setting}."
    )


def make_non_finite_loss_error(update: int) -> LowresError:
    """Return the error for a loss that became infinite or NaN at `update`."""
    return LowresError(
        f"The loss is no longer finite at update {update}. The last good checkpoint is kept. "
        "Start a new run with a lower learning_rate."
    )
