"""The defaults of a run that continues another."""

import pytest

from lowres import LowresError
from lowres.config.loader import load_recipe
from lowres.corpus.data_paths import DataPaths
from lowres.languages import find_language
from lowres.run.records import AncestorRecord, RunRecord
from lowres.stages.continued_recipe import PARENT_RECIPE, build_continued_recipe
from lowres.stages.prepare_request import PrepareRequest

COUNTS = ["pretrain.updates=50", "joint.updates=900", "finetune.updates=50", "network.width=128"]


def make_ancestor(requested, resolved=None):
    record = RunRecord(
        format=1, language=find_language("lus"), requested_recipe=requested.model_dump(mode="json")
    )
    return AncestorRecord.model_construct(
        record=record, recipe=(resolved or requested).model_dump(mode="json")
    )


@pytest.fixture
def parent():
    return make_ancestor(load_recipe("cpu", ["updates=1050"]), load_recipe("cpu", COUNTS))


def build_recipe(ancestors, *overrides, name=PARENT_RECIPE, language="mz", **options):
    request = PrepareRequest(language, DataPaths(), overrides=overrides, **options)
    return build_continued_recipe(name, ancestors, request)


@pytest.mark.parametrize("name", [PARENT_RECIPE, "cpu", "gpu", "demo"])
def test_size_is_the_parents_and_pretraining_is_off(parent, name):
    recipe = build_recipe([parent], name=name)
    assert (recipe.network.layers, recipe.network.width) == (4, 128)
    assert "network.width" not in recipe.auto
    assert not recipe.pretrain.is_enabled


def test_learning_rate_is_lowered_once_in_a_chain(parent):
    child = build_recipe([parent])
    grandchild = build_recipe([parent, make_ancestor(child)])
    assert child.joint.learning_rate < load_recipe("cpu").joint.learning_rate
    assert grandchild.joint.learning_rate == child.joint.learning_rate


def test_another_language_keeps_the_learning_rate(parent):
    recipe = build_recipe([parent], language="mjw")
    assert recipe.joint.learning_rate == load_recipe("cpu").joint.learning_rate


@pytest.mark.parametrize("budget", ["updates=200", "minutes=2.5"])
def test_new_budget_replaces_the_parents_update_counts(budget):
    recipe = build_recipe([make_ancestor(load_recipe("cpu", [*COUNTS, "updates=9"]))], budget)
    assert (recipe.joint.updates, recipe.finetune.updates) == (None, None)
    assert recipe.joint.share == pytest.approx(9 * recipe.finetune.share)
    assert recipe.updates == (200 if budget.startswith("updates") else None)


def test_keys_of_a_recipe_file_replace_the_defaults(parent, tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_text("extends: cpu\njoint: {learning_rate: 1.0e-5}\nfinetune: {updates: 3}")
    recipe = build_recipe([parent], name=str(path))
    assert (recipe.joint.learning_rate, recipe.finetune.updates) == (1e-5, 3)


def test_small_learning_rate_survives_the_override_syntax():
    parent = make_ancestor(load_recipe("cpu", ["joint.learning_rate=2.0e-5"]))
    assert build_recipe([parent]).joint.learning_rate == 1e-5


def test_final_fit_has_half_the_parents_updates(parent):
    recipe = build_recipe([parent], train_on_valid=True)
    assert (recipe.joint.updates, recipe.finetune.updates) == (450, 25)


def test_another_size_is_refused(parent):
    with pytest.raises(LowresError, match="network.layers must be 4, not 2"):
        build_recipe([parent], "network.layers=2")


def test_pretrained_recipe_is_refused(parent):
    with pytest.raises(LowresError, match="from-scratch recipe"):
        build_recipe([parent], name="seq2seq-lora")
