"""Listing the files of a corpus, and grouping those that are named alike."""

import glob
from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from lowres.languages import ENGLISH, Language
from lowres.readers.file_names import (
    FileNameInfo,
    find_languages,
    read_words,
)
from lowres.readers.input_files import InputFile, list_input_files
from lowres.readers.tables import TABLES

_TAB_SAMPLE_LINES = 200


class NamedFile(NamedTuple):
    """A file, and what its path indicates."""

    file: InputFile
    info: FileNameInfo


def list_corpus_files(paths: Sequence[Path], language: Language) -> list[InputFile]:
    """Return the distinct files under `paths`. A stem `x` stands for `x.en` and `x.<language>`."""
    files = (
        file
        for stem in paths
        for path in _expand_stem(stem, language)
        for file in list_input_files(path)
    )
    return list({(file.path.resolve(), file.member): file for file in files}.values())


def _expand_stem(stem: Path, language: Language) -> list[Path]:
    if stem.exists():
        return [stem]
    paths = []
    for path in sorted(stem.parent.glob(f"{glob.escape(stem.name)}.*")):
        words = read_words(path.name.removeprefix(stem.name), language)
        if [word for word in words if word not in ("txt", "gz")] in ([ENGLISH], [language]):
            paths.append(path)
    return paths or [stem]


def group_files(
    files: Sequence[InputFile], language: Language
) -> tuple[list[list[NamedFile]], list[InputFile]]:
    """Return the groups of `files` that are named alike but for their language, and the sidecars.

    Text files whose names give no language are grouped by directory and split.
    """
    groups_by_name: dict[object, list[NamedFile]] = defaultdict(list)
    for file in files:
        info = FileNameInfo.of(file, language)
        groups_by_name[info.group_key].append(NamedFile(file, info))
    named_stems = {
        _get_stem(member.file)
        for group in groups_by_name.values()
        if {ENGLISH, language} <= {member.info.side for member in group}
        or (group[0].info.split == "mono" and group[0].info.side)
        for member in group
    }
    groups: dict[object, list[NamedFile]] = defaultdict(list)
    sidecars = []
    for key, group in groups_by_name.items():
        for member in group:
            file, info = member
            if len(group) == 1 and _is_sidecar(member, named_stems):
                sidecars.append(file)
            elif info.side is None and file.suffix not in TABLES:
                groups[file.path.parent, file.parts[:-1], info.split].append(member)
            else:
                groups[key].append(member)
    return list(groups.values()), sidecars


def _get_stem(file: InputFile) -> tuple[Path, tuple[str, ...], str]:
    return file.path.parent, file.parts[:-1], file.parts[-1].partition(".")[0]


def _is_sidecar(member: NamedFile, named_stems: set[tuple[Path, tuple[str, ...], str]]) -> bool:
    """Return whether a file is `test.docids` or `train.en.vocab`, beside `train.en` and so on."""
    file, info = member
    is_named_mono = info.split == "mono" and info.side
    if file.is_named_by_user or is_named_mono or info.foreign or info.names_direction:
        return False
    extension = read_words(file.suffix, info.side or ENGLISH)
    is_data_format = file.suffix in (*TABLES, ".txt", "") or bool(find_languages(extension))
    return not is_data_format and _get_stem(file) in named_stems


def are_aligned_sides(members: list[NamedFile], language: Language) -> bool:
    """Return whether `members` are the English and the `language` side of one corpus.

    Two files with no language in their names are so only if something else relates them.
    """
    if len(members) != 2:
        return False
    first, second = members
    if {first.info.side, second.info.side} == {ENGLISH, language}:
        return True
    if first.info.side or second.info.side:
        return False
    has_same_stem = _get_stem(first.file) == _get_stem(second.file)
    is_tied = bool(first.file.is_named_by_user or first.info.split or has_same_stem)
    return is_tied and not (may_be_table(first.file) or may_be_table(second.file))


def may_be_table(file: InputFile) -> bool:
    """Return whether `file` may hold both languages. A text file does so between tabs."""
    if file.suffix in TABLES:
        return True
    lines = [line.strip() for line in islice(file.read_lines(), _TAB_SAMPLE_LINES) if line.strip()]
    return 2 * sum("\t" in line for line in lines) > len(lines)
