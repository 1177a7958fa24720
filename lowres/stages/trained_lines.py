"""Finding the lines of a test set that a run, or any member of an ensemble, was trained on."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from lowres.corpus.decontamination import find_lines_in_training
from lowres.languages import Language
from lowres.run.run import Run
from lowres.utils.outputs import hash_file


@dataclass(frozen=True)
class _TrainingText:
    """Equal for runs with the same training text, such as seeds, so that it is searched once."""

    digests: tuple[str, ...]
    data_directory: Path = field(compare=False)


def _identify_training_text(run: Run, language: Language) -> _TrainingText:
    paths = [
        path
        for data in (run.layout.data, run.layout.data.ancestors)
        for path in (
            data.get_text_path("train", language.code),
            data.get_monolingual_hashes_path(language.code),
        )
    ]
    return _TrainingText(tuple(hash_file(path) for path in paths if path.exists()), run.data)


@lru_cache(maxsize=16)
def _search_text(text: _TrainingText, language: Language, lines: tuple[str, ...]) -> set[int]:
    return find_lines_in_training(text.data_directory, language, lines)


def find_trained_lines(run: Run, language: Language, lines: Sequence[str]) -> set[int]:
    """Return the indices of the raw `lines` in `language` that a model of `run` was trained on."""
    run.verify_text_files()
    texts = {_identify_training_text(member, language) for member in run.trained_runs}
    return {index for text in texts for index in _search_text(text, language, tuple(lines))}
