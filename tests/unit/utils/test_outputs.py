from pathlib import Path

import pytest
from in_process import read_tree

from lowres import LowresError
from lowres.utils.outputs import OutputDirectory


@pytest.fixture
def outputs(tmp_path):
    return OutputDirectory(tmp_path / "out")


def write_directory(outputs, name, files):
    with outputs.write(name) as path:
        path.mkdir()
        for file_name, text in files.items():
            (path / file_name).write_text(text)


def test_unmodified_output_is_replaced(outputs):
    outputs.write_text("results.csv", "old")
    assert outputs.write_text("results.csv", "new").read_text() == "new"


@pytest.mark.parametrize("was_written", [False, True], ids=["unrecorded", "edited"])
def test_user_file_is_neither_replaced_nor_removed(outputs, was_written):
    outputs.write_text("results.csv" if was_written else "report.html", "old")
    (outputs.directory / "results.csv").write_text("mine")
    before = read_tree(outputs.directory)
    with pytest.raises(LowresError, match="results.csv"):
        outputs.require_writable(["report.html", "results.csv"])
    with pytest.raises(LowresError, match="results.csv"):
        outputs.write_text("results.csv", "new")
    outputs.remove("results.csv")
    assert read_tree(outputs.directory) == before


def test_restored_older_output_counts_as_user_file(outputs):
    path = outputs.write_text("results.csv", "old")
    outputs.write_text("results.csv", "new")
    path.write_text("old")
    assert not outputs.is_unmodified("results.csv")


def test_file_added_to_written_directory_blocks_its_replacement(outputs):
    write_directory(outputs, "data", {"a": "1"})
    write_directory(outputs, "data", {"b": "2"})
    assert outputs.list_written_names() == ["data/b"]
    (outputs.directory / "data/.notes").write_text("mine")
    with pytest.raises(LowresError, match=".notes"):
        write_directory(outputs, "data", {"c": "3"})


def test_file_created_during_the_work_is_kept(outputs):
    with pytest.raises(LowresError, match="a.txt"), outputs.write("a.txt") as path:
        path.write_text("output")
        (outputs.directory / "a.txt").write_text("mine")
    assert (outputs.directory / "a.txt").read_text() == "mine"


def test_symbolic_link_is_not_replaced(outputs, tmp_path):
    outputs.directory.mkdir()
    (outputs.directory / "data").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(LowresError, match="data"):
        outputs.require_writable(["data"])


def test_output_that_is_also_an_input_is_refused(outputs):
    path = outputs.write_text("Team.zip", "old")
    with pytest.raises(LowresError, match="is an input"):
        outputs.require_writable(["Team.zip"], inputs=[path])


def test_file_given_as_the_directory_is_refused(outputs):
    outputs.directory.write_text("mine")
    with pytest.raises(LowresError, match="is a file"):
        outputs.require_writable(["report.html"])


@pytest.mark.parametrize("is_renamed", [False, True])
def test_interrupted_write_can_be_repeated(outputs, monkeypatch, is_renamed):
    outputs.write_text("a.txt", "old")
    replace = Path.replace

    def replace_and_interrupt(path, target):
        if target.name != "a.txt" or is_renamed:
            replace(path, target)
        if target.name == "a.txt":
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", replace_and_interrupt)
        outputs.write_text("a.txt", "new")
    assert outputs.write_text("a.txt", "newer").read_text() == "newer"
