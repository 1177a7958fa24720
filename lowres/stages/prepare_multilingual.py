"""Multilingual runs: a subdirectory for each language, with one vocabulary and joint model."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from lowres.backends import get_backend
from lowres.config.schema import Recipe
from lowres.corpus.data_paths import DataPaths
from lowres.corpus.download import DATA_DIRECTORY
from lowres.corpus.language_assignment import PathAssignment, assign_paths
from lowres.languages import BUILTIN_LANGUAGES, ENGLISH, Language
from lowres.readers.tables import cache_sheets
from lowres.run.layout import RunLayout
from lowres.run.records import RUN_FORMAT, RunRecord
from lowres.run.run import Run, has_trained_model, load_run_record, require_run_or_empty
from lowres.stages.existing_run import resolve_recipe
from lowres.stages.prepare import PrepareRequest, prepare_run, prepare_runs
from lowres.utils.errors import LowresError

logger = logging.getLogger(__name__)

ALL_LANGUAGES = "all"


def means_all_languages(lang: str) -> bool:
    """Return whether `lang`, a value of --lang, asks for every language in the data."""
    return lang.strip().casefold() == ALL_LANGUAGES


def prepare_languages(directory: Path, request: PrepareRequest) -> list[Run]:
    """Prepare `directory` for the languages of `request`, and return their runs.

    `request.language` is comma-separated names, or `all` for each language with training pairs.
    """
    names = [name.strip() for name in request.language.split(",")]
    is_all = means_all_languages(request.language)
    if len(names) == 1 and not is_all:
        return [prepare_run(directory, request)]
    require_run_or_empty(directory)
    record = load_run_record(directory)
    if is_all and not request.sources.data:
        if codes := _list_prepared_codes(directory, record):
            return prepare_languages(directory, replace(request, language=",".join(codes)))
        sources = replace(request.sources, data=[DATA_DIRECTORY])
        request = replace(request, sources=sources)
    recipe_directory = directory / record.member_codes[0] if record.member_codes else directory
    _, recipe = resolve_recipe(recipe_directory, request)
    with cache_sheets():
        if is_all:
            data_paths = _discover_languages(request.sources.data, recipe)
        else:
            languages = list(dict.fromkeys(map(recipe.find_language, names)))
            if len(languages) < len(names):
                raise LowresError(f"--lang {request.language} names a language twice.")
            _require_compatible(directory, record, languages, recipe)
            data_paths = _list_paths(assign_paths(request.sources.data, languages, recipe.data))
        if len(data_paths) == 1:
            ((language, paths),) = data_paths.items()
            sources = replace(request.sources, data=paths)
            request = replace(request, language=language.code, sources=sources)
            return [prepare_run(directory, request)]
        _require_compatible(directory, record, list(data_paths), recipe)
        requests = _build_member_requests(request, data_paths, recipe)
        if record.member_codes != list(requests):
            parent_record = RunRecord(format=RUN_FORMAT, member_codes=list(requests))
            parent_record.save(RunLayout(directory).record)
        return prepare_runs({directory / code: member for code, member in requests.items()})


def _list_prepared_codes(directory: Path, record: RunRecord) -> list[str]:
    """Return the languages of the run in `directory`; none if `prepare` has never finished."""
    if record.language:
        return [record.language.code]
    is_prepared = any(load_run_record(directory / code).language for code in record.member_codes)
    return record.member_codes if is_prepared else []


def _require_compatible(
    directory: Path, record: RunRecord, languages: Sequence[Language], recipe: Recipe
) -> None:
    """Raise LowresError unless `recipe` can train `languages` together in `directory`."""
    if not (get_backend(recipe).supports_multilingual and recipe.joint.is_enabled):
        raise LowresError("Several languages need a from-scratch recipe with a joint phase.")
    codes = [language.code for language in languages]
    prepared_codes = _list_prepared_codes(directory, record)
    if prepared_codes not in ([], codes) or has_trained_model(directory):
        raise LowresError(
            f"{directory} holds a run of other languages ({','.join(prepared_codes)}) than "
            f"{','.join(codes)}. Give a new run directory."
        )


def _discover_languages(paths: Sequence[Path], recipe: Recipe) -> dict[Language, list[Path]]:
    """Return each language that has training pairs in `paths`, with the paths of its data."""
    codes = [language.code for language in BUILTIN_LANGUAGES if language != ENGLISH]
    if recipe.language:
        if not recipe.language.code:
            raise LowresError("With --lang all, language.script needs a language.code.")
        codes.append(recipe.language.code)
    candidates = list(dict.fromkeys(map(recipe.find_language, codes)))
    assignment = assign_paths(paths, candidates, recipe.data)
    trainable: PathAssignment = {}
    descriptions = []
    for language, corpora in assignment.items():
        texts = [text for corpus in corpora.values() for text in corpus.get_split("train")]
        if pair_count := sum(len(text.get_complete_pairs()) for text in texts):
            trainable[language] = corpora
            descriptions.append(f"{language.name} ({language.code}) {pair_count:,}")
    if not trainable:
        raise LowresError(
            f"Found no training pairs in {', '.join(map(str, paths))}. Give --data, with each "
            "language in a file name, as in English-Khasi.xlsx or train.kha."
        )
    logger.info(f"Languages found, with their pairs: {'; '.join(descriptions)}.")
    return _list_paths(trainable)


def _list_paths(assignment: PathAssignment) -> dict[Language, list[Path]]:
    return {language: list(corpora) for language, corpora in assignment.items()}


def _build_member_requests(
    request: PrepareRequest, data_paths: dict[Language, list[Path]], recipe: Recipe
) -> dict[str, PrepareRequest]:
    """Return a request for each language of `data_paths` by its code, with only its paths."""
    languages = list(data_paths)
    sources = request.sources
    external = assign_paths(sources.external, languages, recipe.data)
    domain = assign_paths(sources.domain, languages, recipe.data, unnamed_split="test")
    words = assign_paths(sources.words, languages, recipe.data)
    requests = {}
    for language, paths in data_paths.items():
        if sources.data and not paths:
            raise LowresError(f"None of the data is {language.name}.")
        member_sources = DataPaths(
            data=paths,
            external=list(external[language]),
            tests=sources.tests,
            domain=list(domain[language]),
            words=list(words[language]),
        )
        requests[language.code] = replace(request, language=language.code, sources=member_sources)
    return requests
