"""Detecting missing and corrupted files in a run, before they can change a result.

A run's manifest has a digest of each data file. A run from release 0.6.1 or earlier has no
manifest, so its files are compared with the counts in its summary.
"""

import logging
import struct
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

import regex
import yaml

from lowres.config.fields import flatten_config
from lowres.config.loader import load_recipe
from lowres.config.schema import Recipe
from lowres.languages import get_directions
from lowres.run.layout import DataLayout, JobLayout, LexiconKind, RunLayout
from lowres.run.records import DataSummary, RunRecord
from lowres.text.normalization import make_match_key, normalize_text
from lowres.text.vocabulary import Vocabulary
from lowres.utils.errors import make_corrupted_file_error, make_missing_file_error
from lowres.utils.files import read_json, read_lines
from lowres.utils.outputs import OutputDirectory

logger = logging.getLogger(__name__)

_TOKEN_BYTES = 2
_OFFSET_BYTES = 8
_HASH_BYTES = 8
_EXAMPLE_ID_BYTES = 4
# The source length, the target length and the prompt length of one example.
_EXAMPLE_SHAPE = struct.Struct("<3i")
# Relative to `data/`. A pretrained model's tokenizer directory is also needed for translation.
_TRANSLATION_PATTERNS = ("vocabulary.model", "words.*", "*.json", "model*/*")
_TEXT_PATTERNS = ("train.*", "valid.*", "test.*", "*.hashes")
# The first release that wrote each table for every run with placeholders.
_LEXICON_RELEASES: dict[LexiconKind, tuple[int, int]] = {"rare": (0, 5), "forms": (0, 6)}
_REQUIRED_RECIPE_KEYS = ("pretrain.updates", "joint.updates", "finetune.updates", "decoding.beam")
_WORD_SAMPLE_BYTES = 32_768
_WHOLE_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*")


def require_file(path: Path, expected_size: int | None = None) -> None:
    """Raise LowresError unless `path` has `expected_size` bytes, or by default is not empty."""
    if not path.is_file():
        raise make_missing_file_error(path)
    size = path.stat().st_size
    if expected_size is None and not size:
        raise make_corrupted_file_error(path, "it is empty")
    if expected_size not in (None, size):
        raise make_corrupted_file_error(path, f"{size:,} bytes, expected {expected_size:,}")


def list_translation_files(data: DataLayout) -> list[Path]:
    """Return the files in `data` that translation reads."""
    patterns = _TRANSLATION_PATTERNS
    return sorted({path for pattern in patterns for path in data.directory.glob(pattern)})


def load_stored_recipe(path: Path, record: RunRecord) -> Recipe:
    """Return the resolved recipe in `path`, which must have each setting that `record` requests.

    The recipe loader would replace a lost setting with its default.
    """
    require_file(path)
    recipe = load_recipe(str(path))
    stored_keys = dict(flatten_config(yaml.safe_load(path.read_bytes()) or {}))
    requested = Recipe.model_validate(record.requested_recipe)
    changed_keys = dict(flatten_config(requested.model_dump(exclude_defaults=True)))
    for key in (*_REQUIRED_RECIPE_KEYS, *changed_keys):
        is_stored = any(f"{stored}.".startswith(f"{key}.") for stored in stored_keys)
        if not is_stored and requested.uses_setting(key):
            raise make_corrupted_file_error(path, f"it lacks the setting {key}")
    return recipe


def verify_ct2_model(job: JobLayout) -> None:
    """Verify the CTranslate2 model of `job`. CTranslate2 itself detects truncated weights."""
    require_file(job.ct2_model / "model.bin")
    sides = ("source", "target") if any(job.ct2_model.glob("source_voc*")) else ("shared",)
    for name in ("config", *(f"{side}_vocabulary" for side in sides)):
        read_json(job.ct2_model / f"{name}.json")


