"""A translator's search in torch, for when CTranslate2 cannot run the model or use the GPU."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from transformers import PreTrainedModel

from lowres.decoding.search import Hypothesis
from lowres.pretrained.dataset import Example, collate_examples
from lowres.pretrained.generation import build_generation_config, generate_token_ids
from lowres.pretrained.loss import forward_labeled_positions
from lowres.pretrained.seq2seq.tokenizer import Seq2SeqTokenizer
from lowres.pretrained.sides import SOURCE, TARGET


class HFGenerateSearch:
    """Implements `lowres.decoding.search.Search` with the `generate` method of `model`."""

    def __init__(self, model: PreTrainedModel, tokenizer: Seq2SeqTokenizer) -> None:
        self._model = model
        self._tokenizer = tokenizer
        template = tokenizer.template
        self._eos_id = tokenizer.vocabularies[TARGET][template.eos_token]
        self._pad_id = tokenizer.vocabularies[TARGET][template.pad_token]
        self._target_prefix = tokenizer.convert_to_ids(template.target_prefix, TARGET)
        self._suppressed_ids = tokenizer.convert_to_ids(tokenizer.get_suppressed_tokens(), TARGET)
        self._target_tokens = tokenizer.list_tokens(TARGET, model.config.vocab_size)

    def generate(
        self, sources: Sequence[list[str]], beam: int, sample: bool = False, no_repeat: int = 0
    ) -> list[list[Hypothesis]]:
        """Return the n-best list of each of `sources`. No `no_repeat`-gram may occur twice."""
        tokenizer = self._tokenizer
        config = build_generation_config(beam, sample, [self._eos_id], self._pad_id, beam)
        config.decoder_start_token_id = self._target_prefix[0]
        config.suppress_tokens = self._suppressed_ids
        config.no_repeat_ngram_size = no_repeat
        source_ids = [tokenizer.convert_to_ids(source, SOURCE) for source in sources]
        max_lengths = [
            tokenizer.get_max_output_length(len(source)) - len(tokenizer.forced_start)
            for source in sources
        ]
        nbest_lists = generate_token_ids(
            self._model, source_ids, max_lengths, config, self._target_prefix
        )
        return list(map(self._build_hypotheses, source_ids, nbest_lists))

    def _build_hypotheses(self, source: list[int], targets: list[list[int]]) -> list[Hypothesis]:
        scores = self._score_targets(source, targets)
        return [
            Hypothesis(
                [self._target_tokens[token_id] for token_id in ids], score, ids[-1] == self._eos_id
            )
            for ids, score in zip(targets, scores, strict=True)
        ]

    @torch.no_grad()
    def _score_targets(self, source: list[int], targets: list[list[int]]) -> list[float]:
        """Return the log-probability of each of `targets`, by teacher forcing.

        `generate` returns scores only together with every step's logits, which are too large.
        """
        prefix = self._target_prefix
        examples = [Example(source, [*prefix, *ids], len(prefix)) for ids in targets]
        logits, labels = forward_labeled_positions(
            self._model,
            self._model.get_output_embeddings(),
            collate_examples(examples, self._pad_id),
            self._model.device,
        )
        nll = F.cross_entropy(logits[: len(labels)].float(), labels, reduction="none")
        return [-part.sum().item() for part in nll.cpu().split([len(ids) for ids in targets])]
