"""Stored records, and missing or corrupted files, in runs with and without a manifest."""

import json
import re
import shutil

import pytest
from in_process import capture_log, prepare_demo_run, read_tree
from support import ROOT

from lowres import LowresError, Translator
from lowres.run.records import DataSummary, RunRecord, TrainingResult
from lowres.run.run import Run
from lowres.stages.train import train_stage
from lowres.utils.outputs import MANIFEST_FILE

ARCHIVES = sorted((ROOT / "tests/stored_runs").glob("*.tar.xz"))
RECORD_TYPES = {"run.json": RunRecord, "summary.json": DataSummary, "result.json": TrainingResult}
TRANSLATION_FILES = [
    "run.json",
    "recipe.yaml",
    "data/summary.json",
    "data/vocabulary.model",
    "data/words.en",
    "data/words.demo",
    "data/words.en-demo.json",
    "data/rare.en-demo.json",
    "data/forms.en-demo.json",
    "data/sounds.en-demo.json",
    "finetune/en-demo/result.json",
    "finetune/en-demo/ctranslate2/model.bin",
    "finetune/en-demo/ctranslate2/config.json",
    "finetune/en-demo/ctranslate2/shared_vocabulary.json",
]


def delete_file(path):
    path.unlink()


def empty_file(path):
    path.write_bytes(b"")


def truncate_file(path):
    """Keep the first half, up to a line end if it has one."""
    content = path.read_bytes()[: path.stat().st_size // 2]
    path.write_bytes(content[: content.rfind(b"\n") + 1] or content)


CORRUPTIONS = [delete_file, empty_file, truncate_file]


def unpack_run(name, directory):
    shutil.unpack_archive(ROOT / f"tests/stored_runs/{name}.tar.xz", directory, filter="data")
    return directory / "run"


def assert_each_corruption_is_named(paths, use_run):
    for path in paths:
        content = path.read_bytes()
        for corrupt in CORRUPTIONS if content else [delete_file]:
            corrupt(path)
            # CTranslate2's own errors name the model's directory.
            named_path = path.parent if path.name == "model.bin" else path
            with pytest.raises(LowresError, match=re.escape(str(named_path))):
                use_run()
            path.write_bytes(content)


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name)
def test_records_declare_every_stored_key_and_round_trip(archive, tmp_path):
    shutil.unpack_archive(archive, tmp_path, filter="data")
    for name, record_type in RECORD_TYPES.items():
        for path in tmp_path.rglob(name):
            record = record_type.load(path)
            assert not record.model_extra
            assert json.loads(json.dumps(record.to_json())) == json.loads(path.read_text())


def test_unknown_keys_survive_an_update_of_the_record(tmp_path):
    path = unpack_run("format-1", tmp_path) / "run.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"later_key": [1]}))
    Run(path.parent).record_command()
    assert json.loads(path.read_text())["later_key"] == [1]


@pytest.mark.parametrize("name", TRANSLATION_FILES)
def test_translation_names_a_corrupted_file(name, tmp_path):
    directory = unpack_run("format-1-placeholders", tmp_path)
    assert_each_corruption_is_named(
        [directory / name], lambda: Translator(directory).translate(["The king has 5."], "demo")
    )


@pytest.mark.parametrize("name", ["format-1", "format-1-interrupted", "format-1-language-model"])
def test_each_data_file_is_verified_without_a_manifest(name, tmp_path):
    directory = unpack_run(name, tmp_path)
    run = Run(directory)
    run.verify_training_files()
    # Nothing reads the first two. A pretrained model has its own tokenizer.
    unused_names = {"dropped.tsv", "vocabulary.model"} if "language" in name else {"dropped.tsv"}
    unused_names.add("summary.json")  # `run` has loaded it; the translation test covers it.
    paths = [path for path in (directory / "data").rglob("*") if path.is_file()]
    assert_each_corruption_is_named(
        [path for path in sorted(paths) if path.name not in unused_names],
        run.verify_training_files,
    )


def test_training_verifies_each_data_file_by_its_digest(tiny_corpus, tiny_recipe, tmp_path):
    run = prepare_demo_run(tmp_path, tiny_corpus, tiny_recipe, "extra.carry=0.5")
    assert (tmp_path / MANIFEST_FILE).is_file()
    paths = [path for path in sorted(run.data.iterdir()) if path.name != "dropped.tsv"]
    assert_each_corruption_is_named(paths, lambda: train_stage(run, "finetune"))


def test_recipe_truncated_at_any_line_is_refused_or_equivalent(tmp_path):
    directory = unpack_run("format-1-placeholders", tmp_path)
    expected = Run(directory).recipe
    lines = (directory / "recipe.yaml").read_text().splitlines(keepends=True)
    for line_count in range(len(lines)):
        (directory / "recipe.yaml").write_text("".join(lines[:line_count]))
        try:
            assert Run(directory).recipe == expected
        except LowresError as error:
            assert "recipe.yaml" in str(error)


def test_removed_test_set_is_reported(tmp_path):
    directory = unpack_run("format-1", tmp_path)
    for path in directory.glob("data/test.*"):
        path.unlink()
    with capture_log() as log:
        Run(directory).verify_text_files()
    assert "test.*" in log.getvalue()


@pytest.mark.parametrize("has_job_list", [False, True])
@pytest.mark.parametrize("job_name", ["finetune/joint", "finetune/demo-en"])
def test_model_that_lost_its_result_is_not_trained_again(tmp_path, job_name, has_job_list):
    directory = unpack_run("format-1-placeholders", tmp_path)
    if has_job_list:
        train_stage(Run(directory), "finetune")
        shutil.rmtree(directory / "evaluate")
    (directory / job_name / "result.json").unlink()
    before = read_tree(directory / "finetune")
    with pytest.raises(LowresError, match=f"{job_name}/result.json is missing"):
        train_stage(Run(directory), "finetune")
    assert read_tree(directory / "finetune") == before
