"""The language, the split and the provenance that a file's path indicates."""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass
from pathlib import Path

from lowres.languages import ANY_SCRIPT, BUILTIN_LANGUAGES, ENGLISH, Language
from lowres.readers.input_files import InputFile
from lowres.readers.language_names import (
    load_language_codes,
    load_language_names,
    load_script_codes,
)

HELD_OUT_SPLITS = ("valid", "test")

# A split's name is often joined to another word, as in `valdata` and `newstest2024`.
_PREFIX = r"(?:news|wmt|iwslt|blind|final|official|public|private|gold|my|new|full|clean)?"
_SUFFIX = r"(?:s|sets?|data(?:set)?|corpus|split|files?|pairs|text|sents?|sentences|src|refs?)?"
_SPLIT_PATTERNS = {
    split: re.compile(f"{_PREFIX}(?:{stem}){_SUFFIX}")
    for split, stem in {
        "mono": r"mono(?:ling\w*)?",
        "test": r"(?:dev)?test(?:ing)?|tst|eval(?:uation)?|h[eo]ldout",
        "valid": r"val(?:id(?:at\w*)?)?|dev(?:el(?:opment)?)?|tun(?:e|ing)",
        "train": r"trai?n|tra\w*ning",
    }.items()
}
_COMPOUND_WORD = re.compile(r"\b(h[eo]ld|fine)[\W_]+(?=out|tun)")
# Words that may name a held-out set (`trainval`, `bibletest`), less ordinary English ones.
_POSSIBLY_HELD_OUT = re.compile(
    r"(?!(?:la|con|pro|grea|shor|fas|at)test|testam|testi[mf]|invalid)"
    r"\w*(?:test|valid|traindev|trainval)\w*|benchmarks?|blind|unseen"
)
_EXTERNAL = re.compile(r"external(?:[\W_]?(?:data|corpus|corpora))?(?:\..*)?", re.IGNORECASE)
_FILLER_WORDS = {"txt", "gz", "to", "text", "src", "source"}
_MAX_LANGUAGE_NAME_WORDS = 3

Word = str | Language


def read_words(name: str, language: Language) -> list[Word]:
    """Return the lower-case words of `name`, with `language` and built-in ones as `Language`s."""
    languages_by_spelling = {
        spelling: candidate
        for candidate in (*BUILTIN_LANGUAGES, language)
        for spelling in candidate.spellings
    }
    remaining = re.findall(r"[^\W\d_]+|\d+", _COMPOUND_WORD.sub(r"\1", name.casefold()))
    words: list[Word] = []
    while remaining:
        lengths = range(min(_MAX_LANGUAGE_NAME_WORDS, len(remaining)), 0, -1)
        length = next((n for n in lengths if "".join(remaining[:n]) in languages_by_spelling), 0)
        if remaining[0] == "as" and _is_preposition(words, remaining[1:], languages_by_spelling):
            length = 0
        words.append(languages_by_spelling["".join(remaining[:length])] if length else remaining[0])
        remaining = remaining[length or 1 :]
    return words


def _is_preposition(preceding: list[Word], following: list[str], spellings: Container[str]) -> bool:
    """Return whether an `as` is that of `data as of May.csv`, not of `train.as.gz` or `as-en`."""
    previous = preceding[-1:]
    if not previous or len(following) < 2 or find_languages(previous):
        return False
    if find_split([*previous, following[0]]):
        return False
    return following[0] not in spellings and following[0] not in ("to", "txt")


def find_languages(words: Sequence[Word]) -> list[Language]:
    """Return the languages among `words`, in order."""
    return [word for word in words if isinstance(word, Language)]


def find_split(words: Sequence[Word]) -> str | None:
    """Return the split that `words` name: `mono`, `test`, `valid` or `train`, in that priority."""
    return next(iter(_find_splits(words)), None)


def _find_splits(words: Sequence[Word]) -> list[str]:
    return [
        split
        for split, pattern in _SPLIT_PATTERNS.items()
        if any(isinstance(word, str) and pattern.fullmatch(word) for word in words)
    ]


def is_in_external_directory(file: InputFile) -> bool:
    """Return whether any component of the absolute path of `file` is named `external`."""
    parts = (*file.path.absolute().parts, *file.path.resolve().parts, *file.parts)
    if ".." in parts:
        parts = (*file.path.resolve().parts, *file.parts)
    return any(map(_EXTERNAL.fullmatch, parts))


