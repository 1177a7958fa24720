"""A language model's likelihood of text. Bits per byte are comparable across tokenizers."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from lowres.pretrained.dataset import Example, collate_examples
from lowres.pretrained.llm.prompts import build_completion_example, get_context_length
from lowres.pretrained.loss import forward_labeled_positions
from lowres.text.normalization import normalize_text

_BATCH_SIZE = 16


@torch.no_grad()
def compute_total_nll(model: PreTrainedModel, examples: Sequence[Example]) -> tuple[float, int]:
    """Return the summed NLL in nats and the token count of the `examples` that fit `model`."""
    context_length = get_context_length(model.config)
    examples = sorted(
        (example for example in examples if len(example.target) <= context_length),
        key=lambda example: len(example.target),
    )
    output_layer = model.get_output_embeddings()
    nll = 0.0
    token_count = 0
    for start in range(0, len(examples), _BATCH_SIZE):
        batch = collate_examples(examples[start : start + _BATCH_SIZE], 0)
        logits, labels = forward_labeled_positions(model, output_layer, batch, model.device)
        nll += F.cross_entropy(logits[: len(labels)].float(), labels, reduction="sum").item()
        token_count += len(labels)
    return nll, token_count


def compute_bits_per_byte(
    model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, lines: Sequence[str]
) -> float:
    """Return the bits per UTF-8 byte of the distinct `lines`, each scored after a line break."""
    context_length = get_context_length(model.config)
    examples = {}
    for line in map(normalize_text, lines):
        example = build_completion_example(tokenizer, "\n", line)
        if len(example.target) <= context_length:
            examples[line] = example
    nll, _ = compute_total_nll(model, list(examples.values()))
    return round(nll / math.log(2) / len("".join(examples).encode()), 4)
