import random
import shutil
from datetime import UTC, datetime, timedelta

import pytest
from support import write_text_lines

from lowres.config.sections import DataConfig
from lowres.corpus.cleaning import clean_corpus
from lowres.corpus.data_paths import DataPaths
from lowres.corpus.input_records import find_changed_inputs, record_input_files
from lowres.experiments.demo_corpus import generate_sentence_pair
from lowres.languages import ENGLISH, find_language
from lowres.run.records import CommandRecord, RunRecord

ASSAMESE = find_language("as")


def write_pairs(path, count=20, seed=0):
    rng = random.Random(seed)
    pairs = [generate_sentence_pair(rng) for _ in range(count)]
    write_text_lines(path, map("\t".join, pairs))
    return pairs


def read_paths(paths):
    return paths.read_corpus(ASSAMESE, DataConfig())


@pytest.mark.parametrize(
    "root", [".", "External", "External/seed", "External/seed/v1", "External/seed/v1/train.tsv"]
)
def test_external_directory_counts_wherever_the_path_starts(tmp_path, root):
    write_pairs(tmp_path / "External/seed/v1/train.tsv")
    (record,) = record_input_files(read_paths(DataPaths([tmp_path / root])))
    assert record.is_external


def test_external_directory_counts_from_inside_it_and_through_a_link(tmp_path, monkeypatch):
    write_pairs(tmp_path / "external/seed/train.tsv")
    write_pairs(tmp_path / "official/train.tsv")
    (tmp_path / "link").symlink_to(tmp_path / "external/seed")
    monkeypatch.chdir(tmp_path / "external/seed")
    for path, expected in {".": True, "../../link": True, "../../official": False}.items():
        paths = DataPaths.from_record({"data": [path]})
        assert read_paths(paths).pairs[0].is_external == expected


@pytest.mark.parametrize("has_validation_file", [True, False])
@pytest.mark.parametrize("location", ["other", "data/external"])
def test_external_data_does_not_change_the_validation_set(tmp_path, has_validation_file, location):
    write_pairs(tmp_path / "data/corpus.tsv", 100)
    if has_validation_file:
        write_pairs(tmp_path / "data/valid.tsv", seed=1)
    expected = clean_corpus(read_paths(DataPaths([tmp_path / "data"])), DataConfig()).valid

    external_pairs = write_pairs(tmp_path / location / "train.tsv", 100, seed=2)
    write_pairs(tmp_path / location / "dev.tsv", 5, seed=2)
    write_pairs(tmp_path / location / "test.tsv", 5, seed=3)
    external = [tmp_path / location] if location == "other" else []
    corpus = read_paths(DataPaths([tmp_path / "data"], external))
    cleaned = clean_corpus(corpus, DataConfig())
    assert cleaned.valid == expected
    assert not corpus.get_split("test")
    assert "dev.tsv" in " ".join(corpus.notes)
    retained = {pair.raw for pair in cleaned.get_retained_pairs()}
    assert retained.isdisjoint([*external_pairs[:5], *expected])
    assert len(retained & set(external_pairs)) > 80


def test_held_out_row_without_reference_is_neither_scored_nor_trained_on(tmp_path):
    pairs = write_pairs(tmp_path / "train.tsv", 40)
    rows = [*map("\t".join, pairs[:9]), f"{pairs[9][0]}\t"]
    write_text_lines(tmp_path / "valid.tsv", rows)
    cleaned = clean_corpus(read_paths(DataPaths([tmp_path])), DataConfig())
    assert cleaned.valid == pairs[:9]
    assert [pair.raw for pair in cleaned.get_retained_pairs()] == pairs[10:]


@pytest.mark.parametrize("name", ["en-as.txt", "news.en", "train.en", "health.txt", "health.csv"])
def test_domain_accepts_any_file_in_one_language(tmp_path, name):
    lines = ["The doctor is at the hospital.", "They have not been vaccinated."]
    (text,) = read_paths(DataPaths(domain=[write_text_lines(tmp_path / name, lines)])).domain
    assert text.language == ENGLISH
    assert list(text.lines()) == lines


@pytest.fixture
def old_record(tmp_path):
    """The record of a release that trained on `valdata.tsv`, and did not read `test.tsv`."""
    for seed, name in enumerate(("traindata", "valdata", "test")):
        write_pairs(tmp_path / f"data/{name}.tsv", seed=seed)
    paths = DataPaths([tmp_path / "data"])
    files = [file for file in record_input_files(read_paths(paths)) if file.role != "test"]
    for file in files:
        file.role = "train"
    start_time = datetime.now(UTC) + timedelta(hours=1)
    return RunRecord(
        format=1,
        language=ASSAMESE,
        data_paths=paths.to_record(),
        input_files=files,
        commands=[CommandRecord(command="lowres train", time=start_time.isoformat())],
    )


def find_changes(record, paths):
    return find_changed_inputs(record, paths.to_record(), lambda: read_paths(paths))


def test_reclassified_files_are_not_a_change(tmp_path, old_record):
    assert find_changes(old_record, DataPaths([tmp_path / "data"])) == []
    (tmp_path / "data/test.tsv").unlink()
    moved = shutil.copytree(tmp_path / "data", tmp_path / "elsewhere/data")
    assert find_changes(old_record, DataPaths([moved])) == []


def test_edited_removed_and_added_files_are_changes(tmp_path, old_record):
    old_record.commands[0].time = "2020-01-01T00:00:00Z"
    write_pairs(tmp_path / "data/traindata.tsv", seed=9)
    (tmp_path / "data/valdata.tsv").unlink()
    assert sorted(find_changes(old_record, DataPaths([tmp_path / "data"]))) == [
        f"{tmp_path}/data/test.tsv is new",
        f"{tmp_path}/data/traindata.tsv has changed",
        f"{tmp_path}/data/valdata.tsv is no longer given",
    ]


def test_other_options_are_changes(tmp_path, old_record):
    write_pairs(tmp_path / "more.tsv", seed=9)
    changes = find_changes(old_record, DataPaths([tmp_path / "data", tmp_path / "more.tsv"]))
    assert changes == [f"{tmp_path}/more.tsv is new"]
    changes = find_changes(old_record, DataPaths(external=[tmp_path / "data"]))
    assert f"{tmp_path}/data/traindata.tsv has changed" in changes


def test_source_under_both_data_and_tests_is_read_once(tmp_path):
    write_pairs(tmp_path / "train.tsv")
    path = write_text_lines(tmp_path / "test/en-as.txt", ["The king helps the farmer."])
    assert len(read_paths(DataPaths([tmp_path])).test_sources) == 1
    assert len(read_paths(DataPaths([tmp_path], tests=[path])).test_sources) == 1