def get_root_path(file: InputFile) -> Path:
    """Return the absolute path that the user gave, under which `file` was found."""
    depth = len(file.parts) - 1
    if file.member:
        depth -= len(Path(file.member.replace("\\", "/")).parts)
    return [file.path.absolute(), *file.path.absolute().parents][depth]


@dataclass(frozen=True)
class FileNameInfo:
    """What the name and the directories of a file indicate.

    Attributes:
        split: `train`, `valid`, `test` or `mono`, if one is named.
        is_split_ambiguous: The name suggests held-out text, but not clearly (`train_dev.tsv`).
        side: The language of a one-language file.
        paired: The non-English language that is named, if it is built in or the requested one.
        foreign: The file belongs to another language than the requested one.
        group_key: The path without its language, which the two sides of a corpus share.
        names_direction: The name is a translation direction, such as `en-lus.txt`.
    """

    split: str | None
    is_split_ambiguous: bool
    side: Language | None
    paired: Language | None
    foreign: bool
    group_key: tuple[Word, ...]
    names_direction: bool

    @property
    def is_held_out(self) -> bool:
        return self.split in HELD_OUT_SPLITS and not self.is_split_ambiguous

    @classmethod
    def of(cls, file: InputFile, language: Language) -> "FileNameInfo":
        """Parse the path of `file`, for a run in `language`."""
        levels = [
            _parse_path_component(_separate_words(part, language), language, is_root=depth == 0)
            for depth, part in enumerate(file.parts)
        ]
        *directories, name = levels
        name_languages = find_languages(name)
        # Directories are named for many reasons: `as-shipped` is not Assamese.
        labels = [name, *filter(_is_plain_label, reversed(directories))]
        non_english = [
            candidate
            for words in labels
            for candidate in find_languages(words)
            if candidate != ENGLISH
        ]
        # Meitei Mayek data is also called Manipuri, so the more specific name has priority.
        mentioned = [item for item in non_english if item.code == "mni-Mtei"] or non_english[:1]
        names_direction = _is_direction(name, file.parts[-1], language)

        side_level = name
        if not name_languages and directories and len(directories[-1]) == 1:
            side_level = directories[-1]
        sides = find_languages(side_level)
        root_parent = get_root_path(file).parent
        group_key = [
            word
            for words in levels
            for word in (_remove_last_language(words) if words is side_level else words)
            if word not in ("gz", "txt")
        ]
        split, is_split_ambiguous = _determine_split(levels)
        is_sheet_title = not file.member and file.parts[-1] != file.path.name
        if not (split or is_split_ambiguous or is_sheet_title):
            split = _find_sibling_split(root_parent, language)
        return cls(
            split=split,
            is_split_ambiguous=is_split_ambiguous,
            side=sides[0 if names_direction else -1] if sides else None,
            paired=next((i for i in mentioned if i in (*BUILTIN_LANGUAGES, language)), None),
            foreign=bool(mentioned) and language not in (*mentioned, *name_languages[-1:]),
            group_key=(str(root_parent), *group_key),
            names_direction=names_direction,
        )


def _separate_words(name: str, language: Language) -> str:
    """Return `name` with a space in each compound such as `BibleDev` or `enkhadev`."""
    spellings = "|".join(map(re.escape, ENGLISH.spellings | language.spellings))
    splits = "train|valid|val|dev|test|mono"
    compound = f"(?<![a-z])({spellings})?({spellings})({splits})(set|data)?(?![a-z])"
    name = re.sub("(?<=[a-z])(?=[A-Z][a-z])", " ", name)
    return re.sub(compound, r"\1 \2 \3", name, flags=re.IGNORECASE)


