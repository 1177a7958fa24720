"""The interface between text and a pretrained translator's tokens, for one direction."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from lowres.pretrained.records import SequenceTemplate
from lowres.pretrained.sides import SOURCE, TARGET

TEMPLATE_FILE = "frame.json"
_MAX_TOKEN_LENGTH = 64


class Seq2SeqTokenizer(ABC):
    """Implements `lowres.decoding.search.TargetVocabulary`, and encodes text for a translator.

    `vocabularies` maps tokens to ids for each side. A `side` parameter is SOURCE or TARGET.
    """

    def __init__(
        self, template: SequenceTemplate, vocabularies: Sequence[Mapping[str, int]]
    ) -> None:
        self.template = template
        self.vocabularies = vocabularies
        self.end = template.eos_token
        self.forced_start: Sequence[str] = template.target_prefix[1:]

    @abstractmethod
    def tokenize(self, text: str, side: int) -> list[str]:
        """Return the subword model's tokens for normalized `text`, in the vocabulary or not."""

    @abstractmethod
    def detokenize(self, tokens: list[str]) -> str:
        """Return the normalized text of the target `tokens`."""

    @abstractmethod
    def save_files(self, directory: Path) -> None:
        """Write the tokenizer to `directory`, in the layout of the released model."""

    def mask_spans(self, text: str) -> tuple[str, list[str]]:
        """Return `text` with the placeholders that the model expects, and the masked spans."""
        return text, []

    def unmask_spans(self, translation: str, spans: Sequence[str]) -> str:
        """Return `translation` with the `spans` that `mask_spans` returned for its source."""
        return translation

    def encode_text(self, text: str, side: int) -> list[str]:
        """Return the tokens of `text`. Control and out-of-vocabulary tokens are split further."""
        tokens = []
        for remainder in self.tokenize(text, side):
            while remainder:
                match = self._find_longest_prefix(remainder, side)
                tokens.append(match or self.template.unk_token)
                remainder = remainder[len(match) or 1 :]
        return tokens

    def _find_longest_prefix(self, text: str, side: int) -> str:
        for length in range(min(len(text), _MAX_TOKEN_LENGTH), 0, -1):
            prefix = text[:length]
            if prefix in self.vocabularies[side] and prefix not in self._reserved_tokens:
                return prefix
        return ""

    @cached_property
    def _reserved_tokens(self) -> set[str]:
        return {self.end, *self.template.control_tokens} - {self.template.unk_token}

    def encode_source(self, text: str) -> list[str]:
        """Return the encoder input for `text`, with its tags and EOS."""
        template = self.template
        return [*template.source_prefix, *self.encode_text(text, SOURCE), *template.source_suffix]

    def encode_target(self, text: str) -> list[str]:
        """Return the decoder sequence for `text`, from the start token through EOS."""
        return [*self.template.target_prefix, *self.encode_text(text, TARGET), self.end]

    def convert_to_ids(self, tokens: Sequence[str], side: int) -> list[int]:
        """Return the ids of `tokens`."""
        return [self.vocabularies[side][token] for token in tokens]

    def list_tokens(self, side: int, row_count: int) -> list[str]:
        """Return the token of each of `row_count` embedding rows; a dummy for an unused row."""
        tokens_by_id = {index: token for token, index in self.vocabularies[side].items()}
        return [tokens_by_id.get(index, f"<spare {index}>") for index in range(row_count)]

    def get_row_initializers(self, side: int) -> dict[int, list[int]]:
        """Return the id of each added token, with the ids whose embeddings initialize it."""
        return {
            self.vocabularies[side][token]: self.convert_to_ids(related_tokens, side)
            for token, related_tokens in self.template.added_tokens[side].items()
        }

    def get_suppressed_tokens(self) -> list[str]:
        """Return the tokens that the search must not generate."""
        return [token for token in self.template.control_tokens if token not in self.forced_start]

    def decode(self, pieces: Sequence[str]) -> str:
        """Return the normalized text of the generated `pieces`, without control tokens."""
        excluded = {self.end, *self.template.control_tokens}
        vocabulary = self.vocabularies[TARGET]
        return self.detokenize(
            [piece for piece in pieces if piece in vocabulary and piece not in excluded]
        )

    def decode_raw(self, pieces: Sequence[str]) -> str:
        """Return `pieces` of either side joined into words, with no postprocessing."""
        return "".join(pieces).replace("▁", " ").replace("Ġ", " ")

    def get_max_output_length(self, source_length: int) -> int:
        """Return the maximum number of target tokens for `source_length` source tokens."""
        rounded_length = 8 * (source_length // 8 + 2)
        max_length = math.ceil(self.template.max_length_ratio * rounded_length)
        return min(max_length, self.template.max_positions - 1)
