"""Model names, language tags, and the models and settings that are refused."""

import json
from pathlib import Path

import pytest

from lowres import LowresError
from lowres.config.loader import load_recipe
from lowres.config.sections import PretrainedModelConfig
from lowres.languages import find_language, get_directions
from lowres.pretrained.hub import check_model_type
from lowres.pretrained.model_names import get_model_name
from lowres.pretrained.seq2seq.language_tags import LanguageTag, find_tag


def get_names_by_direction(name):
    settings = PretrainedModelConfig(name=name)
    directions = get_directions(find_language("ga"))
    return tuple(get_model_name(settings, direction) for direction in directions)


@pytest.mark.parametrize(
    "names",
    [
        ("ai4bharat/indictrans2-en-indic-1B", "ai4bharat/indictrans2-indic-en-1B"),
        ("Helsinki-NLP/opus-mt-en-ga", "Helsinki-NLP/opus-mt-ga-en"),
        (
            "Helsinki-NLP/opus-mt-tc-big-en-cat_oci_spa",
            "Helsinki-NLP/opus-mt-tc-big-cat_oci_spa-en",
        ),
        ("opus-mt-tc-bible-big-deu_eng_fra-cel", "opus-mt-tc-bible-big-cel-deu_eng_fra"),
        ("models/opus-mt_tiny_eng-fra", "models/opus-mt_tiny_fra-eng"),
        ("opus-tatoeba-en-ja", "opus-tatoeba-ja-en"),
        ("opus-mt-en-ROMANCE-v2", "opus-mt-ROMANCE-en-v2"),
        ("opus-mt-mul-mul", "opus-mt-mul-mul"),
        ("open-indic", "open-indic"),
        ("my-en-indic/nllb", "my-en-indic/nllb"),
    ],
)
def test_either_name_determines_both_models(names):
    for name in names:
        assert get_names_by_direction(name) == names
        assert tuple(map(Path, get_names_by_direction(f"{name}/"))) == tuple(map(Path, names))


def test_indic_to_indic_model_is_refused_by_its_name():
    with pytest.raises(LowresError, match="only between Indic languages"):
        get_names_by_direction("ai4bharat/indictrans2-indic-indic-1B")


@pytest.mark.parametrize(
    ("model_type", "message"),
    [("RotaryIndicTrans", "RoPE"), ("custom", "remote code"), ("llama", "llm-interface")],
)
def test_unsupported_model_type_is_refused(tmp_path, model_type, message):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": model_type}))
    with pytest.raises(LowresError, match=message):
        check_model_type(str(tmp_path), is_language_model=False)


@pytest.mark.parametrize(
    ("language", "vocabulary", "expected"),
    [
        # lowres's abbreviation mn is Manipuri, whereas the tag __mn__ is Mongolian.
        ("mn", "__en__ __mn__ __bn__ __ga__", LanguageTag("__mni__", "__bn__")),
        ("ga", "__en__ __mn__ __bn__ __ga__", LanguageTag("__ga__")),
        ("kh", "eng_Latn lus_Latn mni_Beng", LanguageTag("kha_Latn", "lus_Latn")),
        ("mtei", "eng_Latn lus_Latn mni_Beng", LanguageTag("mni_Mtei", "mni_Beng")),
    ],
)
def test_language_gets_its_tag_or_a_related_tag(language, vocabulary, expected):
    assert find_tag(find_language(language), vocabulary.split()) == expected


@pytest.mark.parametrize(
    ("recipe", "setting", "message"),
    [
        ("cpu", "model.name=t5", "trains from scratch"),
        ("cpu", "finetune.weights=lora", "finetune.weights would have no effect"),
        ("seq2seq-lora", "finetune.r_drop=1", "finetune.r_drop would have no effect"),
        ("seq2seq-lora", "finetune.weights=interface", "all, lora or ia3"),
        ("llm-interface", "decoding.rerank=mbr", "decoding.rerank is none"),
    ],
)
def test_setting_of_a_different_backend_is_refused(recipe, setting, message):
    with pytest.raises(LowresError, match=message):
        load_recipe(recipe, [setting])
