import pytest

from lowres.config.loader import load_recipe
from lowres.config.schema import Recipe
from lowres.run import methods
from lowres.run.methods import list_recipe_methods


@pytest.mark.parametrize(
    ("setting", "phrase"),
    [
        ("extra.carry=0.5", "placeholder masking"),
        ("extra.short=0.5", "data augmentation"),
        ("joint.guidance=1", "guided alignment"),
        ("joint.r_drop=2", "R-Drop (weight 2)"),
        ("finetune.subword_dropout=0.1", "BPE-dropout (0.1)"),
        ("pretrain.share=1", "denoising pretraining"),
        ("backtranslate.share=1", "back-translation"),
        ("decoding.rare_words=4", "look-up of rare words"),
        ("decoding.rerank=mbr", "minimum Bayes risk"),
    ],
)
def test_a_method_is_listed_only_when_enabled(tmp_path, setting, phrase):
    path = tmp_path / "plain.yaml"
    path.write_text(Recipe.model_validate({"joint": {"share": 1}}).to_yaml())
    assert phrase not in "; ".join(list_recipe_methods(load_recipe(str(path))))
    assert phrase in "; ".join(list_recipe_methods(load_recipe(str(path), [setting])))


def test_settings_of_a_disabled_phase_are_not_listed():
    recipe = Recipe.model_validate({"backtranslate": {"guidance": 1}, "pretrain": {"r_drop": 1}})
    assert list_recipe_methods(recipe) == list_recipe_methods(Recipe())


def test_a_setting_without_a_phrase_is_listed_by_its_key(monkeypatch):
    monkeypatch.delitem(methods._METHOD_TEMPLATES, "extra.short")
    assert "extra.short=0.5" in list_recipe_methods(
        Recipe.model_validate({"extra": {"short": 0.5}})
    )
