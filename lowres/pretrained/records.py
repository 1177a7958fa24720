"""The schemas of the JSON files that only pretrained runs have. An `alias` is the stored key."""

from typing import Annotated, Any

from pydantic import Field

from lowres.config.sections import Probe
from lowres.run.records import BaseModelRecord, Record


class ModelMetadata(Record):
    """`model.json`. Each list has an entry for the source side and one for the target side."""

    base_model: Annotated[BaseModelRecord, Field(alias="origin")]
    pad_id: Annotated[int, Field(alias="pad")]
    # Each added token id, and the existing ids whose mean embedding initializes it.
    row_initializers: Annotated[list[dict[int, list[int]]], Field(alias="new_rows")]
    # The tokens whose embeddings are trained even if their matrix is frozen.
    trained_token_ids: Annotated[list[list[int]], Field(alias="trained_rows")]
    # By language code: the fertility before and after vocabulary expansion.
    tokens_per_word: Annotated[dict[str, list[float]], Field(alias="tokens_a_word")] = {}


class ProbeResult(Record):
    """`probe.json`: sentence retrieval accuracy by layer, and the blocks that it selects."""

    # Set by `lowres probe` only.
    model: str | None = None
    pair_count: Annotated[int, Field(alias="pairs")]
    # The probe that selected the blocks.
    probe: Probe
    # By probe: the accuracy at each layer, the embedding output first.
    accuracy: dict[str, list[float]]
    blocks: list[int]
    threshold: float
    is_flat: bool


class SequenceTemplate(Record):
    """`frame.json`: a translator's special tokens, length limits and added vocabulary.

    A list of two has an entry for the source side and one for the target side.
    """

    model_type: Annotated[str, Field(alias="family")]
    source_prefix: Annotated[list[str], Field(alias="before")]
    source_suffix: Annotated[list[str], Field(alias="after")]
    # The decoder start token, then any forced tokens.
    target_prefix: Annotated[list[str], Field(alias="start")]
    eos_token: Annotated[str, Field(alias="end")]
    pad_token: Annotated[str, Field(alias="pad")]
    unk_token: Annotated[str, Field(alias="unknown")]
    max_positions: Annotated[int, Field(alias="limit")]
    # Each added token, and the existing tokens whose mean embedding initializes it.
    added_tokens: Annotated[list[dict[str, list[str]]], Field(alias="added")] = [{}, {}]
    trained_tokens: Annotated[list[list[str]], Field(alias="trained")] = [[], []]
    # Tokens that text is never encoded to, and that the search suppresses.
    control_tokens: Annotated[list[str], Field(alias="controls")] = []
    max_length_ratio: Annotated[float, Field(alias="growth")] = 2.5
    # A longer source is split before translation.
    max_source_length: Annotated[int, Field(alias="longest")] = 0

    def to_json(self) -> dict[str, Any]:
        """Return every field, because the defaults of the lists are modified in place."""
        return self.model_dump()
