"""What `prepare` and `demo` replace, keep and refuse."""

import shutil

import pytest
from in_process import prepare_demo_run, read_tree
from support import ROOT, write_text_lines

from lowres import LowresError
from lowres.corpus.data_paths import DataPaths
from lowres.experiments.demo import run_demo
from lowres.run.run import initialize_run_directory
from lowres.stages.prepare import PrepareRequest, prepare_run
from lowres.utils.outputs import MANIFEST_FILE


@pytest.fixture(scope="module")
def prepared_directory(tiny_corpus, tiny_recipe, tmp_path_factory):
    return prepare_demo_run(tmp_path_factory.mktemp("run"), tiny_corpus, tiny_recipe).directory


@pytest.fixture
def directory(prepared_directory, tmp_path):
    return shutil.copytree(prepared_directory, tmp_path / "run")


@pytest.fixture
def prepare_with_new_seed(tiny_corpus, tiny_recipe):
    return lambda directory: prepare_demo_run(directory, tiny_corpus, tiny_recipe, "seed=2")


def assert_refused_without_change(directory, message, command):
    before = read_tree(directory)
    with pytest.raises(LowresError, match=message):
        command(directory)
    assert read_tree(directory) == before


def test_directory_that_is_not_a_run_is_refused(tmp_path, prepare_with_new_seed):
    (tmp_path / "data").mkdir()
    with pytest.raises(LowresError, match="not a run"):
        prepare_with_new_seed(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["data"]


def test_finished_run_without_checkpoints_is_not_rebuilt(tmp_path, prepare_with_new_seed):
    archive = ROOT / "tests/stored_runs/format-1-placeholders.tar.xz"
    shutil.unpack_archive(archive, tmp_path, filter="data")
    directory = tmp_path / "run"
    for path in list(directory.rglob("checkpoint_*.pt")):
        path.unlink()
    tests = write_text_lines(tmp_path / "en-demo.txt", ["The king."])
    before = read_tree(directory)
    prepare_run(directory, PrepareRequest("demo", DataPaths(tests=[tests])))
    assert read_tree(directory) == before
    assert_refused_without_change(directory, "trained with other settings", prepare_with_new_seed)


def test_model_in_a_run_with_an_incomplete_record_is_kept(directory, prepare_with_new_seed):
    write_text_lines(directory / "finetune/en-demo/ctranslate2/model.bin", ["weights"])
    (directory / "run.json").write_text('{"format": 1}')
    assert_refused_without_change(directory, "trained model", prepare_with_new_seed)


def test_corpus_in_the_data_directory_of_a_failed_run_is_kept(tmp_path, tiny_corpus, tiny_recipe):
    initialize_run_directory(tmp_path)
    corpus = shutil.copytree(tiny_corpus, tmp_path / "data")
    for data, message in ((corpus, "is an input"), (tiny_corpus, "Refusing to replace")):
        assert_refused_without_change(
            tmp_path, message, lambda path, data=data: prepare_demo_run(path, data, tiny_recipe)
        )


@pytest.mark.parametrize("name", ["data/notes.txt", "data/valid.en", "recipe.yaml"])
def test_added_or_edited_file_blocks_a_rebuild(directory, prepare_with_new_seed, name):
    with (directory / name).open("a") as file:
        file.write("# mine\n")
    assert_refused_without_change(directory, name, prepare_with_new_seed)


def test_run_without_a_manifest_is_not_rebuilt(directory, prepare_with_new_seed):
    (directory / MANIFEST_FILE).unlink()
    assert_refused_without_change(directory, "Refusing to replace", prepare_with_new_seed)


def test_rebuild_removes_stale_logs_and_keeps_user_files(directory, prepare_with_new_seed):
    log = write_text_lines(directory / "finetune/joint/log.jsonl", ["{}"])
    names = ("finetune/joint/notes.txt", "evaluate/human/ratings.csv", "pretrain/plan.md")
    user_files = [write_text_lines(directory / name, ["mine"]) for name in names]
    assert prepare_with_new_seed(directory).recipe.seed == 2
    assert not log.exists()
    assert [path.read_text() for path in user_files] == ["mine\n"] * len(names)


def test_untrained_run_that_lacks_a_file_is_rebuilt(directory):
    expected = (directory / "data/train.en.tokens").read_bytes()
    (directory / "data/train.en.tokens").unlink()
    prepare_run(directory, PrepareRequest("demo", DataPaths()))
    assert (directory / "data/train.en.tokens").read_bytes() == expected


def test_demo_keeps_a_corpus_that_it_did_not_write(tmp_path):
    initialize_run_directory(tmp_path)
    write_text_lines(tmp_path / "corpus/train.en", ["mine"])
    assert_refused_without_change(tmp_path, "train.en", run_demo)
