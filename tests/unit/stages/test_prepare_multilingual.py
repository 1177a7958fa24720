"""Finding the languages of the data, and preparing them together."""

import shutil
from collections import Counter

import pytest
from in_process import capture_log, read_tree
from openpyxl import Workbook
from support import write_text_lines

from lowres import LowresError
from lowres.config.auto_values import choose_model_size, choose_vocabulary_size
from lowres.config.sections import TransformerConfig
from lowres.corpus.data_paths import DataPaths
from lowres.languages import ENGLISH, find_language
from lowres.readers import tables
from lowres.stages.prepare import PrepareRequest
from lowres.stages.prepare_multilingual import prepare_languages

BENGALI_TO_DEVANAGARI = {code_point: code_point - 0x80 for code_point in range(0x980, 0xA00)}


def write_workbook(path, *columns):
    workbook = Workbook()
    for row in zip(*columns, strict=True):
        workbook.active.append(row)
    path.parent.mkdir(exist_ok=True)
    workbook.save(path)


@pytest.fixture
def columns(tiny_corpus):
    """Parallel lines in English, in the Bengali script and in Devanagari."""
    english = (tiny_corpus / "train.en").read_text().splitlines()[:60]
    assamese = (tiny_corpus / "train.demo").read_text().splitlines()[:60]
    return english, assamese, [line.translate(BENGALI_TO_DEVANAGARI) for line in assamese]


@pytest.fixture
def data_directory(columns, tmp_path):
    english, assamese, bodo = columns
    write_workbook(tmp_path / "data/English-Assamese Training Data.xlsx", english, assamese)
    write_workbook(tmp_path / "data/English-Bodo Training Data.xlsx", english, bodo)
    return tmp_path / "data"


@pytest.fixture
def prepare_all(tiny_recipe, tmp_path):
    def prepare(*paths, lang="all"):
        request = PrepareRequest(lang, DataPaths(list(paths)), str(tiny_recipe), ["language=null"])
        return prepare_languages(tmp_path / "run", request)

    return prepare


def list_codes(runs):
    return [run.language.code for run in runs]


def test_all_takes_each_language_with_pairs_and_names_the_rest(data_directory, prepare_all):
    write_text_lines(data_directory / "test/en-lus.txt", ["The river is wide."])
    with capture_log() as log:
        assert list_codes(prepare_all(data_directory)) == ["as", "bodo"]
    assert "Assamese (as) 60; Bodo (bodo) 60." in log.getvalue()
    notes = [line for line in log.getvalue().splitlines() if line.startswith("Not used")]
    assert notes == ["Not used: data/test/en-lus.txt (not data of this run's languages)."]


def test_each_workbook_is_parsed_once(data_directory, prepare_all, monkeypatch):
    parse_counts = Counter()

    def count_and_read(entry):
        parse_counts[entry.path] += 1
        return tables.read_xlsx(entry)

    monkeypatch.setitem(tables._SHEET_READERS, ".xlsx", count_and_read)
    prepare_all(data_directory)
    assert list(parse_counts.values()) == [1, 1]


def test_all_without_data_means_the_languages_of_the_run(data_directory, prepare_all, tmp_path):
    prepare_all(*data_directory.iterdir())
    before = read_tree(tmp_path / "run")
    assert list_codes(prepare_all()) == ["as", "bodo"]
    assert read_tree(tmp_path / "run") == before


def test_a_language_added_to_the_data_needs_a_new_run(data_directory, columns, prepare_all):
    prepare_all(data_directory)
    write_workbook(data_directory / "English-Manipuri.xlsx", *columns[:2])
    with pytest.raises(LowresError, match=r"\(as,bodo\) than as,mni,bodo"):
        prepare_all(data_directory)


def test_all_with_one_language_is_an_ordinary_run(data_directory, prepare_all, tmp_path):
    (run,) = prepare_all(data_directory / "English-Bodo Training Data.xlsx")
    assert run.directory == tmp_path / "run"


def test_a_multiway_table_gives_each_language_its_column(columns, prepare_all, tmp_path):
    headers = ("English", "Assamese", "Bodo")
    labeled = ([header, *column] for header, column in zip(headers, columns, strict=True))
    write_workbook(tmp_path / "data/pairs.xlsx", *labeled)
    assamese, bodo = prepare_all(tmp_path / "data")
    assert set(assamese.read_text("train", assamese.language)) < set(columns[1])
    assert set(bodo.read_text("train", bodo.language)) < set(columns[2])


@pytest.mark.parametrize("lang", ["all", "as,bodo"])
def test_an_unreadable_workbook_is_an_error_and_not_a_missing_language(
    data_directory, prepare_all, lang
):
    (data_directory / "English-Bodo Training Data.xlsx").write_bytes(b"PK")
    with pytest.raises(LowresError, match="English-Bodo Training Data.xlsx"):
        prepare_all(data_directory, lang=lang)


def test_pairs_of_an_unnamed_language_are_refused(data_directory, prepare_all):
    shutil.move(data_directory / "English-Bodo Training Data.xlsx", data_directory / "pairs.xlsx")
    with pytest.raises(LowresError, match="Cannot tell which language"):
        prepare_all(data_directory)


def test_all_without_training_pairs_is_refused(prepare_all, tmp_path):
    write_text_lines(tmp_path / "data/mono.en", ["The river is wide."])
    with pytest.raises(LowresError, match="no training pairs"):
        prepare_all(tmp_path / "data")


def test_english_monolingual_text_is_stored_once(data_directory, prepare_all):
    write_text_lines(data_directory / "mono.en", ["The river is wide.", "We crossed it at dawn."])
    assamese, bodo = prepare_all(data_directory)
    assert bodo.summary.monolingual[ENGLISH.code].sentence_count == 2
    assert (bodo.data / "mono.en.tokens").samefile(assamese.data / "mono.en.tokens")
    bodo.verify_training_files()


@pytest.mark.parametrize(
    ("codes", "min_size"),
    [("kha", 4000), ("as", 4000), ("kha,lus,mjw", 5000), ("kha,as,mni", 6000), ("as,bodo", 6500)],
)
def test_vocabulary_limits_follow_the_languages_and_scripts(codes, min_size):
    languages = list(map(find_language, codes.split(",")))
    frequent_words = [f"word{index}" for index in range(12_000)] * 10
    assert choose_vocabulary_size([], languages) == min_size
    assert choose_vocabulary_size(frequent_words, languages) == min_size + 4000


@pytest.mark.parametrize(
    ("language_count", "training_tokens", "expected"),
    [(1, 4e7, 1024), (11, 4e7, 2048), (11, 1.2e7, 1024)],
)
def test_many_languages_get_wider_layers_if_the_budget_can_train_them(
    language_count, training_tokens, expected
):
    resized = choose_model_size(TransformerConfig(), training_tokens, 3e6, language_count)
    assert resized.ffn == expected
