"""Untrained Hugging Face models of each family, with real classes and file layouts, but tiny."""

import io
import json
import random
from functools import cache
from types import SimpleNamespace

import safetensors.torch
import sentencepiece
import tokenizers
import torch
import transformers

from lowres.experiments.demo_corpus import generate_sentence_pair

_rng = random.Random(0)
PAIRS = [generate_sentence_pair(_rng) for _ in range(300)]
ENGLISH_LINES = [english for english, _ in PAIRS] + [
    "Translate English to the made-up demo language:"
]
FOREIGN_LINES = [foreign for _, foreign in PAIRS]
_STACK_NAMES = ("encoder", "decoder")
_BART_SIZES = {
    "d_model": 32,
    "max_position_embeddings": 128,
    "init_std": 0.2,
    **{
        f"{stack}_{name}": size
        for stack in _STACK_NAMES
        for name, size in {"layers": 1, "attention_heads": 2, "ffn_dim": 64}.items()
    },
}
_FAIRSEQ_SPECIAL_TOKENS = ["<s>", "<pad>", "</s>", "<unk>"]
# The released M2M100 has rows for 100 language tags and 8 filler tokens after its vocabulary.
_M2M100_EXTRA_ROW_COUNT = 108


@cache
def train_sentencepiece(lines):
    """Return the serialized model of the tuple `lines`, and its ordinary pieces with scores."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines),
        model_writer=model,
        vocab_size=200,
        hard_vocab_limit=False,
        character_coverage=1,
        minloglevel=2,
        num_threads=1,
    )
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    scored_pieces = [
        (processor.id_to_piece(index), processor.get_score(index))
        for index in range(3, len(processor))
    ]
    return model.getvalue(), scored_pieces


def _train_bpe(pre_tokenizer, special_tokens, alphabet=()):
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizer
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=500,
        special_tokens=special_tokens,
        initial_alphabet=list(alphabet),
        show_progress=False,
    )
    tokenizer.train_from_iterator(ENGLISH_LINES, trainer)
    model = json.loads(tokenizer.to_str())["model"]
    return {"vocab": model["vocab"], "merges": list(map(tuple, model["merges"]))}


def _add_zero_scores(tokens):
    return [(token, 0.0) for token in tokens]


def _build_translator_tokenizer(family, directory):
    """Return a tokenizer whose vocabulary has only English characters."""
    model, scored_pieces = train_sentencepiece(tuple(ENGLISH_LINES))
    unigram_vocabulary = _add_zero_scores(_FAIRSEQ_SPECIAL_TOKENS) + scored_pieces
    match family:
        case "t5":
            return transformers.T5Tokenizer(unigram_vocabulary[1:], extra_ids=0)
        case "madlad":
            tags = _add_zero_scores(["<2bn>", "<2en>", "<2lus>"])
            vocabulary = [*unigram_vocabulary[1:4], *tags, *scored_pieces]
            return transformers.T5Tokenizer(vocabulary, extra_ids=0)
        case "nllb":
            bpe = _train_bpe(tokenizers.pre_tokenizers.Metaspace(), _FAIRSEQ_SPECIAL_TOKENS)
            return transformers.NllbTokenizer(**bpe)
        case "mbart50":
            return transformers.MBart50Tokenizer(unigram_vocabulary[1:])
        case "mbart25":
            return transformers.MBartTokenizer(unigram_vocabulary)
    pieces = [piece for piece, _ in scored_pieces]
    if family == "marian":
        tokens = ["</s>", "<unk>", ">>ben<<", ">>eng<<", *pieces, "<pad>"]
    else:
        tokens = _FAIRSEQ_SPECIAL_TOKENS + pieces
    model_path = directory / "spm"
    model_path.write_bytes(model)
    vocabulary_path = directory / "pieces.json"
    vocabulary_path.write_text(json.dumps({token: index for index, token in enumerate(tokens)}))
    if family == "marian":
        return transformers.MarianTokenizer(str(model_path), str(model_path), str(vocabulary_path))
    return transformers.M2M100Tokenizer(str(vocabulary_path), str(model_path))


def write_translator(family, directory):
    """Write an encoder-decoder model of `family` to `directory`, and return `directory`."""
    directory.mkdir(parents=True, exist_ok=True)
    tokenizer = _build_translator_tokenizer(family, directory)
    token_settings = {
        "pad_token_id": tokenizer.pad_token_id,
        "eos_token_id": tokenizer.eos_token_id,
        "vocab_size": max(tokenizer.get_vocab().values()) + 1,
    }
    if family in ("t5", "madlad"):
        config = transformers.T5Config(
            d_model=32,
            d_kv=16,
            d_ff=64,
            num_layers=1,
            num_heads=2,
            feed_forward_proj="gated-gelu",
            # MADLAD-400 starts its decoder from <unk>.
            decoder_start_token_id=tokenizer.unk_token_id if family == "madlad" else 0,
            **token_settings,
        )
    elif family == "marian":
        config = transformers.MarianConfig(
            **_BART_SIZES, **token_settings, decoder_start_token_id=tokenizer.pad_token_id
        )
    elif family.startswith("mbart"):
        config = transformers.MBartConfig(**_BART_SIZES, **token_settings)
    else:
        if family == "m2m100":
            token_settings["vocab_size"] += _M2M100_EXTRA_ROW_COUNT
        config = transformers.M2M100Config(**_BART_SIZES, **token_settings)
    torch.manual_seed(0)
    model = transformers.AutoModelForSeq2SeqLM.from_config(config)
    if config.model_type == "t5":  # Flan-T5's output layer is untied, whatever its config says.
        model.lm_head.weight = torch.nn.Parameter(torch.randn_like(model.lm_head.weight))
    model.save_pretrained(directory)
    tokenizer.save_pretrained(directory)
    return directory


def build_llm_tokenizer(style):
    """Return a tokenizer of `style`: `bytes`, `unigram` or `sentencepiece` (byte-fallback BPE)."""
    if style == "bytes":
        byte_level = tokenizers.pre_tokenizers.ByteLevel
        bpe = _train_bpe(byte_level(False), ["<|endoftext|>"], byte_level.alphabet())
        return transformers.GPT2Tokenizer(**bpe)
    if style == "unigram":
        _, scored_pieces = train_sentencepiece((*ENGLISH_LINES, *map(" ".join, FOREIGN_LINES)))
        special_tokens = _add_zero_scores(_FAIRSEQ_SPECIAL_TOKENS[1:])
        return transformers.T5Tokenizer(special_tokens + scored_pieces, extra_ids=0)
    bpe = _train_bpe(tokenizers.pre_tokenizers.Metaspace(), ["<unk>", "<s>", "</s>"])
    byte_tokens = {f"<0x{byte:02X}>": len(bpe["vocab"]) + byte for byte in range(256)}
    return transformers.LlamaTokenizer(
        bpe["vocab"] | byte_tokens, bpe["merges"], add_bos_token=True
    )


def build_causal_model(model_type, vocabulary_size, layer_count=2, **settings):
    """Return a causal language model of `model_type`, with any further config `settings`."""
    if model_type != "gpt2":
        settings |= {"intermediate_size": 64, "num_key_value_heads": 2, "head_dim": 8}
    config = transformers.AutoConfig.for_model(
        model_type,
        hidden_size=32,
        num_hidden_layers=layer_count,
        num_attention_heads=4,
        vocab_size=vocabulary_size,
        bos_token_id=0,
        eos_token_id=0,
        pad_token_id=None,
        initializer_range=0.2,
        **settings,
    )
    torch.manual_seed(0)
    return transformers.AutoModelForCausalLM.from_config(config).eval()


def write_language_model(directory):
    """Write a 4-block Llama with a byte-level tokenizer to `directory`, and return `directory`."""
    tokenizer = build_llm_tokenizer("bytes")
    build_causal_model("llama", len(tokenizer), layer_count=4).save_pretrained(directory)
    tokenizer.save_pretrained(directory)
    return directory


def write_indictrans(directory, distilled, into_english=False):
    """Write a fairseq model to `directory` in IndicTrans2's layout, and return that model."""
    from fairseq.data import Dictionary
    from fairseq.models.transformer import TransformerModel

    from lowres.config.loader import load_recipe
    from lowres.pretrained.seq2seq.indictrans_text import IndicTransProcessor
    from lowres.scratch.fairseq_config import build_fairseq_model_args

    directory.mkdir(parents=True)
    processor = IndicTransProcessor(load_recipe("demo").find_language("demo"))
    sides = [tuple(ENGLISH_LINES), tuple(map(processor.preprocess, FOREIGN_LINES))]
    if into_english:
        sides.reverse()
    dictionaries = []
    for suffix, lines, tags in zip(
        ("SRC", "TGT"), sides, (["eng_Latn", "ben_Beng"], []), strict=True
    ):
        model, scored_pieces = train_sentencepiece(lines)
        dictionary = Dictionary()
        for token in tags + [piece for piece, _ in scored_pieces]:
            dictionary.add_symbol(token)
        dictionaries.append(dictionary)
        (directory / f"model.{suffix}").write_bytes(model)
        (directory / f"dict.{suffix}.json").write_text(json.dumps(dictionary.indices))

    arguments = build_fairseq_model_args(layers=1, width=32, ffn=64, heads=2, dropout=0)
    arguments.activation_fn = "gelu"
    arguments.layernorm_embedding = distilled
    arguments.share_all_embeddings = False
    arguments.share_decoder_input_output_embed = distilled
    torch.manual_seed(0)
    task = SimpleNamespace(source_dictionary=dictionaries[0], target_dictionary=dictionaries[1])
    fairseq_model = TransformerModel.build_model(arguments, task).eval()
    weights = {}
    for name, weight in fairseq_model.named_parameters():
        key = f"model.{name}".replace("model.decoder.output_projection", "lm_head")
        weights[key] = weight.detach().clone()
    safetensors.torch.save_file(weights, directory / "model.safetensors")

    config = {
        "model_type": "IndicTrans",
        "activation_function": "gelu",
        "scale_embedding": True,
        "layernorm_embedding": distilled,
        "share_decoder_input_output_embed": distilled,
        "max_source_positions": 256,
        **dict.fromkeys(("dropout", "attention_dropout", "activation_dropout"), 0.0),
        "bos_token_id": 0,
        "pad_token_id": 1,
        "eos_token_id": 2,
        "decoder_start_token_id": 2,
    }
    for stack, dictionary in zip(_STACK_NAMES, dictionaries, strict=True):
        sizes = {"layers": 1, "embed_dim": 32, "ffn_dim": 64, "attention_heads": 2}
        sizes |= {"vocab_size": len(dictionary), "normalize_before": True}
        config |= {f"{stack}_{key}": value for key, value in sizes.items()}
    (directory / "config.json").write_text(json.dumps(config))
    return fairseq_model
