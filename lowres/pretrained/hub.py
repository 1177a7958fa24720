"""Locating a pretrained model's files, by Hugging Face name or in a directory."""

import hashlib
import re
from pathlib import Path
from typing import Any

import huggingface_hub
import transformers
from huggingface_hub import errors
from huggingface_hub.utils import httpx
from transformers.models.auto.modeling_auto import MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES

from lowres.config.schema import Recipe
from lowres.languages import Language
from lowres.pretrained.model_names import get_model_name
from lowres.run.records import BaseModelRecord
from lowres.utils.errors import LowresError
from lowres.utils.files import read_json

# The `model_type` of IndicTrans2, for which transformers has no class.
INDICTRANS = "IndicTrans"
CONFIG_FILE = "config.json"
# Python files are excluded: no remote code is downloaded or run.
_METADATA_PATTERNS = "*.json *.model *.spm merges.txt model.SRC model.TGT *.jinja".split()
_SAFETENSORS_PATTERN = "model*.safetensors"
_PICKLE_PATTERN = "pytorch_model*.bin"
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")

# transformers logs and draws progress bars at each load, and every validation loads the model.
transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


def resolve_model(name: str) -> BaseModelRecord:
    """Pin the model `name`: a directory by the hash of its weights, a Hub name by its commit."""
    directory = Path(name).expanduser()
    if directory.is_dir():
        digest = _hash_weights(directory)
        return BaseModelRecord(name=str(directory.resolve()), revision=None, sha256=digest)
    return BaseModelRecord(name=name, revision=_download_model(name).name, sha256=None)


def locate_model(record: BaseModelRecord) -> Path:
    """Return the directory of the model that `record` pins, downloading it if necessary."""
    if record.revision:
        # A complete snapshot of a commit needs no network. An interrupted one is completed.
        return _download_model(record.name, record.revision)
    if not Path(record.name).is_dir():
        raise LowresError(f"The run was made from the model in {record.name}. Put it back there.")
    return Path(record.name)


def verify_model(record: BaseModelRecord) -> None:
    """Raise LowresError if the weights of a local model differ from those that `record` pins."""
    if record.sha256 and _hash_weights(locate_model(record)) != record.sha256:
        raise LowresError(f"The model in {record.name} has changed since the run was prepared.")


def check_models(recipe: Recipe, language: Language) -> list[str]:
    """Verify that the models of `recipe` exist and are of its kind, and return their names."""
    directions = recipe.directions(language)
    names = list(dict.fromkeys(get_model_name(recipe.adapted, item) for item in directions))
    for name in names:
        check_model_type(name, recipe.adapts_language_model)
    return names


def check_model_type(name: str, is_language_model: bool) -> str:
    """Return the `model_type` of the model `name`. Raises LowresError if it is unsuitable."""
    directory = Path(name).expanduser()
    if not directory.is_dir():
        directory = _download_files(name, None, [CONFIG_FILE])
    model_type: str = read_config(directory).get("model_type", "")
    if model_type != INDICTRANS:
        if INDICTRANS in model_type:
            raise LowresError(
                f"{name} is {model_type}. IndicTrans2's RoPE variants are not supported."
            )
        if model_type not in transformers.CONFIG_MAPPING:
            raise LowresError(
                f"{name} needs remote code (model_type {model_type!r}), which lowres does not run."
            )
    is_seq2seq = model_type in (INDICTRANS, *MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES)
    if is_seq2seq and is_language_model:
        raise LowresError(f"{name} is an encoder-decoder model. Its recipe is seq2seq-lora.")
    if not is_seq2seq and not is_language_model:
        raise LowresError(f"{name} is not an encoder-decoder model. Its recipe is llm-interface.")
    return model_type


def read_config(directory: Path) -> dict[str, Any]:
    """Return the content of `config.json` in `directory`. Its keys depend on the model type."""
    if not (directory / CONFIG_FILE).is_file():
        raise LowresError(f"{directory} has no {CONFIG_FILE}, so it is not a Hugging Face model.")
    return read_json(directory / CONFIG_FILE)


def list_weight_files(directory: Path) -> list[Path]:
    """Return the safetensors files in `directory`, or else its pickled weight files."""
    for pattern in (_SAFETENSORS_PATTERN, _PICKLE_PATTERN):
        if paths := sorted(directory.glob(pattern)):
            return paths
    raise LowresError(f"{directory} has no weights ({_SAFETENSORS_PATTERN} or {_PICKLE_PATTERN}).")


def _hash_weights(directory: Path) -> str:
    digest = hashlib.sha256()
    for path in list_weight_files(directory):
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


def _download_model(name: str, revision: str | None = None) -> Path:
    directory = _download_files(name, revision, [*_METADATA_PATTERNS, _SAFETENSORS_PATTERN])
    if any(directory.glob(_SAFETENSORS_PATTERN)):
        return directory
    return _download_files(name, revision, [_PICKLE_PATTERN])


def _download_files(name: str, revision: str | None, patterns: list[str]) -> Path:
    """Return the snapshot directory, once it has every top-level file that matches `patterns`."""
    if not _HUB_NAME.fullmatch(name):
        raise LowresError(
            f"There is no model directory {name}. To train a single direction, set "
            "model.directions."
        )
    try:
        snapshot = huggingface_hub.snapshot_download(
            name, revision=revision, allow_patterns=patterns, ignore_patterns="*/*"
        )
    except (errors.HfHubHTTPError, errors.HFValidationError, OSError) as error:
        raise LowresError(
            f"{name} is not a directory, and could not be downloaded from Hugging Face "
            f"({summarize_error(error)}). If it is gated, accept its terms at "
            f"https://huggingface.co/{name}, then run `hf auth login` or set HF_TOKEN. Otherwise "
            "check the name, or give a directory that contains the model."
        ) from None
    # Xet storage raises RuntimeError for a failed transfer.
    except (httpx.HTTPError, errors.XetDownloadError, RuntimeError) as error:
        raise LowresError(
            f"The download of {name} was interrupted ({summarize_error(error)}). Run the same "
            "command again to complete it."
        ) from None
    return Path(snapshot)


def summarize_error(error: Exception) -> str:
    """Return the first line of the message of `error`, or else the name of its class."""
    return str(error).strip().partition("\n")[0] or type(error).__name__
