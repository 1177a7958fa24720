"""The record of a run's input files, and detecting whether they have changed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path

from lowres.corpus.download import get_download_urls
from lowres.readers import Corpus
from lowres.readers.file_grouping import list_corpus_files
from lowres.readers.file_names import get_root_path
from lowres.readers.input_files import InputFile
from lowres.run.records import InputFileRecord, RunRecord

TEST_SOURCES = "test sources"
WORD_LIST = "word list"


def record_input_files(corpus: Corpus) -> list[InputFileRecord]:
    """Return a record for each role of each file of `corpus`."""
    records = []
    for file, role, is_external in dict.fromkeys(_list_file_roles(corpus)):
        digest = file.compute_sha256()
        record = InputFileRecord(path=str(file), role=role, sha256=digest, is_external=is_external)
        if urls := get_download_urls(file.path, digest):
            record.download_urls = urls
        records.append(record)
    return records


def _list_file_roles(corpus: Corpus) -> Iterator[tuple[InputFile, str, bool]]:
    """Yield each file, its role, and whether it is external data that is trained on."""
    for text in corpus.pairs:
        for file in text.files:
            yield file, str(text.split), text.is_external and text.split == "train"
    for text in corpus.unscored_pairs:
        if text.is_external:
            yield from ((file, "held out", False) for file in text.files)
    yield from ((text.entry, f"mono.{text.language.code}", False) for text in corpus.mono)
    yield from ((text.entry, TEST_SOURCES, False) for text in corpus.test_sources)
    yield from ((text.entry, "domain", False) for text in corpus.domain)
    yield from ((file, WORD_LIST, True) for text in corpus.words for file in text.files)


def diff_files(before: Sequence[InputFileRecord], after: Sequence[InputFileRecord]) -> list[str]:
    """Describe each file that is in only one of `before` and `after`, ignoring its path."""
    old_paths, new_paths = (
        {(file.role, file.sha256, file.is_external): file.path for file in files}
        for files in (before, after)
    )
    added = [path for key, path in new_paths.items() if key not in old_paths]
    removed = [path for key, path in old_paths.items() if key not in new_paths]
    changes = [f"{path} {'has changed' if path in removed else 'is new'}" for path in added]
    changes += [f"{path} is no longer given" for path in removed if path not in added]
    return list(dict.fromkeys(changes))


def find_changed_inputs(
    record: RunRecord, paths: Mapping[str, Sequence[str]], read_corpus: Callable[[], Corpus]
) -> list[str]:
    """Describe how the user's data differs from that of a run whose training has begun.

    Another release may have prepared the run, given the same files other roles, and read other
    formats. That is no change of the data. Nor are test sources, which often arrive later.

    Args:
        record: The run's record.
        paths: The current paths by option, as from `DataPaths.to_record`.
        read_corpus: Reads `paths`. It is called only if some file may have changed.
    """
    stored_files = [file for file in record.input_files if file.role != TEST_SOURCES]
    matched_paths = set()  # Of stored files.
    unchanged_paths = set()  # Of current files.
    is_any_file_new = False
    for file, stored_roots in _list_current_files(record, paths):
        root = get_root_path(file)
        counterparts = [stored for stored in stored_files if _has_same_name(stored, file)]
        if counterparts and root.name in (stored_root.name for stored_root in stored_roots):
            digest = file.compute_sha256()
            copies = {stored.path for stored in counterparts if stored.sha256 == digest}
            matched_paths |= copies
            is_unchanged = bool(copies)
        else:
            is_unchanged = root in stored_roots and _predates_run(file, record)
        if is_unchanged:
            unchanged_paths.add(Path(str(file)))
        else:
            is_any_file_new = True

    unmatched_files = [file for file in stored_files if file.path not in matched_paths]
    if not (unmatched_files or is_any_file_new):
        return []
    new_files = [
        file
        for file in record_input_files(read_corpus())
        if file.role != TEST_SOURCES and Path(file.path).absolute() not in unchanged_paths
    ]
    return diff_files(unmatched_files, new_files)


def _list_current_files(
    record: RunRecord, paths: Mapping[str, Sequence[str]]
) -> Iterator[tuple[InputFile, list[Path]]]:
    """Yield each file under `paths`, with the paths that `record` has for the same option."""
    assert record.language
    for option, option_paths in paths.items():
        if option != "tests":
            stored_roots = list(map(Path, record.data_paths.get(option, [])))
            for file in list_corpus_files(list(map(Path, option_paths)), record.language):
                yield file, stored_roots


def _has_same_name(stored: InputFileRecord, file: InputFile) -> bool:
    """Return whether the path of `stored`, which may be relative, ends as that of `file` does."""
    stored_parts = Path(stored.path.replace("\\", "/")).parts
    return stored_parts[-len(file.parts) :] == file.parts[-len(stored_parts) :]


def _predates_run(file: InputFile, record: RunRecord) -> bool:
    """Return whether `file` was neither written nor moved after the run was prepared."""
    status = file.path.stat()
    return any(
        max(status.st_mtime, status.st_ctime) < datetime.fromisoformat(command.time).timestamp()
        for command in record.commands[:1]
    )
