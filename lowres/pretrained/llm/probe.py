"""Cross-lingual sentence retrieval at every layer of a language model (Tran et al. 2024)."""

from collections.abc import Sequence
from typing import get_args

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from lowres.config.sections import Probe
from lowres.pretrained.llm.layer_selection import choose_blocks
from lowres.pretrained.llm.prompts import encode_text, get_context_length
from lowres.pretrained.records import ProbeResult
from lowres.pretrained.validation_sample import filter_translated_pairs
from lowres.text.normalization import normalize_text
from lowres.utils.errors import LowresError
from lowres.utils.sampling import sample_evenly

DEFAULT_PAIR_COUNT = 200
_MIN_PAIR_COUNT = 20
_BATCH_SIZE = 16
_MAX_TOKENS = 256
_PROBES: tuple[Probe, ...] = get_args(Probe)


def run_probe(
    model: PreTrainedModel,
    tokenizer: PreTrainedTokenizerBase,
    pairs: Sequence[tuple[str, str]],
    probe: Probe,
    pair_count: int = DEFAULT_PAIR_COUNT,
) -> ProbeResult:
    """Measure both probes on `pair_count` of the (English, foreign) `pairs`.

    Returns the accuracy at each layer, and the interface blocks that `probe` selects.
    """
    pairs = sample_evenly(filter_translated_pairs(pairs), pair_count)
    if len(pairs) < _MIN_PAIR_COUNT:
        raise LowresError(
            f"The probe needs {_MIN_PAIR_COUNT} different pairs, and has {len(pairs)}."
        )
    english_states = _pool_hidden_states(model, tokenizer, [english for english, _ in pairs])
    foreign_states = _pool_hidden_states(model, tokenizer, [foreign for _, foreign in pairs])
    accuracy = {}
    for name, queries, keys in zip(_PROBES, foreign_states, english_states, strict=True):
        if name == "centred":
            queries = queries - queries.mean(1, keepdim=True)
            keys = keys - keys.mean(1, keepdim=True)
        # (layers, sentences, sentences)
        similarities = F.normalize(queries, dim=-1) @ F.normalize(keys, dim=-1).mT
        is_correct = similarities.argmax(-1) == torch.arange(len(pairs))
        accuracy[str(name)] = [round(value, 4) for value in is_correct.float().mean(1).tolist()]
    selection = choose_blocks(accuracy[probe], probe)
    return ProbeResult(pair_count=len(pairs), probe=probe, accuracy=accuracy, **selection._asdict())


@torch.no_grad()
def _pool_hidden_states(
    model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, lines: Sequence[str]
) -> Tensor:
    """Return the mean-pooled states of `lines`, (probes, layers, sentences, hidden)."""
    max_length = min(_MAX_TOKENS, get_context_length(model.config))
    sequences = [
        torch.tensor(encode_text(tokenizer, normalize_text(line))[:max_length]) for line in lines
    ]
    order = torch.tensor([len(sequence) for sequence in sequences]).argsort()
    centered_index = _PROBES.index("centred")
    pooled_batches = []
    for indices in order.split(_BATCH_SIZE):
        ids = pad_sequence([sequences[index] for index in indices], True, -1).to(model.device)
        output = model.base_model(ids.clamp(min=0), output_hidden_states=True, use_cache=False)
        weights = (ids >= 0).float().repeat(len(_PROBES), 1, 1)  # (probes, batch, length)
        # The first token's state has a huge norm. It is excluded, unless it is the only token.
        weights[centered_index, :, 0] = weights[centered_index].sum(1) == 1
        weights /= weights.sum(-1, keepdim=True)
        layer_means = [
            torch.einsum("pbt,bth->pbh", weights, states.float()) for states in output.hidden_states
        ]
        pooled_batches.append(torch.stack(layer_means, 1).cpu())
    return torch.cat(pooled_batches, 2)[:, :, order.argsort()]
