"""Word-for-word translation with a run's training pairs, as a baseline for any system."""

from collections.abc import Sequence
from functools import lru_cache

from lowres.corpus.lexicon_learning import learn_lexicon
from lowres.languages import ENGLISH, Direction
from lowres.placeholders.bilingual_lexicon import Lexicon
from lowres.run.run import Run
from lowres.text.casing import capitalize_start
from lowres.text.normalization import normalize_text

_learn_cached_lexicon = lru_cache(maxsize=1)(learn_lexicon)


def load_run_lexicon(run: Run, direction: Direction) -> Lexicon:
    """Return the lexicon stored in `run`, or else one learned from its training pairs."""
    if run.layout.data.bilingual_lexicon.exists():
        return Lexicon.load(run.layout.data.bilingual_lexicon, direction)
    pairs = zip(run.read_text("train", ENGLISH), run.read_text("train", run.language), strict=True)
    lexicon = _learn_cached_lexicon(tuple(pairs))
    return lexicon if direction.source == ENGLISH else lexicon.reverse


class Glosser:
    """The lexicon of `run` along `direction`, applied to raw lines."""

    def __init__(self, run: Run, direction: Direction) -> None:
        self._lexicon = load_run_lexicon(run, direction)

    def gloss_lines(self, lines: Sequence[str]) -> list[str]:
        """Return each of `lines` with every word replaced by its most probable translation."""
        return [capitalize_start(self._lexicon.gloss_text(normalize_text(line))) for line in lines]

    def find_unsupported_words(self, source: str, output: str) -> list[str]:
        """Return the content words of `output` that no word of `source` accounts for."""
        return self._lexicon.find_unsupported_words(normalize_text(source), normalize_text(output))
