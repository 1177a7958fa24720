"""The served models: choosing one by its languages, and translating through the batcher."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from lowres.languages import Direction, Language, find_language
from lowres.run.run import open_runs
from lowres.server import limits
from lowres.server.batching import Batcher, BatchKey, split_into_batches
from lowres.server.detection import Detection, detect_language
from lowres.translator import TranslationResult, Translator
from lowres.utils.errors import LowresError
from lowres.utils.files import read_lines


class TranslationService:
    """Loads every direction of the runs or bundles in `directories`."""

    def __init__(self, directories: Sequence[Path]) -> None:
        self.translators: dict[Direction, Translator] = {}
        self._vocabularies: dict[Language, set[str]] = {}
        for directory in directories:
            self._add_directory(directory)
        self._batcher = Batcher()

    def _add_directory(self, directory: Path) -> None:
        translator = Translator(directory)
        for run in open_runs(directory):
            for direction in run.directions:
                if direction in self.translators:
                    raise LowresError(f"{directory} is the second run for {direction}. Serve one.")
                self.translators[direction] = translator
                # Load the model now, so that a damaged one fails at start-up.
                translator.translate(["a"], direction.target.code, source=direction.source.code)
                for language in (direction.source, direction.target):
                    words = self._vocabularies.setdefault(language, set())
                    words_path = run.layout.data.get_known_words_path(language.code)
                    if words_path.exists():
                        words.update(read_lines(words_path))

    @property
    def languages(self) -> list[Language]:
        return list(self._vocabularies)

    def detect_language(self, text: str) -> list[Detection]:
        """Rank the served languages for `text`."""
        return detect_language(text, self._vocabularies)

    def find_direction(self, source: str, target: str) -> Direction:
        """Return the served direction between the languages called `source` and `target`."""
        direction = Direction(*(find_language(name, self.languages) for name in (source, target)))
        if direction not in self.translators:
            served = ", ".join(map(str, self.translators))
            raise LowresError(f"This server translates {served}, not {direction}.")
        return direction

    def get_only_source(self, target: str) -> Language:
        """Return the source language for `target`, which must be the only one served."""
        target_language = find_language(target, self.languages)
        sources = [item.source for item in self.translators if item.target == target_language]
        if len(sources) != 1:
            raise LowresError("The language of a document cannot be detected. Name the source.")
        return sources[0]

    def detect_source(self, text: str, target: str) -> Detection:
        """Return the likeliest language of `text` among those that translate into `target`."""
        target_language = find_language(target, self.languages)
        for detection in self.detect_language(text):
            if Direction(detection.language, target_language) in self.translators:
                return detection
        raise LowresError(f"This server does not translate into {target_language.name}.")

    async def translate(self, key: BatchKey, lines: Sequence[str]) -> list[TranslationResult]:
        """Translate `lines` without blocking the event loop."""
        results = []
        for batch in split_into_batches(lines):
            results += await asyncio.wrap_future(self._batcher.submit(key, batch))
        return results

    def translate_blocking(self, key: BatchKey, lines: Sequence[str]) -> list[str]:
        """Translate the `lines` of a document, from a worker thread."""
        if sum(map(len, lines)) > limits.MAX_DOCUMENT_CHARACTERS:
            raise LowresError(
                f"The document has more than {limits.MAX_DOCUMENT_CHARACTERS:,} characters. "
                "Split it, or use `lowres translate`."
            )
        return [
            result.text
            for batch in split_into_batches(lines)
            for result in self._batcher.submit(key, batch).result()
        ]
