"""Each family of translators, adapted to a language and a script that are new to it."""

from typing import NamedTuple

import peft
import pytest
import tiny_models
import torch
import transformers
from pretrained_support import (
    build_engine,
    build_loader,
    list_files_containing,
    load_card_translator,
    prepare_demo_run,
    train_job,
)
from sacrebleu import corpus_chrf
from support import read_log

from lowres.decoding.ct2_search import CTranslate2Search
from lowres.pretrained.dataset import Example, collate_examples
from lowres.pretrained.indictrans_network import load_network
from lowres.pretrained.seq2seq.ct2_conversion import write_ctranslate2
from lowres.pretrained.seq2seq.hf_search import HFGenerateSearch
from lowres.pretrained.seq2seq.indictrans_tokenizer import IndicTransTokenizer
from lowres.pretrained.seq2seq.loading import load_seq2seq_tokenizer
from lowres.pretrained.sides import SOURCE, TARGET
from lowres.pretrained.training_module import PretrainedTrainingModule
from lowres.pretrained.validation_sample import sample_validation_pairs
from lowres.stages.export import export_runs
from lowres.training.jobs import get_last_job
from lowres.utils.files import read_json


class ExpectedTemplate(NamedTuple):
    source_prefix: list[str] | None
    source_suffix: list[str]
    target_prefix: list[str]
    related_tag: str | None


EXPECTED_TEMPLATES = {
    "nllb": ExpectedTemplate(["eng_Latn"], ["</s>"], ["</s>", "demo_Beng"], "ben_Beng"),
    "m2m100": ExpectedTemplate(["__en__"], ["</s>"], ["</s>", "__demo__"], "__bn__"),
    "mbart50": ExpectedTemplate(["en_XX"], ["</s>"], ["</s>", "demo_XX"], "bn_IN"),
    "mbart25": ExpectedTemplate([], ["</s>", "en_XX"], ["demo_XX"], "en_XX"),
    "marian": ExpectedTemplate([">>demo<<"], ["</s>"], ["<pad>"], ">>ben<<"),
    "t5": ExpectedTemplate(None, ["</s>"], ["<pad>"], None),
    "madlad": ExpectedTemplate(["▁", "<2demo>"], ["</s>"], ["<unk>"], "<2bn>"),
    "indictrans": ExpectedTemplate(["eng_Latn", "demo_Beng"], ["</s>"], ["</s>"], "ben_Beng"),
}
SETTINGS = (
    "model.directions=from_english finetune.updates=30 finetune.validations=1 "
    "finetune.learning_rate=0.02 model.accumulation=1 model.valid_pairs=1 "
    "training.precision=fp32 decoding.beam=1"
)
PAIRS = tiny_models.PAIRS[:3]


class LastCheckpointModule(PretrainedTrainingModule):
    """Makes the last checkpoint the best, so that it equals the module's final weights."""

    def validate(self):
        return {"valid_loss": -self.num_updates}


@pytest.fixture(scope="module", params=EXPECTED_TEMPLATES)
def family(request):
    return request.param


@pytest.fixture(scope="module")
def run(family, tmp_path_factory, tiny_corpus):
    directory = tmp_path_factory.mktemp(family)
    if family == "indictrans":
        tiny_models.write_indictrans(directory / "base-model", distilled=True)
    else:
        tiny_models.write_translator(family, directory / "base-model")
    return prepare_demo_run(
        directory / "run", tiny_corpus, "seq2seq-lora", directory / "base-model", SETTINGS
    )


@pytest.fixture(scope="module")
def job(run):
    return get_last_job(run, run.directions[0])


@pytest.fixture(scope="module")
def tokenizer(run):
    return load_seq2seq_tokenizer(build_loader(run).tokenizer_directory, run.directions[0])


@pytest.fixture(scope="module")
def trained_module(run, job):
    return train_job(run, job, LastCheckpointModule)


@pytest.fixture(scope="module")
def merged_model(run, job, trained_module):
    return build_loader(run).load_merged_model(job)


def build_inputs(tokenizer, vocabulary=None):
    """Return a batch of PAIRS, with the ids of `vocabulary` or else those of `tokenizer`."""
    source_ids, target_ids = [vocabulary] * 2 if vocabulary else tokenizer.vocabularies
    examples = [
        Example(
            [source_ids[token] for token in tokenizer.encode_source(source)],
            [target_ids[token] for token in tokenizer.encode_target(target)],
            1,
        )
        for source, target in PAIRS
    ]
    return collate_examples(examples, source_ids[tokenizer.template.pad_token]).inputs


def test_new_tag_is_initialized_from_a_related_tag(family, run, tokenizer):
    expected = EXPECTED_TEMPLATES[family]
    assert tokenizer.template.source_suffix == expected.source_suffix
    assert tokenizer.template.target_prefix == expected.target_prefix
    if expected.related_tag:
        assert tokenizer.template.source_prefix == expected.source_prefix
        new_tag = next(t for t in expected.source_prefix + expected.target_prefix if "demo" in t)
        embeddings = build_loader(run).load_base_model().get_encoder().embed_tokens.weight
        token_ids = tokenizer.convert_to_ids([new_tag, expected.related_tag], SOURCE)
        assert torch.equal(*embeddings[token_ids])


def test_new_script_survives_encoding_and_decoding(run, tokenizer):
    for line in run.read_text("train", run.language)[:50]:
        assert tokenizer.decode(tokenizer.encode_text(line, TARGET)) == line


