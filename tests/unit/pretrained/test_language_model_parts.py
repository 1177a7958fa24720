"""The probe, vocabulary expansion, prompts and prefix caching of language models."""

import random

import pytest
import tiny_models
import torch
from tiny_models import ENGLISH_LINES, FOREIGN_LINES

from lowres.config.sections import LoraConfig
from lowres.languages import find_language, get_directions
from lowres.pretrained.adaptation import TrainableModel
from lowres.pretrained.base_model import add_embedding_rows, load_released_model
from lowres.pretrained.dataset import collate_examples
from lowres.pretrained.llm.layer_selection import choose_blocks, format_blocks
from lowres.pretrained.llm.likelihood import compute_bits_per_byte
from lowres.pretrained.llm.prefix_cache import SUPPORTED_MODEL_TYPES, decode_greedy
from lowres.pretrained.llm.probe import run_probe
from lowres.pretrained.llm.prompts import PromptTemplate
from lowres.pretrained.llm.vocabulary_expansion import expand_vocabulary

# The shape of the accuracy curve of Tran et al. (2024), over 41 layers.
PAPER_CURVE = [0.01, 0.01, 0.02, 0.02, 0.03, 0.04, 0.05, 0.07]
PAPER_CURVE += [0.3, 0.45, *[0.5] * 25, 0.45, 0.4, 0.3, 0.07, 0.04, 0.02]


@pytest.fixture(scope="module")
def tokenizer():
    return tiny_models.build_llm_tokenizer("bytes")


@pytest.mark.parametrize("probe", ["paper", "centred"])
def test_paper_curve_selects_the_paper_blocks(probe):
    selection = choose_blocks(PAPER_CURVE, probe)
    assert len(PAPER_CURVE) == 41
    assert not selection.is_flat
    assert format_blocks(selection.blocks) == "0-7 and 37-39"


@pytest.mark.parametrize("probe", ["paper", "centred"])
@pytest.mark.parametrize("curve", [[0.02, 0.03] * 5 + [0.02], [0.9] * 11, [0] * 11])
def test_flat_curve_falls_back_to_the_paper_proportions(probe, curve):
    selection = choose_blocks(curve, probe)
    assert selection.is_flat
    assert selection.blocks == [0, 1, 9]


def test_probe_retrieves_aligned_sentences_but_not_shifted_sentences(tokenizer):
    model = tiny_models.build_causal_model("llama", len(tokenizer))
    lines = ENGLISH_LINES[:50]
    variants = [f"{line} the" for line in lines]
    aligned, shifted = (
        run_probe(model, tokenizer, list(zip(lines, queries, strict=True)), "centred").accuracy
        for queries in (variants, variants[1:] + variants[:1])
    )
    assert len(aligned["paper"]) == 3
    assert min(aligned["centred"]) > 0.8
    assert max(shifted["centred"]) < 0.1


@pytest.mark.parametrize("style", ["bytes", "sentencepiece", "unigram"])
def test_expansion_shortens_foreign_text_and_preserves_english(style, tmp_path):
    original = tiny_models.build_llm_tokenizer(style)
    expanded, initializers = expand_vocabulary(original, FOREIGN_LINES[:200], ENGLISH_LINES, 100)
    expanded.save_pretrained(tmp_path)
    expanded = type(expanded).from_pretrained(tmp_path)
    assert sorted(initializers) == list(range(len(original), len(original) + 100))
    assert expanded(ENGLISH_LINES)["input_ids"] == original(ENGLISH_LINES)["input_ids"]

    held_out_lines = FOREIGN_LINES[200:]
    before = original(held_out_lines, add_special_tokens=False)["input_ids"]
    after = expanded(held_out_lines, add_special_tokens=False)["input_ids"]
    assert sum(map(len, after)) < 0.8 * sum(map(len, before))
    assert expanded.batch_decode(after) == held_out_lines
    decomposed = [
        [part for token_id in ids for part in initializers.get(token_id, [token_id])]
        for ids in after
    ]
    assert decomposed == before

    model = tiny_models.build_causal_model("llama", len(original))
    expected_row = model.get_input_embeddings().weight[initializers[max(initializers)]].mean(0)
    add_embedding_rows(model, [{}, initializers])
    torch.testing.assert_close(model.get_input_embeddings().weight[-1], expected_row)
    assert model(torch.tensor(after[:1])).logits.shape[-1] == len(expanded)


@pytest.mark.parametrize("model_type", SUPPORTED_MODEL_TYPES)
@pytest.mark.parametrize("prefix_length", [0, 20])
def test_prefix_cache_matches_generate(model_type, prefix_length):
    model = tiny_models.build_causal_model(model_type, 60)
    rng = random.Random(0)
    prefix = rng.choices(range(1, 60), k=prefix_length)
    prompts = [prefix + rng.choices(range(1, 60), k=rng.randint(1, 9)) for _ in range(6)]
    max_lengths = [rng.randint(1, 12) for _ in prompts]
    stop_ids = [3, 4, 5]
    expected = [
        model.generate(
            torch.tensor([ids]), max_new_tokens=max_length, eos_token_id=stop_ids, do_sample=False
        )[0, len(ids) :].tolist()
        for ids, max_length in zip(prompts, max_lengths, strict=True)
    ]
    assert decode_greedy(model, prompts, max_lengths, stop_ids) == expected


def test_irish_prompt_matches_the_paper_and_only_the_target_has_labels(tokenizer):
    direction, _ = get_directions(find_language("ga"))
    template = PromptTemplate(tokenizer, direction, [("mumps", "na leicní")])
    assert template.format_prompt("a {x}") == (
        "Aistrigh Béarla go Gaeilge:\n\nBéarla: mumps\nGaeilge: na leicní\nBéarla: a {x}\nGaeilge:"
    )
    labels = collate_examples([template.build_example("cat <|endoftext|>", "cat")], 0).labels[0]
    assert tokenizer.decode(labels[labels >= 0]) == " cat\n"
    assert tokenizer.eos_token_id not in template.encode_prompt("<|endoftext|>")


def test_uniform_model_needs_log2_of_the_vocabulary_size_per_byte(tokenizer):
    model = tiny_models.build_causal_model("llama", 512)
    model.lm_head.weight.data.zero_()
    assert compute_bits_per_byte(model, tokenizer, ["কখগ", "টড"]) == pytest.approx(9)


def test_new_tokens_train_in_the_per_layer_embeddings_of_gemma_4(tmp_path):
    model = tiny_models.build_causal_model(
        "gemma4_text", 60, vocab_size_per_layer_input=60, hidden_size_per_layer_input=4
    )
    add_embedding_rows(model, [{}, {60: [3, 4]}])
    initial_row = model.model.embed_tokens_per_layer.weight[60].clone()
    trainable_model = TrainableModel(model, "reasoning", LoraConfig(), [[], [60]], [0]).eval()
    ids = torch.tensor([[5, 60, 7]])
    trainable_model(input_ids=ids).square().sum().backward()
    torch.optim.Adam(trainable_model.get_trainable_parameters().values(), lr=0.01).step()
    expected = trainable_model(input_ids=ids)

    trainable_model.merge_weights().save_pretrained(tmp_path)
    reloaded = load_released_model(tmp_path, is_language_model=True)
    assert not torch.equal(reloaded.model.embed_tokens_per_layer.weight[60], initial_row)
    torch.testing.assert_close(reloaded(ids).logits, expected, atol=1e-4, rtol=1e-4)