def verify_token_files(
    stem: Path, *, token_count: int | None = None, line_count: int | None = None
) -> int:
    """Verify that the two token files at `stem` agree with each other and with the given counts.

    Returns their line count.
    """
    tokens_path = Path(f"{stem}.tokens")
    ends_path = Path(f"{stem}.ends")
    require_file(ends_path, None if line_count is None else line_count * _OFFSET_BYTES)
    ends = ends_path.read_bytes()
    final_offset = int.from_bytes(ends[-_OFFSET_BYTES:], "little")
    if len(ends) % _OFFSET_BYTES or token_count not in (None, final_offset):
        raise make_corrupted_file_error(ends_path, "it is truncated")
    require_file(tokens_path, final_offset * _TOKEN_BYTES)
    return len(ends) // _OFFSET_BYTES


class ManifestVerifier:
    """Verifies the data files of the run in `layout` by their recorded digests."""

    def __init__(self, layout: RunLayout) -> None:
        self._data = layout.data
        self._outputs = OutputDirectory(layout.directory)
        paths = (layout.directory / name for name in self._outputs.list_written_names())
        # No stage reads the list of dropped lines.
        self.paths = [
            path
            for path in paths
            if path.is_relative_to(self._data.directory) and path != self._data.dropped_lines
        ]

    def verify_translation_files(self) -> None:
        """Verify the data files that translation reads."""
        self._verify_matching(*_TRANSLATION_PATTERNS)

    def verify_text_files(self) -> None:
        """Verify the text files, and the hashes of the monolingual text."""
        self._verify_matching(*_TEXT_PATTERNS)

    def verify_training_files(self) -> None:
        """Verify every data file."""
        self._verify_matching("*")

    def _verify_matching(self, *patterns: str) -> None:
        names = {path.relative_to(self._data.directory).as_posix(): path for path in self.paths}
        self._outputs.verify_files(
            path
            for name, path in names.items()
            if any(fnmatchcase(name, pattern) for pattern in patterns)
        )


