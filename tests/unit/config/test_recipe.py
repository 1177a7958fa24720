import pytest
from support import ROOT

from lowres import LowresError
from lowres.config.fields import collect_fields
from lowres.config.loader import load_recipe
from lowres.config.reference import format_markdown, list_settings
from lowres.config.schema import Recipe
from lowres.languages import BUILTIN_LANGUAGES, find_language


@pytest.mark.parametrize(
    "name", ["auto", *(path.stem for path in (ROOT / "recipes").glob("*.yaml"))]
)
def test_every_recipe_loads_and_round_trips_through_yaml(name, tmp_path):
    recipe = load_recipe(name)
    (tmp_path / "stored.yaml").write_text(recipe.to_yaml())
    assert load_recipe(str(tmp_path / "stored.yaml")) == recipe


def test_the_paper_recipes_differ_only_in_their_objective():
    denoise = load_recipe("paper-denoise")
    causal = load_recipe("paper-clm")
    assert denoise.diff_settings(causal) == ["pretrain.objective: denoising -> causal_lm"]
    assert dict(causal.network) == {
        "pieces": 8000,
        "layers": 4,
        "width": 512,
        "ffn": 4096,
        "heads": 8,
    }


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("network.layer=3", r"network.layer: no such setting \(did you mean network.layers\?"),
        ("beam=3", "did you mean decoding.beam"),
        ("minutes=-1", "minutes"),
        ("minutes=.inf", "minutes"),
        ("network.heads=7", "multiple"),
        ("minutes", "key=value"),
        ("language.script=Elvish", "not a Unicode script"),
    ],
)
def test_invalid_setting_is_named_in_the_error(setting, message):
    with pytest.raises(LowresError, match=message):
        load_recipe("cpu", [setting])


def test_language_is_resolved_by_alias_or_configured_script():
    assert {find_language(name).code for name in ("mz", "LUS", "Mizo")} == {"lus"}
    assert find_language("mni_mtei").script == "Meetei_Mayek"
    assert len(BUILTIN_LANGUAGES) == 13
    santali = load_recipe("cpu", ["language.script=Olck"]).find_language("sat")
    assert (santali.code, santali.count_script_characters("ᱥᱟᱱ abc")) == ("sat", 3)
    with pytest.raises(LowresError, match="language.script"):
        find_language("sat")


def test_every_setting_has_a_description():
    assert [key for key, field in collect_fields(Recipe).items() if not field.description] == []


def test_settings_page_matches_the_schema():
    table = "\n".join(format_markdown(list_settings()))
    assert table in (ROOT / "docs/settings.md").read_text(), "Run `make docs`."


def test_settings_of_a_recipe_omit_unused_keys():
    values = {setting.key: setting.value for setting in list_settings(load_recipe("llm-paper"))}
    assert values["model.new_tokens"] == 10000
    assert "network.width" not in values
    assert "model.tag" not in values


def test_unused_setting_is_rejected():
    with pytest.raises(LowresError, match="finetune.epochs would have no effect"):
        load_recipe("cpu", ["finetune.epochs=2"])
