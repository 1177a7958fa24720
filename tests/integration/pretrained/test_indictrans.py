"""IndicTrans2 against fairseq, against its authors' outputs, and on its real vocabularies."""

import os
import shutil

import pytest
import safetensors.torch
import tiny_models
import torch
from sacrebleu import corpus_chrf
from support import build_set_arguments, get_real_data_directory, run_cli

from lowres import LowresError
from lowres.config.sections import PretrainedModelConfig
from lowres.languages import find_language, get_directions
from lowres.pretrained.indictrans_network import load_network, save_network
from lowres.pretrained.seq2seq.indictrans_tokenizer import build_indictrans_tokenizer
from lowres.pretrained.sides import SOURCE, TARGET
from lowres.run.run import Run
from lowres.text.normalization import normalize_text
from lowres.text.orthography import Orthography

PAD_ID = 1


@pytest.mark.parametrize("distilled", [True, False])
def test_logits_match_fairseq_before_and_after_saving(tmp_path, distilled):
    fairseq_model = tiny_models.write_indictrans(tmp_path / "model", distilled)
    source, decoder_input = torch.randint(4, 60, (2, 3, 9))
    source[0, 5:] = PAD_ID
    mask = source != PAD_ID
    expected = fairseq_model(source, mask.sum(1), decoder_input)[0]
    save_network(load_network(tmp_path / "model"), tmp_path / "model", tmp_path)
    for directory in (tmp_path / "model", tmp_path):
        actual = load_network(directory)(source, mask, decoder_input_ids=decoder_input).logits
        torch.testing.assert_close(actual, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("style", ["1b", "distilled"])
def test_logits_and_beam_output_match_the_reference_implementation(style):
    directory = get_real_data_directory() / f"indictrans2/tiny-{style}-style"
    expected = safetensors.torch.load_file(directory / "golden.safetensors")
    model = load_network(directory)
    # The stored source is padded on the left.
    source = torch.stack([row.roll(-int((row == PAD_ID).sum())) for row in expected["x"]])
    logits = model(source, source != PAD_ID, decoder_input_ids=expected["y"]).logits
    torch.testing.assert_close(logits, expected["logits"], atol=1e-4, rtol=0)
    output = model.generate(source, attention_mask=source != PAD_ID, num_beams=5, max_length=12)
    assert output.tolist() == expected["gen"].tolist()


@pytest.fixture(scope="module")
def vocabulary_directory(build_once):
    archive = get_real_data_directory() / "indictrans2/vocabularies.tar.xz"
    return build_once(
        "indictrans2-vocabularies", lambda path: shutil.unpack_archive(archive, path, filter="data")
    )


def build_real_tokenizer(directory, direction):
    return build_indictrans_tokenizer(directory, direction, PretrainedModelConfig(), [[], []], 256)


def build_tokenizer_for_side(vocabulary_directory, code, side):
    """Return the tokenizer that has the language `code` on `side`."""
    from_english, into_english = get_directions(find_language(code))
    if side == TARGET:
        return build_real_tokenizer(vocabulary_directory / "en-indic", from_english)
    return build_real_tokenizer(vocabulary_directory / "indic-en", into_english)


def read_validation_lines(code):
    return (get_real_data_directory() / code / f"valid.{code}").read_text().splitlines()


@pytest.mark.parametrize("side", [SOURCE, TARGET])
@pytest.mark.parametrize("code", ["lus", "kha"])
def test_mizo_and_khasi_have_no_unknown_tokens_and_train_their_tags(
    vocabulary_directory, code, side
):
    tokenizer = build_tokenizer_for_side(vocabulary_directory, code, side)
    for line in read_validation_lines(code):
        assert "<unk>" not in tokenizer.encode_text(normalize_text(line), side), line
    assert tokenizer.template.trained_tokens[SOURCE] == [f"{code}_Latn"]


@pytest.mark.parametrize("code", ["as", "mni", "lus", "kha"])
def test_references_survive_the_round_trip(vocabulary_directory, code):
    tokenizer = build_tokenizer_for_side(vocabulary_directory, code, TARGET)
    lines = read_validation_lines(code)
    orthography = Orthography.learn(lines)
    outputs = [
        orthography.apply(tokenizer.decode(tokenizer.encode_text(normalize_text(line), TARGET)))
        for line in lines
    ]
    assert corpus_chrf(outputs, [lines]).score >= 97


def test_model_of_the_reverse_direction_is_refused(vocabulary_directory):
    _, into_english = get_directions(find_language("as"))
    with pytest.raises(LowresError, match="does not translate as-en"):
        build_real_tokenizer(vocabulary_directory / "en-indic", into_english)


def test_real_weights_translate_assamese(tmp_path):
    if not (model := os.environ.get("LOWRES_TEST_INDICTRANS2")):
        pytest.skip("LOWRES_TEST_INDICTRANS2 does not name the real model")
    options = ["--lang", "as", "--data", get_real_data_directory() / "as"]
    options += ["--recipe", "indictrans2-lora", "--model", model]
    options += build_set_arguments(
        "finetune.updates=2", "finetune.validations=1", "model.valid_pairs=50"
    )
    run_cli("prepare", tmp_path, *options)
    run_cli("finetune", tmp_path)
    for result in Run(tmp_path).load_training_results().values():
        assert result.initial_validation["chrf"] > 30
        assert result.valid_scores["chrf"] > 30
