"""Size limits on users' files, and the checks that enforce them. See docs/formats.md."""

from lowres.utils.errors import LowresError

MAX_LINE_CHARACTERS = 100_000
MAX_CONSECUTIVE_BLANK_LINES = 1 << 20
MAX_ROWS = 2_000_000
MAX_COLUMNS = 256
MAX_CELLS = 10_000_000
MAX_TABLE_CHARACTERS = 256 << 20
MAX_NESTING_DEPTH = 32
MAX_ARCHIVE_MEMBERS = 10_000
MAX_WORKBOOK_BYTES = 1 << 30
MAX_UNPACKED_BYTES = 16 << 30
# Text compresses about fourfold. The ratio is not checked for small files, where it varies more.
MAX_COMPRESSION_RATIO = 200
_MIN_CHECKED_BYTES = 4 << 20


def make_limit_error(location: str, limit: int, unit: str) -> LowresError:
    """Return the error for the file or row `location`, which has more than `limit` of `unit`."""
    return LowresError(
        f"{location}: more than the limit of {limit:,} {unit}. "
        "Remove what is not corpus text, or give the corpus as plain text files."
    )


def check_limit(location: str, count: int, limit: int, unit: str) -> None:
    """Raise LowresError, naming `location` and `unit`, if `count` exceeds `limit`."""
    if count > limit:
        raise make_limit_error(location, limit, unit)


def check_unpacked_size(
    name: str, unpacked_bytes: int, packed_bytes: int, max_bytes: int = MAX_UNPACKED_BYTES
) -> None:
    """Raise LowresError if the file `name` exceeds `max_bytes` or the compression ratio limit."""
    max_bytes_by_ratio = max(_MIN_CHECKED_BYTES, MAX_COMPRESSION_RATIO * packed_bytes)
    if unpacked_bytes > min(max_bytes, max_bytes_by_ratio):
        raise LowresError(
            f"{name} unpacks to more than the limit ({max_bytes >> 30} GiB, or "
            f"{MAX_COMPRESSION_RATIO} times its packed size). If it is a corpus, give it as plain "
            "text files."
        )
