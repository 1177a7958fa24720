"""The data sources of each training objective, and how many lines an epoch takes from each."""

import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from lowres.corpus.corrections import CORRECTIONS_SPLIT
from lowres.corpus.token_file import TokenFile
from lowres.run.layout import DataLayout

# In one epoch of pretraining, no language gets more than this many times the smallest one's lines.
_MAX_IMBALANCE = 3
# How often a job trains on each correction, whatever the size of the corpus.
_CORRECTION_PASSES = 100

# A source and a target language code.
CodePair = tuple[str, str]


class DataSource(NamedTuple):
    """Target lines in the language `code`, and their sources; a causal LM has no `source`.

    An epoch samples at most `max_lines` of them. Denoising corrupts a source that `is_noisy`.
    With a `batch_rate`, each line is instead added to that fraction of the batches.
    """

    source: TokenFile | None
    target: TokenFile
    code: str
    max_lines: int | None = None
    is_noisy: bool = False
    batch_rate: float = 0


class ParallelCorpus(NamedTuple):
    """A prepared run's data, and the directions to train on."""

    data: DataLayout
    directions: Sequence[CodePair]


def load_pretraining_texts(
    data_by_code: Mapping[str, DataLayout], split: str
) -> dict[str, TokenFile]:
    """Return each language's monolingual text for training, or else its side of `split`."""
    texts = {}
    for code, data in data_by_code.items():
        stem = data.get_text_path("mono", code)
        if split != "train" or not TokenFile.exists(stem):
            stem = data.get_text_path(split, code)
        texts[code] = TokenFile(stem)
    return texts


def cap_imbalance(sources: Sequence[DataSource]) -> list[DataSource]:
    """Return `sources`, each limited to a multiple of the smallest one's size."""
    max_lines = _MAX_IMBALANCE * min(len(source.target) for source in sources)
    return [source._replace(max_lines=max_lines) for source in sources]


def compute_temperature_sizes(sizes: Sequence[int], temperature: float) -> list[int]:
    """Return lines per epoch proportional to `sizes` ** (1 / `temperature`), from `min(sizes)`."""
    min_size = min(sizes)
    return [round(min_size * (size / min_size) ** (1 / temperature)) for size in sizes]


def load_pair_sources(
    stem: Path, directions: Iterable[CodePair], max_lines: int | None = None
) -> list[DataSource]:
    """Return a source for each of `directions` that has token files at `stem`.<code>."""
    return [
        DataSource(
            TokenFile(Path(f"{stem}.{source}")),
            TokenFile(Path(f"{stem}.{target}")),
            target,
            max_lines,
        )
        for source, target in directions
        if TokenFile.exists(Path(f"{stem}.{source}"))
    ]


def load_correction_sources(corpus: ParallelCorpus, max_updates: int) -> list[DataSource]:
    """Return the corrections of `corpus`, upsampled for a job of `max_updates` updates."""
    batch_rate = min(_CORRECTION_PASSES / max(max_updates, 1), 1)
    return [
        source._replace(batch_rate=batch_rate)
        for direction in corpus.directions
        for source in load_pair_sources(
            corpus.data.directory / f"{CORRECTIONS_SPLIT}.{'-'.join(direction)}", [direction]
        )
    ]


def mix_parallel_corpora(
    corpora: Sequence[ParallelCorpus], ratios: Mapping[str, float], temperature: float
) -> list[DataSource]:
    """Return the real pairs of `corpora`, and `ratios[kind]` augmented pairs per real pair.

    The first source is real pairs of the first corpus.
    """
    sizes = [
        len(TokenFile(corpus.data.get_text_path("train", corpus.directions[0][0])))
        for corpus in corpora
    ]
    sources = []
    for corpus, size in zip(corpora, compute_temperature_sizes(sizes, temperature), strict=True):
        directory = corpus.data.directory
        for kind, ratio in {"train": 1, **ratios}.items():
            max_lines = math.ceil(ratio * size)
            if not max_lines:
                continue
            for direction in corpus.directions:
                # Only the target side of a glossed pair is real, so it serves one direction.
                name = f"{kind}.{'-'.join(direction)}" if kind == "gloss" else kind
                sources += load_pair_sources(directory / name, [direction], max_lines)
    return sources
