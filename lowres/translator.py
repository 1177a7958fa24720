"""The Python interface to a trained run."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, TypedDict, Unpack

from lowres.backends import get_backend
from lowres.config.sections import Rerank
from lowres.decoding.batching import MAX_BATCH_LINES, can_read_ahead, read_batches
from lowres.decoding.confidence import LOW_CONFIDENCE
from lowres.decoding.options import load_decoding_options, load_ensemble_options
from lowres.decoding.results import ScoredTranslation, TranslationResult
from lowres.decoding.system_combination import ConfiguredPipeline, SystemCombination
from lowres.languages import Direction, find_language
from lowres.readers.input_files import MAX_LINE_CHARACTERS
from lowres.run.ensembles import group_by_vocabulary
from lowres.run.run import Run, open_runs
from lowres.text.glossary import Glossary
from lowres.text.orthography import Orthography
from lowres.utils.errors import LowresError

__all__ = [
    "LOW_CONFIDENCE",
    "ScoredTranslation",
    "Spelling",
    "TranslateKeywords",
    "TranslationResult",
    "Translator",
    "load_glossary",
]

Spelling = Literal["valid", "natural"] | Orthography
GlossarySource = Mapping[str, str] | str | Path | Glossary


class TranslateKeywords(TypedDict, total=False):
    """The keyword arguments of `Translator.translate`, which documents them."""

    source: str | None
    spelling: Spelling
    beam: int | None
    sample: bool
    rerank: Rerank | None
    glossary: GlossarySource | None


class Translator:
    """Translates with the models of the run in `folder`, loading each on first use.

    `others` are runs, such as other seeds, that form an ensemble with it, as in `lowres ensemble`.
    With `base`, a pretrained model translates as released, without the run's training.
    `shots` is the number of examples in a language model's prompt.
    Several threads may share a Translator; their batches are translated one at a time.
    """

    def __init__(
        self, folder: str | Path, *others: str | Path, base: bool = False, shots: int | None = None
    ) -> None:
        self._runs = open_runs(folder)
        self._other_runs = [open_runs(directory) for directory in others]
        self.run = self._runs[0]
        self._base = base
        self._shots = shots
        self._pipelines: dict[Direction, list[ConfiguredPipeline]] = {}
        self._lock = threading.Lock()
        backends = {
            member.directory: get_backend(member.recipe)
            for runs in (self._runs, *self._other_runs)
            for member in runs[0].trained_runs
        }
        for directory, backend in backends.items():
            if base and not backend.has_base_model:
                raise LowresError(f"{directory} is trained from scratch, so it has no base model.")
        supports_shots = any(backend.supports_shots for backend in backends.values())
        if shots is not None and (shots < 0 or not supports_shots):
            raise LowresError("Shots are for a run of a language model, and are 0 or more.")

    @property
    def directions(self) -> list[Direction]:
        """The directions that the run translates, for all its languages."""
        return [direction for run in self._runs for direction in run.directions]

    def direction(self, to: str, source: str | None = None) -> Direction:
        """Return the direction that `translate` selects for `to` and `source`."""
        return _select_direction(self._runs, to, source)[1]

    def translate(
        self,
        lines: Iterable[str],
        to: str,
        *,
        source: str | None = None,
        spelling: Spelling = "valid",
        beam: int | None = None,
        sample: bool = False,
        rerank: Rerank | None = None,
        glossary: GlossarySource | None = None,
    ) -> list[str]:
        """Return one translation into language `to` for each of `lines`; a blank for a blank.

        `source` is needed only into English, from a run of several languages.
        `spelling` is `valid` for the orthography of the validation references, or `natural`.
        `beam` is the beam size; by default, the recipe's.
        `sample` draws each translation by top-k sampling, with no beam.
        `rerank` is `none`, `reverse` (noisy channel) or `mbr`; by default, the recipe's.
        `glossary` maps source phrases to required translations, or is the path of such a table.
        """
        _require_iterable_of_lines(lines)
        lines = list(_validate_lines(lines))
        model = self._resolve_model(
            to,
            source=source,
            spelling=spelling,
            beam=beam,
            sample=sample,
            rerank=rerank,
            glossary=glossary,
        )
        return list(self._translate_batches(model, read_batches(lines, MAX_BATCH_LINES)))

    def translate_nbest(
        self,
        lines: Iterable[str],
        to: str,
        *,
        nbest: int = 1,
        **keywords: Unpack[TranslateKeywords],
    ) -> list[TranslationResult]:
        """Like `translate`, but return each line's confidence and up to `nbest` scored hypotheses.

        The hypotheses come from the beam, so a line has at most `beam` of them.
        """
        _require_iterable_of_lines(lines)
        lines = list(_validate_lines(lines))
        if nbest < 1:
            raise LowresError(f"nbest must be at least 1, not {nbest}.")
        model = self._resolve_model(to, **keywords)
        results = []
        for batch in read_batches(lines, MAX_BATCH_LINES):
            with self._lock:
                results += model.translate_nbest(batch, nbest)
        return results

    def stream(
        self,
        lines: Iterable[str],
        to: str,
        *,
        batch_size: int | None = None,
        **keywords: Unpack[TranslateKeywords],
    ) -> Iterator[str]:
        """Like `translate`, but yield the translations as `lines` arrive, in constant memory.

        `lines` is read in the caller's thread, `batch_size` at a time. By default a collection or
        a regular file is read in large batches. Any other iterable is read one line at a time,
        because its next line may depend on the last translation.
        """
        _require_iterable_of_lines(lines)
        if batch_size is None:
            batch_size = MAX_BATCH_LINES if can_read_ahead(lines) else 1
        if batch_size < 1:
            raise LowresError(f"batch_size must be at least 1, not {batch_size}.")
        model = self._resolve_model(to, **keywords)
        return self._translate_batches(model, read_batches(_validate_lines(lines), batch_size))

    def _translate_batches(
        self, model: SystemCombination, batches: Iterable[list[str]]
    ) -> Iterator[str]:
        for batch in batches:
            with self._lock:
                translations = model.translate(batch)
            yield from translations

    def _resolve_model(
        self,
        to: str,
        *,
        source: str | None = None,
        spelling: Spelling = "valid",
        beam: int | None = None,
        sample: bool = False,
        rerank: Rerank | None = None,
        glossary: GlossarySource | None = None,
    ) -> SystemCombination:
        """Return a call's pipelines, with their options: the arguments over each run's defaults."""
        if beam is not None and (beam < 1 or (sample and beam > 1)):
            raise LowresError("The beam must be at least 1, and exactly 1 when sampling.")
        if not isinstance(spelling, Orthography) and spelling not in ("valid", "natural"):
            raise LowresError(f"Unknown spelling {spelling!r}. Use valid or natural.")
        direction = self.direction(to, source)
        members = self._list_members(direction)
        for member in members:
            if rerank not in (None, *member.recipe.rerankers):
                choices = ", ".join(member.recipe.rerankers)
                raise LowresError(f"Unknown rerank {rerank!r}. Use {choices}.")
        pipelines = self._load_pipelines(members, direction)
        orthography = pipelines[0].pipeline.orthography
        if isinstance(spelling, Orthography):
            orthography = spelling
        elif spelling == "natural":
            orthography = orthography.to_natural()
        terms = None if glossary is None else load_glossary(glossary, direction)
        systems = []
        for pipeline, defaults, model_count in pipelines:
            options = replace(
                defaults,
                beam_size=1 if sample else beam or defaults.beam_size,
                sample=sample,
                rerank="none" if sample else rerank or defaults.rerank,
                orthography=orthography,
                glossary=terms,
            )
            systems.append(ConfiguredPipeline(pipeline, options, model_count))
        return SystemCombination(systems)

    def _list_members(self, direction: Direction) -> list[Run]:
        """Return the trained runs that translate `direction` together."""
        selections = [
            _select_direction(runs, direction.target.code, direction.source.code)
            for runs in (self._runs, *self._other_runs)
        ]
        return [member for run, _ in selections for member in run.trained_runs]

    def _load_pipelines(
        self, members: Sequence[Run], direction: Direction
    ) -> list[ConfiguredPipeline]:
        """Return a pipeline and its defaults for each vocabulary."""
        with self._lock:
            if direction not in self._pipelines:
                pipelines = []
                for run, *others in group_by_vocabulary(members):
                    run_direction = run.directions_by_name[str(direction)]
                    options = (
                        load_ensemble_options([run, *others], str(direction))
                        if others
                        else load_decoding_options(run, run_direction, self._base)
                    )
                    pipeline = get_backend(run.recipe).load_pipeline(
                        run, run_direction, base=self._base, shots=self._shots, ensemble_runs=others
                    )
                    pipelines.append(ConfiguredPipeline(pipeline, options, 1 + len(others)))
                self._pipelines[direction] = pipelines
            return self._pipelines[direction]


def load_glossary(source: GlossarySource, direction: Direction) -> Glossary:
    """Return the glossary for `direction` in a mapping or a file, for reuse across calls."""
    if isinstance(source, Glossary):
        return source
    if isinstance(source, str | Path):
        from lowres.readers.glossary import read_glossary

        source = read_glossary(Path(source), direction)
    if not isinstance(source, Mapping):
        raise LowresError(f"A glossary is a mapping or a path, not {type(source).__name__}.")
    return Glossary(source)


def _require_iterable_of_lines(lines: object) -> None:
    if isinstance(lines, str | bytes) or not isinstance(lines, Iterable):
        raise LowresError(
            f"Expected a list of lines, not {type(lines).__name__}. "
            "For one sentence, pass [sentence]."
        )


def _validate_lines(lines: Iterable[object]) -> Iterator[str]:
    for line_number, line in enumerate(lines, 1):
        if not isinstance(line, str):
            raise LowresError(f"Line {line_number} is not text: its type is {type(line).__name__}.")
        if len(line) > MAX_LINE_CHARACTERS:
            raise LowresError(f"Line {line_number} has over {MAX_LINE_CHARACTERS:,} characters.")
        yield line


def _select_direction(runs: Sequence[Run], to: str, source: str | None) -> tuple[Run, Direction]:
    """Return the only direction of `runs` into `to` (from `source`, if any), and its run."""
    languages = [run.language for run in runs]
    target_language = find_language(to, languages)
    source_language = find_language(source, languages) if source else None
    candidates = [(run, direction) for run in runs for direction in run.directions]
    matches = [
        (run, direction)
        for run, direction in candidates
        if direction.target == target_language and source_language in (None, direction.source)
    ]
    if len(matches) == 1:
        return matches[0]
    available = ", ".join(str(direction) for _, direction in candidates)
    if matches:
        raise LowresError(f"This run translates {available}. Say which with --from (source=).")
    requested = f"to {target_language.name}"
    if source_language:
        requested = f"{source_language.name} {requested}"
    raise LowresError(f"This run translates {available}, not {requested}.")