class SummaryVerifier:
    """Verifies the data files of a run that has no manifest, by what its records imply."""

    def __init__(
        self, data: DataLayout, record: RunRecord, summary: DataSummary, recipe: Recipe
    ) -> None:
        self._data = data
        self._record = record
        self._summary = summary
        self._recipe = recipe

    def verify_translation_files(self) -> None:
        """Verify the data files that translation reads."""
        if expected_size := self._summary.vocabulary_size:
            require_file(self._data.vocabulary)
            if len(Vocabulary(self._data.directory).pieces) != expected_size:
                reason = f"expected {expected_size:,} pieces"
                raise make_corrupted_file_error(self._data.vocabulary, reason)
        if self._summary.augmented_pair_counts.get("carry"):
            for code in self._summary.languages:
                self._verify_known_words(code)
        for path in self._list_json_files():
            table = read_json(path)
            if not isinstance(table, dict):
                raise make_corrupted_file_error(path, "expected a JSON object")

    def verify_text_files(self) -> None:
        """Verify the text files, and the hashes of the monolingual text."""
        for split, line_count in self._get_line_counts().items():
            for code in self._summary.languages:
                path = self._data.get_text_path(split, code)
                require_file(path)
                if (actual_count := len(read_lines(path))) != line_count:
                    reason = f"{actual_count:,} lines, expected {line_count:,}"
                    raise make_corrupted_file_error(path, reason)
        for code, counts in self._summary.monolingual.items():
            path = self._data.get_monolingual_hashes_path(code)
            require_file(path, counts.sentence_count * _HASH_BYTES)

    def verify_training_files(self) -> None:
        """Verify every data file."""
        self.verify_translation_files()
        self.verify_text_files()
        self._verify_held_out_keys()
        for stem, token_count in self._summary.token_counts.items():
            verify_token_files(self._data.directory / stem, token_count=token_count)
        for kind, line_count in self._summary.augmented_pair_counts.items():
            if line_count:
                for code in self._summary.languages:
                    verify_token_files(self._data.get_text_path(kind, code), line_count=line_count)
        for path in self._data.directory.glob("examples.*"):
            _verify_examples(path.with_suffix(".ids"), path.with_suffix(".shapes"))

    def _get_line_counts(self) -> dict[str, int]:
        summary = self._summary
        counts = {"train": summary.pairs.kept_count, "valid": summary.valid_pair_count}
        if "test" in summary.held_out:
            if any(self._data.directory.glob("test.*")):
                counts["test"] = summary.held_out["test"].line_count
            else:
                logger.warning(
                    f"{self._data.directory / 'test.*'} has been removed, so the run's test set "
                    "is not scored."
                )
        return counts

    def _list_json_files(self) -> Iterator[Path]:
        assert self._record.language
        for direction in get_directions(self._record.language):
            for kind in self._list_lexicon_kinds():
                yield self._data.get_lexicon_path(kind, direction)
        phases = (self._recipe.pretrain, self._recipe.finetune)
        if any(phase.updates and phase.weights in ("interface", "reasoning") for phase in phases):
            yield self._data.probe
        for directory in self._data.directory.glob("model*"):
            names = {"model.json", *(path.name for path in directory.glob("*.json"))}
            if "tokenizer.json" in names or directory == self._data.get_tokenizer_directory(None):
                names |= {"tokenizer.json", "tokenizer_config.json"}
            yield from (directory / name for name in sorted(names))

    def _list_lexicon_kinds(self) -> Iterator[LexiconKind]:
        if any(file.role == "word list" for file in self._record.input_files):
            yield "words"
        if self._summary.transliteration_pair_count:
            yield "sounds"
        if self._summary.augmented_pair_counts.get("carry"):
            version = self._record.package_versions["lowres"]
            release = tuple(map(int, version.split(".")[:2]))
            yield from (kind for kind, first in _LEXICON_RELEASES.items() if release >= first)

    def _verify_held_out_keys(self) -> None:
        """The keys are sorted, so a truncated file ends before the last validation sentence."""
        path = self._data.held_out_keys
        require_file(path)
        final_key = read_lines(path)[-1]
        for code in self._summary.languages:
            for line in read_lines(self._data.get_text_path("valid", code)):
                first_word = next(iter(normalize_text(line).split()), "")
                if first_word[:1].isalpha() and make_match_key(first_word)[:2] > final_key:
                    raise make_corrupted_file_error(path, "it is truncated")

    def _verify_known_words(self, code: str) -> None:
        """The summary has no word count, so look up a sample of the training text's words."""
        path = self._data.get_known_words_path(code)
        require_file(path)
        known_words = set(read_lines(path))
        text_path = self._data.get_text_path("train", code)
        if text_path.is_file():
            with text_path.open("rb") as file:
                sample = b"".join(file.readlines(_WORD_SAMPLE_BYTES)).decode(errors="replace")
            # The last token of a truncated text file may be part of a word.
            tokens = set(sample.lower().split()[:-1])
            if any(map(_WHOLE_WORD.fullmatch, tokens - known_words)):
                raise make_corrupted_file_error(path, f"it lacks words of {text_path.name}")


def _verify_examples(ids_path: Path, shapes_path: Path) -> None:
    require_file(ids_path)
    require_file(shapes_path)
    shapes = shapes_path.read_bytes()
    if len(shapes) % _EXAMPLE_SHAPE.size:
        raise make_corrupted_file_error(shapes_path, "it is truncated")
    id_count = sum(source + target for source, target, _ in _EXAMPLE_SHAPE.iter_unpack(shapes))
    if ids_path.stat().st_size > id_count * _EXAMPLE_ID_BYTES:
        raise make_corrupted_file_error(shapes_path, "it is truncated")
    require_file(ids_path, id_count * _EXAMPLE_ID_BYTES)
