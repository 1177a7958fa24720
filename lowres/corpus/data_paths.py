"""The paths of a run's data options, and reading them into one corpus."""

from dataclasses import asdict, dataclass, field
from itertools import compress, count
from pathlib import Path

from lowres.config.sections import DataConfig
from lowres.languages import ENGLISH, Language
from lowres.readers import Corpus, MonolingualText, find_test_sources, read_corpus
from lowres.readers.file_grouping import list_corpus_files
from lowres.readers.file_names import HELD_OUT_SPLITS
from lowres.utils.errors import LowresError


@dataclass(frozen=True)
class DataPaths:
    """The values of --data, --external, --tests, --domain and --words. Field names are stored."""

    data: list[Path] = field(default_factory=list)
    external: list[Path] = field(default_factory=list)
    tests: list[Path] = field(default_factory=list)
    domain: list[Path] = field(default_factory=list)
    words: list[Path] = field(default_factory=list)

    @classmethod
    def from_record(cls, record: dict[str, list[str]]) -> "DataPaths":
        """Return the paths that `to_record` stored in `record`."""
        return cls(**{option: list(map(Path, paths)) for option, paths in record.items()})

    def to_record(self) -> dict[str, list[str]]:
        """Return the absolute paths by option, for `run.json`."""
        return {
            option: [str(path.absolute()) for path in paths]
            for option, paths in asdict(self).items()
        }

    def with_defaults(self, defaults: "DataPaths") -> "DataPaths":
        """Return these paths, with those of `defaults` for each option that has none."""
        return DataPaths(**{key: paths or vars(defaults)[key] for key, paths in vars(self).items()})

    def list_missing(self) -> list[str]:
        """Return the paths that do not exist."""
        return [str(path) for paths in vars(self).values() for path in paths if not path.exists()]

    def read_corpus(self, language: Language, settings: DataConfig) -> Corpus:
        """Read all the paths for `language`, with the table layout of `settings`."""
        header_rows = settings.header_rows
        corpus = read_corpus(
            [*self.data, *self.external], language, settings.columns, header_rows=header_rows
        )
        external_files = list_corpus_files(self.external, language)
        external_paths = {file.path.resolve() for file in external_files}
        for text in corpus.pairs:
            text.is_external |= any(file.path.resolve() in external_paths for file in text.files)
        _set_aside_external_held_out(corpus)
        _set_aside_incomplete_rows(corpus)
        for path in self.tests:
            sources = find_test_sources(path, [language], header_rows)
            corpus.test_sources += [
                text
                for direction, text in sources.items()
                if language in (direction.source, direction.target)
            ]
        corpus.test_sources = _remove_repeated_texts(corpus.test_sources)
        for path in self.domain:
            corpus.domain += _read_domain_texts(path, language, header_rows)
        for path in self.words:
            word_lists = read_corpus([path], language, header_rows=header_rows).pairs
            if not any(word_list.get_complete_pairs() for word_list in word_lists):
                raise LowresError(f"{path} holds no English words beside {language.name} ones.")
            corpus.words += word_lists
        return corpus


def _remove_repeated_texts(texts: list[MonolingualText]) -> list[MonolingualText]:
    """Return each of `texts` once. A file may be under both --data and --tests."""
    texts_by_key = {
        (text.entry.path.resolve(), text.entry.member, text.language, *text.lines()): text
        for text in texts
    }
    return list(texts_by_key.values())


def _set_aside_external_held_out(corpus: Corpus) -> None:
    """Keep external pairs out of the validation and test sets, unless all pairs are external."""
    if all(text.is_external for text in corpus.pairs):
        return
    for text in list(corpus.pairs):
        if text.is_external and text.split in HELD_OUT_SPLITS:
            corpus.pairs.remove(text)
            corpus.unscored_pairs.append(text)
            corpus.notes.append(
                f"Not used: {text.name} (external {text.split} data is neither trained nor "
                "scored on; to score on it, give it to evaluate --test)."
            )


def _set_aside_incomplete_rows(corpus: Corpus) -> None:
    """Keep a held-out table's rows with a blank side out of the validation and test sets."""
    for index, text in enumerate(corpus.pairs):
        if text.split not in HELD_OUT_SPLITS or len(text.files) > 1:
            continue
        is_complete = list(map(all, zip(text.english, text.foreign, strict=True)))
        if incomplete_rows := [row for row, value in enumerate(is_complete) if not value]:
            corpus.pairs[index] = text.select_rows(compress(count(), is_complete))
            corpus.unscored_pairs.append(text.select_rows(incomplete_rows))
            corpus.notes.append(
                f"Not scored: {len(incomplete_rows):,} row(s) of {text.name} (a side is blank)."
            )


def _read_domain_texts(
    path: Path, language: Language, header_rows: int | None
) -> list[MonolingualText]:
    corpus = read_corpus([path], language, unnamed_split="test", header_rows=header_rows)
    texts = [*corpus.mono, *corpus.test_sources]
    for text in corpus.pairs:
        texts.append(MonolingualText(text.files[0], ENGLISH, text.english))
        texts.append(MonolingualText(text.files[-1], language, text.foreign))
    if not texts:
        raise LowresError(f"{path} holds no English or {language.name} text to use as a domain.")
    return texts
