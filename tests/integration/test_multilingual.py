"""Multilingual runs, and settings that `prepare` derives from the corpus."""

import pytest
import torch
from in_process import prepare_demo_run, train_in_process
from support import build_set_arguments, load_weights, run_cli, write_text_lines

from lowres import LowresError, Translator
from lowres.config.auto_values import choose_vocabulary_size
from lowres.config.loader import apply_overrides, load_recipe
from lowres.languages import ENGLISH
from lowres.run.layout import JOINT_JOB
from lowres.run.run import open_runs
from lowres.scratch.data.mixing import compute_temperature_sizes
from lowres.text.vocabulary import Vocabulary

AUTO_OVERRIDES = ["network.pieces=auto", "network.width=auto", "joint.dropout=auto"]
BENGALI_TO_DEVANAGARI = {code_point: code_point - 0x80 for code_point in range(0x980, 0xA00)}


@pytest.fixture
def data_options(tiny_corpus, tmp_path):
    """Assamese and Bodo corpora. The Bodo training pairs include the Assamese validation set."""

    def read_corpus_file(name):
        return (tiny_corpus / name).read_text().splitlines()

    for split in ("train", "valid"):
        write_text_lines(tmp_path / f"as/{split}.en", read_corpus_file(f"{split}.en"))
        write_text_lines(tmp_path / f"as/{split}.as", read_corpus_file(f"{split}.demo"))
    for source_code, code in (("en", "en"), ("demo", "bodo")):
        lines = read_corpus_file(f"train.{source_code}")[:200]
        lines += read_corpus_file(f"valid.{source_code}")
        lines = [line.translate(BENGALI_TO_DEVANAGARI) for line in lines]
        write_text_lines(tmp_path / f"bodo/train.{code}", lines)
    return ["--data", tmp_path / "as", "--data", tmp_path / "bodo"]


@pytest.mark.parametrize(
    "overrides", ["", "joint.guidance=1 network.heads=4 network.layers=2 network.width=64"]
)
def test_two_languages_share_a_model_without_leakage(
    data_options, tiny_recipe, tmp_path, overrides
):
    directory = tmp_path / "run"
    settings = ["language=null", "joint.updates=300", "joint.validations=1", *overrides.split()]
    options = ["--lang", "Assamese,brx", *data_options, "--recipe", tiny_recipe]
    options += build_set_arguments(*settings)
    headings = ["Assamese (as):", "Bodo (bodo):"]
    prepare_log = run_cli("prepare", directory, *options).stderr
    training_log = train_in_process(directory)
    process = run_cli("train", directory, *options)
    assert "already prepared" in process.stderr
    for output in (prepare_log, training_log, process.stdout):
        assert [line for line in output.splitlines() if line in headings] == headings

    assamese, bodo = open_runs(directory)
    assert set(bodo.read_text("train", ENGLISH)).isdisjoint(assamese.read_text("valid", ENGLISH))
    torch.testing.assert_close(
        load_weights(assamese.directory, JOINT_JOB), load_weights(bodo.directory, JOINT_JOB)
    )
    joint_models = [run.layout.get_job(JOINT_JOB).best_checkpoint for run in (assamese, bodo)]
    assert joint_models[0].samefile(joint_models[1])
    translator = Translator(directory)
    for run in (assamese, bodo):
        (hypothesis,) = translator.translate(["The king helps the queen."], run.language.code)
        assert run.language.count_script_characters(hypothesis) > len(hypothesis) / 2
    sources = bodo.read_text("valid", bodo.language)[:1]
    (hypothesis,) = translator.translate(sources, "en", source="brx")
    assert ENGLISH.count_script_characters(hypothesis) > len(hypothesis) / 2
    with pytest.raises(LowresError, match="--from"):
        translator.translate(["x"], "en")
    assert "other languages" in run_cli("prepare", directory, "--lang", "as,mni", fails=True).stderr


@pytest.mark.parametrize(("temperature", "expected"), [(1, [100, 3200]), (5, [100, 200])])
def test_temperature_balances_the_languages(temperature, expected):
    assert compute_temperature_sizes([100, 3200], temperature) == expected


@pytest.mark.parametrize(("updates", "width", "dropout"), [(5, 32, 0), (2000, 32, 0.3)])
def test_auto_sizes_follow_the_corpus_and_the_budget(
    tiny_corpus, tiny_recipe, tmp_path, updates, width, dropout
):
    overrides = [*AUTO_OVERRIDES, f"joint.updates={updates}"]
    run = prepare_demo_run(tmp_path, tiny_corpus, tiny_recipe, *overrides)
    assert run.recipe.network.width == width
    assert run.recipe.joint.dropout == dropout
    assert run.recipe.auto == []
    assert run.recipe.network.pieces == len(Vocabulary(run.data).pieces) == 4000


def test_explicit_value_replaces_auto():
    recipe = apply_overrides(load_recipe("cpu", AUTO_OVERRIDES), ["joint.dropout=0.2"])
    assert "joint.dropout" not in recipe.auto
    assert {"network.pieces", "network.width"} <= set(recipe.auto)


@pytest.mark.parametrize(("common_count", "expected"), [(0, 4000), (7400, 7500), (20_000, 8000)])
def test_vocabulary_has_a_piece_for_each_common_word(common_count, expected):
    common_words = [f"common{index}" for index in range(common_count)]
    rare_words = [f"rare{index}" for index in range(3000)]
    assert choose_vocabulary_size(common_words * 10 + rare_words * 9) == expected
