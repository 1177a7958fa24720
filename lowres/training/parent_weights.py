"""Copying a parent run's weights for a run that continues it, with embeddings mapped by piece."""

from collections.abc import Mapping

import torch
from torch import Tensor

from lowres.languages import Direction, Language, get_directions
from lowres.run.layout import DataLayout
from lowres.run.run import Run
from lowres.text.special_tokens import CAPITALIZED, get_language_tag
from lowres.text.vocabulary import Vocabulary
from lowres.training.checkpoints import (
    VOCABULARY_DIGEST_KEY,
    hash_vocabulary,
    load_checkpoint,
    save_checkpoint,
)
from lowres.training.jobs import find_initial_checkpoints

_EMBEDDING_SUFFIXES = ("embed_tokens.weight", "output_projection.weight")


def map_pieces(old: Vocabulary, new: Vocabulary, renamed: Mapping[str, str]) -> list[list[int]]:
    """Return, for each piece of `new`, the ids in `old` whose mean embedding it starts from.

    That is the same piece, or else its counterpart in `renamed`, or else its segmentation.
    """
    old_ids = []
    for piece in new.pieces:
        old_id = old.ids.get(piece, old.ids.get(renamed.get(piece, piece)))
        old_ids.append(_segment_piece(piece, old) if old_id is None else [old_id])
    return old_ids


def _segment_piece(piece: str, vocabulary: Vocabulary) -> list[int]:
    """Encode `piece` after a case mark, so that it starts a word only if it has the mark for it."""
    token_ids: list[int] = vocabulary.processor.encode(CAPITALIZED + piece)
    return token_ids[token_ids.index(vocabulary.ids[CAPITALIZED]) + 1 :]


def map_embeddings(weights: Mapping[str, Tensor], old_ids: list[list[int]]) -> dict[str, Tensor]:
    """Return `weights` with a tied embedding matrix whose rows are the means of `old_ids`."""
    names = [name for name in weights if name.endswith(_EMBEDDING_SUFFIXES)]
    old_matrix = weights[names[0]]  # (old vocabulary, hidden)
    new_matrix = torch.stack([old_matrix[ids].mean(0) for ids in old_ids])
    return {**weights, **dict.fromkeys(names, new_matrix)}


def write_parent_weights(parent: Run, language: Language, data: DataLayout) -> None:
    """Write the models of `parent` to `data`, in the vocabulary there, which is for `language`."""
    vocabulary = Vocabulary(data.directory)
    renamed = {get_language_tag(language.code): get_language_tag(parent.language.code)}
    old_ids = map_pieces(Vocabulary(parent.layout.data.directory), vocabulary, renamed)
    directions: list[Direction | None] = [None, *get_directions(language)]
    for direction, path in zip(directions, find_initial_checkpoints(parent), strict=True):
        state = {
            "model": map_embeddings(load_checkpoint(path)["model"], old_ids),
            "task_state": {VOCABULARY_DIGEST_KEY: hash_vocabulary(vocabulary)},
        }
        save_checkpoint(state, data.get_parent_checkpoint(direction))
