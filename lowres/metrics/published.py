"""Published scores, for the test sets that can be recognized by their content."""

import hashlib
import json
from collections.abc import Sequence
from typing import NamedTuple

from lowres.languages import ENGLISH, Direction


class PublishedScore(NamedTuple):
    """The `bleu` that `system` reports for `direction` on the set `set_name`."""

    system: str
    set_name: str
    direction: str
    bleu: float


def hash_test_set(direction: Direction, sources: Sequence[str], references: Sequence[str]) -> str:
    """Return a SHA-256 digest of the pairs, which is the same for both directions.

    It ignores empty pairs and differences in whitespace, such as line ends, which change no score.
    """
    sides = (sources, references) if direction.source == ENGLISH else (references, sources)
    pairs = [[" ".join(line.split()) for line in pair] for pair in zip(*sides, strict=True)]
    return hashlib.sha256(json.dumps(list(filter(any, pairs))).encode()).hexdigest()


_PATIL = "Patil et al. (2024), from scratch"
# By `hash_test_set`. These are from Table 6 of the SRIB-NMT system description at WMT24.
PUBLISHED_SCORES = {
    "7c29a5dbe8f7a04bdaaf9d493d322bd785dcaaeed391df74c1e4da2613e47944": [
        PublishedScore(_PATIL, "WMT23 validation", "en-as", 8.0)
    ],
    "9db3133cf28ebe656776db2a4afa2a03674d2092f2ea53ef705a3ad9a114fa95": [
        PublishedScore(_PATIL, "WMT23 validation", "en-kha", 11.1)
    ],
    "82a7c4fe14290172faa2d4e8acecd98a60288c1e6412876dfc611426cd8a8885": [
        PublishedScore(_PATIL, "WMT23 validation", "en-lus", 22.3)
    ],
    "db3aabaf28f06ebbc61575a4a7530ddab51c82a27d45215946ce066d1ad91c27": [
        PublishedScore(_PATIL, "WMT23 validation", "en-mni", 16.9)
    ],
}


def find_published_scores(digest: str, direction: Direction) -> list[PublishedScore]:
    """Return the published scores of `direction` on the set whose hash is `digest`."""
    scores = PUBLISHED_SCORES.get(digest, [])
    return [score for score in scores if score.direction == str(direction)]
