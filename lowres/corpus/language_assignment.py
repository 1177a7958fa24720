"""Finding the languages that the user's paths hold data for."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from lowres.config.sections import DataConfig
from lowres.languages import Language
from lowres.readers import Corpus, read_corpus
from lowres.readers.file_grouping import list_corpus_files
from lowres.readers.file_names import FileNameInfo
from lowres.utils.errors import LowresError

# For each language, the corpus in each path that has text for it.
PathAssignment = dict[Language, dict[Path, Corpus]]


def assign_paths(
    paths: Sequence[Path],
    languages: Sequence[Language],
    settings: DataConfig,
    unnamed_split: str = "train",
) -> PathAssignment:
    """Read each of `paths` for each of `languages`; see `read_corpus` for `unnamed_split`.

    Raises LowresError if a path has text for none of them, or pairs that could be of several.
    """
    assignment: PathAssignment = {language: {} for language in languages}
    for path in paths:
        corpora = _read_corpora(path, languages, settings, unnamed_split)
        name_counts = Counter(pairs.name for corpus in corpora for pairs in corpus.pairs)
        for name, count in name_counts.items():
            if count > 1 and not _has_distinct_columns(name, corpora):
                raise LowresError(
                    f"Cannot tell which language {name} is in. Put it in the file name."
                )
        for corpus in corpora:
            assignment[corpus.language][path] = corpus
    return assignment


def _read_corpora(
    path: Path, languages: Sequence[Language], settings: DataConfig, unnamed_split: str
) -> list[Corpus]:
    corpora = []
    errors = []
    for language in languages:
        try:
            corpus = read_corpus(
                [path], language, settings.columns, unnamed_split, settings.header_rows
            )
        except LowresError as error:
            # Another language's files are expected to be rejected, but not this language's.
            if _names_language(path, language):
                raise
            errors.append(error)
            continue
        if corpus.pairs or corpus.mono or corpus.test_sources:
            corpora.append(corpus)
    if not corpora:
        codes = ", ".join(language.code for language in languages)
        raise errors[0] if errors else LowresError(f"{path} holds none of the languages {codes}.")
    return corpora


def _names_language(path: Path, language: Language) -> bool:
    """Return whether the name of a data file under `path` says that it is for `language`."""
    try:
        files = list_corpus_files([path], language)
    except LowresError:
        return False  # `path` may be the stem of another language's files.
    return any(
        FileNameInfo.of(file, language).paired == language for file in files if file.may_be_data
    )


def _has_distinct_columns(name: str, corpora: Sequence[Corpus]) -> bool:
    """Return whether each of `corpora` has read another column of the multiway table `name`."""
    columns = [
        tuple(text.foreign) for corpus in corpora for text in corpus.pairs if text.name == name
    ]
    return len(set(columns)) == len(columns)


def merge_notes(corpora: Sequence[Corpus]) -> list[str]:
    """Return the distinct notes of `corpora`, without those on files that another one has read."""
    notes = dict.fromkeys(note for corpus in corpora for note in corpus.notes)
    if len(corpora) == 1:
        return list(notes)
    for corpus in corpora:
        notes.pop(corpus.describe_other_language_files(), None)
    used_files = {file for corpus in corpora for file in corpus.list_files()}
    unused_names = dict.fromkeys(
        "/".join(file.parts)
        for corpus in corpora
        for file in corpus.other_language_files
        if file not in used_files
    )
    if not unused_names:
        return list(notes)
    return [*notes, f"Not used: {', '.join(unused_names)} (not data of this run's languages)."]