def _parse_path_component(name: str, language: Language, is_root: bool) -> list[Word]:
    """Like `read_words`, but any language is recognized where only a language would stand.

    Most codes are also words (`to`, `no`, `may`), so a name that has `language`, or another
    built-in language than English, is not searched further.
    """
    for code, script in re.findall(r"(?<![A-Za-z])([a-z]{3})_([A-Z][a-z]{3})(?![a-z])", name):
        tag = f"{code}_{script}"  # As in FLORES.
        words = read_words(tag, language)
        if len(words) == 2 and script.casefold() in load_script_codes():
            if words[0] == language and language not in BUILTIN_LANGUAGES:
                return read_words(name.replace(tag, code), language)
            before, _, after = name.partition(tag)
            tagged = _make_language(load_language_codes().get(code, code), language)
            return [*read_words(before, language), tagged, *read_words(after, language)]

    words = read_words(name, language)
    if set(find_languages(words)) - {ENGLISH}:
        return words
    # A name that is only a code counts in `test/de.txt`, but a user's directory may be `de`.
    stem = name.casefold().removesuffix(".gz").removesuffix(".txt")
    if not is_root and (stem_code := load_language_codes().get(stem)):
        return [_make_language(stem_code, language)]
    for word in words:
        if isinstance(word, str) and (code := _find_language_code(word, words, name.casefold())):
            return [_make_language(code, language) if item == word else item for item in words]
    return words


def _find_language_code(word: str, words: list[Word], name: str) -> str | None:
    """Return the code of the language that `word` denotes in the file `name`, made of `words`."""
    english = "(?:en|eng|english)"
    separator = r"(?:[\s_]*(?:-|2|to)[\s_]*|[\s_])"
    if code := load_language_names().get(word):
        # In `french_revolution.txt`, the language is the topic.
        pattern = f"{english}{separator}{word}|{word}{separator}{english}"
        is_label = _is_plain_label([item for item in words if item not in (word, "txt", "gz")])
        if is_label and ENGLISH not in words:
            return code
    else:
        code = load_language_codes().get(word)
        pattern = f"{english}[-_2]{word}|{word}[-2]{english}"
    is_extension = ENGLISH not in words and word in name.split(".")[1:]
    return code if is_extension or re.search(f"(?<![a-z])(?:{pattern})(?![a-z])", name) else None


def _make_language(code: str, requested: Language) -> Language:
    codes = load_language_codes()
    for language in (ENGLISH, requested):
        if code == codes.get(language.code, language.code):
            return language
    return Language(code, code, ANY_SCRIPT)


def _is_direction(words: list[Word], name: str, language: Language) -> bool:
    """Return whether the file `name` is `en-lus.txt` or similar, and not `lus-test.en`."""
    extension = read_words(Path(name.casefold().removesuffix(".gz")).suffix, language)
    if len(extension) == len(find_languages(extension)) == 1:
        return False
    terms = [
        word
        for word in words
        if isinstance(word, Language) or not (word.isdigit() or word in _FILLER_WORDS)
    ]
    indices = [index for index, term in enumerate(terms) if isinstance(term, Language)]
    return (
        len(indices) == len(set(find_languages(terms))) == 2
        and indices[1] - indices[0] == 1
        and all(isinstance(term, Language) or find_split([term]) for term in terms)
    )


def _determine_split(levels: list[list[Word]]) -> tuple[str | None, bool]:
    """Return the split of the innermost of `levels` that names one, and whether it is ambiguous."""
    candidates = list(reversed(levels[1:] or levels))
    # The directory that the user gives may be `test-run` without being a test set.
    if len(levels) > 1 and (_is_plain_label(levels[0]) or "testset" in levels[0]):
        candidates.append(levels[0])
    for words in candidates:
        splits = _find_splits(words)
        if splits:
            return splits[0], splits[0] in HELD_OUT_SPLITS and "train" in splits
        if any(isinstance(word, str) and _POSSIBLY_HELD_OUT.fullmatch(word) for word in words):
            return None, True
    return None, False


def _find_sibling_split(directory: Path, language: Language) -> str | None:
    """Return the held-out split that `directory` names, if it stands beside a training directory.

    `data/dev/pairs.tsv` is a validation set when `data/train` exists; `~/dev/pairs.tsv` is not.
    """
    words = read_words(directory.name, language)
    split = find_split(words)
    if split not in HELD_OUT_SPLITS or not _is_plain_label(words):
        return None
    siblings = (read_words(path.name, language) for path in directory.parent.glob("*/"))
    has_training = any(_is_plain_label(name) and find_split(name) == "train" for name in siblings)
    return split if has_training else None


def _is_plain_label(words: list[Word]) -> bool:
    return all(
        isinstance(word, Language) or find_split([word]) or word in ("data", "set", "zip")
        for word in words
    )


def _remove_last_language(words: list[Word]) -> list[Word]:
    indices = [index for index, word in enumerate(words) if isinstance(word, Language)]
    return [word for index, word in enumerate(words) if index not in indices[-1:]]
