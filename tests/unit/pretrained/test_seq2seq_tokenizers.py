"""The tags and added characters of translators' tokenizers."""

import json

import pytest
import tiny_models

from lowres import LowresError
from lowres.config.sections import PretrainedModelConfig
from lowres.languages import find_language, get_directions
from lowres.pretrained.seq2seq.hf_tokenizer import build_hf_tokenizer
from lowres.pretrained.seq2seq.indictrans_tokenizer import build_indictrans_tokenizer
from lowres.pretrained.sides import SOURCE

FROM_ENGLISH, INTO_ENGLISH = get_directions(find_language("lus"))


def build_tokenizer(directory, direction=FROM_ENGLISH, lines=(), **settings):
    config = PretrainedModelConfig(name=str(directory), **settings)
    return build_hf_tokenizer(directory, direction, config, [lines, lines])


def test_bilingual_marian_model_cannot_start_both_directions(tmp_path):
    directory = tiny_models.write_translator("marian", tmp_path)
    path = directory / "vocab.json"
    path.write_text(path.read_text().replace(">>", "").replace("<<", "-"))
    with pytest.raises(LowresError, match="single direction"):
        build_tokenizer(directory)
    assert build_tokenizer(directory, directions="from_english").template.source_prefix == []


@pytest.mark.parametrize("direction", [FROM_ENGLISH, INTO_ENGLISH])
def test_indic_to_indic_model_is_refused_by_its_vocabulary(tmp_path, direction):
    model, scored_pieces = tiny_models.train_sentencepiece(tuple(tiny_models.FOREIGN_LINES))
    tokens = ["eng_Latn", "lus_Latn", *(piece for piece, _ in scored_pieces)]
    for suffix in ("SRC", "TGT"):
        (tmp_path / f"model.{suffix}").write_bytes(model)
        dictionary = {token: index for index, token in enumerate(tokens)}
        (tmp_path / f"dict.{suffix}.json").write_text(json.dumps(dictionary))
    with pytest.raises(LowresError, match="does not translate"):
        build_indictrans_tokenizer(tmp_path, direction, PretrainedModelConfig(), [[], []], 256)


@pytest.mark.parametrize(
    ("direction", "settings", "tag"),
    [
        (FROM_ENGLISH, {}, "<2lus>"),
        (INTO_ENGLISH, {}, "<2en>"),
        (FROM_ENGLISH, {"tag": "<2bn>"}, "<2bn>"),
    ],
)
def test_madlad_source_starts_with_the_target_tag(tmp_path, direction, settings, tag):
    directory = tiny_models.write_translator("madlad", tmp_path)
    tokenizer = build_tokenizer(directory, direction, **settings)
    expected = tokenizer.backend(f"{tag} the king")["input_ids"]
    assert tokenizer.convert_to_ids(tokenizer.encode_source("the king"), SOURCE) == expected
    assert tag not in tokenizer.encode_text(f"a {tag} b", SOURCE)


def test_tag_for_a_model_without_tags_is_refused(tmp_path):
    with pytest.raises(LowresError, match="has no language tags"):
        build_tokenizer(tiny_models.write_translator("t5", tmp_path), tag="<2lus>")
