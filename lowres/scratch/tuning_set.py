"""`decoding.tuning_set`: pairs from the target domain, on which decoding is tuned."""

from pathlib import Path

from lowres.languages import ENGLISH, Language
from lowres.readers import read_corpus
from lowres.run.layout import DataLayout
from lowres.utils.errors import LowresError
from lowres.utils.files import write_lines

TUNING_SPLIT = "tuning"


def read_tuning_set(path: str, language: Language) -> dict[Language, list[str]]:
    """Return the English and the `language` lines of the complete pairs at `path`."""
    corpus = read_corpus([Path(path)], language, unnamed_split="test")
    pairs = [pair for text in corpus.pairs for pair in text.get_complete_pairs()]
    if not pairs:
        raise LowresError(f"decoding.tuning_set: {path} holds no English-{language.name} pairs.")
    return {
        ENGLISH: [" ".join(english.split()) for english, _ in pairs],
        language: [" ".join(foreign.split()) for _, foreign in pairs],
    }


def store_tuning_set(path: str, language: Language, data: DataLayout) -> None:
    """Copy the pairs at `path` into `data`, so that training does not depend on the file."""
    for side, lines in read_tuning_set(path, language).items():
        write_lines(data.get_text_path(TUNING_SPLIT, side.code), lines)