def test_special_token_in_the_input_stays_text(tokenizer):
    assert "</s>" not in tokenizer.encode_text("a </s> b", SOURCE)


def test_training_lowers_the_loss_and_changes_the_new_rows(run, job, trained_module):
    losses = [entry["loss"] for entry in read_log(run.directory, job.name)]
    assert losses[-1] < 0.9 * losses[0]
    assert len(trained_module.model.rows) > 0
    assert all(rows.change.any() for rows in trained_module.model.rows)


def test_merged_model_and_peft_adapter_match_the_trained_model(
    run, job, tokenizer, trained_module, merged_model
):
    inputs = build_inputs(tokenizer)
    adapter_model = peft.PeftModel.from_pretrained(
        build_loader(run).load_base_model(), run.layout.get_job(job.name).adapter
    )
    assert adapter_model.peft_config["default"].r == 32
    expected = trained_module.model.eval()(**inputs)
    for model in (merged_model, adapter_model.eval()):
        torch.testing.assert_close(model(**inputs).logits, expected, atol=2e-3, rtol=1e-3)


def test_ctranslate2_matches_transformers(tokenizer, merged_model, tmp_path):
    sources = [tokenizer.encode_source(source) for source, _ in PAIRS]
    write_ctranslate2(merged_model, tokenizer, tmp_path, quantize=False)
    actual, expected = (
        [nbest[0].pieces[:12] for nbest in search.generate(sources, 1)]
        for search in (
            CTranslate2Search(tmp_path, tokenizer),
            HFGenerateSearch(merged_model, tokenizer),
        )
    )
    assert actual == expected


@pytest.fixture(scope="module")
def exports(run, trained_module, tmp_path_factory):
    """The exported directory, by format."""
    return {
        export_format: export_runs([run], export_format, tmp_path_factory.mktemp(export_format))[0]
        for export_format in ("huggingface", "ctranslate2")
    }


def test_model_card_gives_the_methods_and_the_score_of_its_code(family, run, exports):
    cards = [(directory / "README.md").read_text() for directory in exports.values()]
    assert all("- LoRA" in card for card in cards)
    if family == "indictrans":
        assert all(r"eng\_Latn demo\_Beng" in card for card in cards)
        assert all("have not been scored" in card for card in cards)
        assert all((directory / "dict.SRC.json").exists() for directory in exports.values())
        return
    direction = run.directions[0]
    lines = sample_validation_pairs(run.layout.data, run.language, 1)
    (source,) = lines[direction.source]
    hypotheses = [load_card_translator(directory)(source) for directory in exports.values()]
    assert hypotheses[0][:10] == hypotheses[1][:10]
    if family not in ("t5", "madlad"):  # After so few updates, these output only spaces.
        assert not hypotheses[0].isascii()
    for card, hypothesis in zip(cards, hypotheses, strict=True):
        chrf = corpus_chrf([hypothesis], [lines[direction.target]]).score
        assert f"chrF {chrf:.1f} on 1 validation pairs" in card


def test_exported_weights_match_the_merged_model(family, tokenizer, merged_model, exports):
    directory = exports["huggingface"]
    if family == "indictrans":
        inputs = build_inputs(tokenizer)
        actual = load_network(directory)(**inputs).logits
        torch.testing.assert_close(actual, merged_model(**inputs).logits)
        return
    exported_tokenizer = transformers.AutoTokenizer.from_pretrained(directory)
    vocabulary = exported_tokenizer.get_vocab()
    exported_model = transformers.AutoModelForSeq2SeqLM.from_pretrained(directory)
    tokens = list(tokenizer.vocabularies[TARGET])
    actual = exported_model(**build_inputs(tokenizer, vocabulary)).logits
    expected = merged_model(**build_inputs(tokenizer)).logits
    torch.testing.assert_close(
        actual[..., [vocabulary[token] for token in tokens]],
        expected[..., tokenizer.convert_to_ids(tokens, TARGET)],
    )


def test_exported_tokenizer_keeps_added_characters_inside_their_words(
    family, run, tokenizer, exports
):
    line = f"the doকg {tiny_models.FOREIGN_LINES[0]}"
    for directory in exports.values():
        if family == "indictrans":
            exported = IndicTransTokenizer(directory, tokenizer.template, run.directions[0])
            assert exported.encode_text(line, TARGET) == tokenizer.encode_text(line, TARGET)
            continue
        exported = transformers.AutoTokenizer.from_pretrained(directory)
        assert exported.tokenize(line) == tokenizer.encode_text(line, SOURCE)
        assert exported.decode(exported.encode(line), skip_special_tokens=True) == line


def test_shared_files_have_no_local_path(run, job, exports):
    adapter_directory = run.layout.get_job(job.name).adapter
    config = read_json(adapter_directory / "adapter_config.json")
    assert config["base_model_name_or_path"] == "base-model"
    for directory in (adapter_directory, *exports.values()):
        assert list_files_containing(directory, str(run.directory.parent.parent)) == []


def test_activation_checkpointing_does_not_change_the_updates(run, job):
    weights = []
    for checkpointing in (False, True):
        recipe = run.recipe.model_copy(deep=True)
        recipe.model.checkpointing = checkpointing
        engine = build_engine(run, job, recipe)
        engine.train_step()
        engine.train_step()
        weights.append(engine.get_trained_weights())
    torch.testing.assert_close(*weights)
