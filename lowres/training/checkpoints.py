"""Saving checkpoints atomically, and loading them without executing code."""

import hashlib
import json
import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from lowres.run.layout import DataLayout, RunLayout
from lowres.text.vocabulary import Vocabulary
from lowres.utils.errors import LowresError
from lowres.utils.files import atomic_write

# In a fairseq checkpoint's `task_state`.
VOCABULARY_DIGEST_KEY = "vocabulary_sha256"


def load_checkpoint(path: Path) -> dict[str, Any]:
    """Return the checkpoint in `path`, memory-mapped. Raises LowresError if it is unusable."""
    try:
        return torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    except FileNotFoundError:
        raise LowresError(
            f"{path} is missing. Restore it from a copy, or train a new run."
        ) from None
    except (RuntimeError, pickle.UnpicklingError, EOFError, OSError):
        raise LowresError(
            f"{path} is truncated, or holds more than weights and settings. Restore it from a "
            f"copy, or delete {path.parent} to train that model again."
        ) from None


def save_checkpoint(state: Mapping[str, Any], path: Path) -> None:
    """Write `state` to `path` atomically."""
    try:
        with atomic_write(path) as temporary_path, temporary_path.open("wb") as file:
            torch.save(state, file)
    except (OSError, RuntimeError) as error:  # torch's zip writer raises RuntimeError.
        raise LowresError(
            f"Could not write {path}; is the disk full? Free space and run the same command."
        ) from error


def hash_vocabulary(vocabulary: Vocabulary) -> str:
    """Return a digest of the pieces of `vocabulary`, in the order of their ids."""
    return hashlib.sha256(json.dumps(vocabulary.pieces).encode()).hexdigest()


def _find_vocabulary_digest(checkpoint: Mapping[str, Any], path: Path) -> str | None:
    """Return the digest of the vocabulary that `checkpoint`, from `path`, was trained with.

    Without a stored digest, the vocabulary is that of its export, its run or its recorded data.
    """
    if digest := checkpoint.get("task_state", {}).get(VOCABULARY_DIGEST_KEY):
        return str(digest)
    directory = path.resolve().parent
    candidates = [DataLayout(directory), RunLayout(directory.parent.parent).data]
    if data_directory := (checkpoint.get("cfg") or {}).get("task", {}).get("data"):
        candidates.append(DataLayout(Path(data_directory)))
    for data in candidates:
        if data.vocabulary.is_file():
            return hash_vocabulary(Vocabulary(data.directory))
    return None


@torch.no_grad()
def load_initial_weights(weights: Mapping[str, Tensor], path: Path, vocabulary: Vocabulary) -> None:
    """Copy into `weights` the tensors of the translation or language model checkpoint `path`.

    Raises LowresError if the checkpoint has other shapes, or another vocabulary than `vocabulary`.
    """
    checkpoint = load_checkpoint(path)
    if _find_vocabulary_digest(checkpoint, path) not in (None, hash_vocabulary(vocabulary)):
        raise LowresError(
            f"{path} was trained with another vocabulary, so its embeddings belong to other "
            "pieces. Use a checkpoint of this run's data."
        )
    pretrained = checkpoint["model"]
    for name, weight in weights.items():
        if name in pretrained:
            if pretrained[name].shape != weight.shape:
                raise LowresError(f"{path} is a model of another size or vocabulary ({name}).")
            weight.copy_(pretrained[name])
        elif "encoder_attn.out_proj" in name:
            weight.zero_()  # The decoder then computes exactly what the language model did.
