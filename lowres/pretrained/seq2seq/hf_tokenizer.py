"""The tokenizer of a translator that transformers supports: NLLB, M2M100, mBART, Marian, T5."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from lowres.config.sections import PretrainedModelConfig
from lowres.languages import ENGLISH, Direction
from lowres.pretrained.hub import read_config
from lowres.pretrained.model_names import get_model_name
from lowres.pretrained.records import SequenceTemplate
from lowres.pretrained.seq2seq.language_tags import TARGET_ONLY_TAG, find_tag
from lowres.pretrained.seq2seq.missing_characters import find_missing_characters
from lowres.pretrained.seq2seq.tokenizer import Seq2SeqTokenizer
from lowres.pretrained.sides import SOURCE, TARGET
from lowres.pretrained.tokenizer_io import extend_vocabulary, load_tokenizer
from lowres.text.normalization import normalize_text
from lowres.utils.errors import LowresError

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

_T5_MODEL_TYPES = ("t5", "mt5", "umt5")
_MAX_POSITIONS = 512


class HFTokenizer(Seq2SeqTokenizer):
    """Wraps `backend`, a transformers tokenizer with one vocabulary for both sides."""

    def __init__(self, backend: PreTrainedTokenizerBase, template: SequenceTemplate) -> None:
        super().__init__(template, [backend.get_vocab()] * 2)
        self.backend = backend
        if backend.is_fast:
            # A special token's name in the input, such as </s>, is encoded as text.
            backend.backend_tokenizer.encode_special_tokens = True

    def tokenize(self, text: str, side: int) -> list[str]:
        if self.backend.is_fast:
            return self.backend.backend_tokenizer.encode(text, add_special_tokens=False).tokens
        if self.template.model_type == "marian":
            model = self.backend.spm_target if side == TARGET else self.backend.spm_source
            return model.encode(text, out_type=str)
        return self.backend.tokenize(text, split_special_tokens=True)

    def detokenize(self, tokens: list[str]) -> str:
        return normalize_text(self.backend.convert_tokens_to_string(tokens))

    def save_files(self, directory: Path) -> None:
        self.backend.save_pretrained(directory)


def build_hf_tokenizer(
    directory: Path,
    direction: Direction,
    settings: PretrainedModelConfig,
    texts: Sequence[Sequence[str]],
) -> HFTokenizer:
    """Load the tokenizer in `directory`, and add the tags and characters that it lacks.

    `texts` has the training lines of each side of `direction`.
    """
    backend = load_tokenizer(directory)
    if getattr(backend, "separate_vocabs", False):
        raise LowresError("Marian models with a vocabulary for each side are not supported.")
    # M2M100's tag ids follow its vocabulary, but `get_vocab` may omit them.
    backend.add_tokens(list(getattr(backend, "lang_token_to_id", ())), special_tokens=True)
    template = _build_template(backend, directory, direction, settings)
    if template.model_type == "marian":
        _require_model_for_direction(backend, direction, settings)
    tokenizer = HFTokenizer(backend, template)
    if template.model_type in _T5_MODEL_TYPES and not template.source_prefix:
        prompt = f"translate {direction.source.name} to {direction.target.name}:"
        template.source_prefix = tokenizer.encode_text(prompt, SOURCE)

    added_tokens = template.added_tokens[SOURCE]
    new_tags = list(added_tokens)
    special_tokens = [template.source_prefix + template.source_suffix, template.target_prefix]
    for side, lines in enumerate(texts):
        characters = find_missing_characters(tokenizer, lines, side)
        added_tokens |= characters
        side_tags = [tag for tag in new_tags if tag in special_tokens[side]]
        template.trained_tokens[side] = [*characters, *side_tags]
    template.added_tokens = [added_tokens, added_tokens]
    if new_characters := [token for token in added_tokens if token not in new_tags]:
        if backend.is_fast:
            backend = extend_vocabulary(backend, new_characters)
        else:
            backend.add_tokens(new_characters)
    backend.add_tokens(new_tags, special_tokens=True)
    model_tags = filter(TARGET_ONLY_TAG.fullmatch, backend.get_vocab())
    template.control_tokens = sorted(
        {*backend.all_special_tokens, *model_tags, *new_tags} - {template.eos_token}
    )
    return HFTokenizer(backend, template)


def _require_model_for_direction(
    backend: PreTrainedTokenizerBase, direction: Direction, settings: PretrainedModelConfig
) -> None:
    """Raise LowresError if a Marian model would start both directions, but translates only one."""
    if settings.directions != "both" or settings.into_english:
        return
    reverse_direction = Direction(direction.target, direction.source)
    is_shared = get_model_name(settings, direction) == get_model_name(settings, reverse_direction)
    english_tag = find_tag(ENGLISH, backend.get_vocab())
    # Only a model with English among several target languages has an English tag.
    if is_shared and not (english_tag and not english_tag.related):
        raise LowresError(
            f"{settings.name} is a Marian model for a single direction, and its name does not "
            "determine the reverse model. Set model.into_english, or model.directions."
        )


def _build_template(
    backend: PreTrainedTokenizerBase,
    directory: Path,
    direction: Direction,
    settings: PretrainedModelConfig,
) -> SequenceTemplate:
    """Encode an empty English sentence, and substitute the tags of `direction` in the result."""
    config = read_config(directory)
    model_type = config["model_type"]
    vocabulary = backend.get_vocab()
    eos_token = backend.eos_token
    english_tag, source_tag, target_tag = (
        find_tag(language, vocabulary, settings.tag, settings.related)
        for language in (ENGLISH, direction.source, direction.target)
    )
    has_target_only_tags = english_tag is not None and TARGET_ONLY_TAG.fullmatch(english_tag.text)
    if english_tag and not has_target_only_tags:
        backend.src_lang = english_tag.text.strip("_")
    empty_source = list(backend.convert_ids_to_tokens(backend("")["input_ids"]))
    source_prefix = empty_source[: empty_source.index(eos_token)]
    source_suffix = empty_source[empty_source.index(eos_token) :]
    start_token = str(backend.convert_ids_to_tokens(config.get("decoder_start_token_id") or 0))
    target_prefix = [start_token, *source_prefix]
    used_tags = []
    if has_target_only_tags and target_tag:
        # MADLAD-400's tokenizer puts a word-boundary token before the tag.
        *boundary_tokens, _ = backend.tokenize(target_tag.related or target_tag.text)
        source_prefix = [*boundary_tokens, target_tag.text]
        used_tags = [target_tag]
    elif english_tag and source_tag and target_tag:
        # mBART-25 ends a source with its tag, and starts the decoder from the target's tag.
        is_tag_last = english_tag.text in source_suffix
        target_prefix = [target_tag.text] if is_tag_last else [eos_token, target_tag.text]
        substitutions = {english_tag.text: source_tag.text}
        source_prefix = [substitutions.get(token, token) for token in source_prefix]
        source_suffix = [substitutions.get(token, token) for token in source_suffix]
        used_tags = [source_tag, target_tag]
    return SequenceTemplate(
        model_type=model_type,
        source_prefix=source_prefix,
        source_suffix=source_suffix,
        target_prefix=target_prefix,
        eos_token=eos_token,
        pad_token=backend.pad_token,
        unk_token=backend.unk_token,
        max_positions=min(config.get("max_position_embeddings", _MAX_POSITIONS), _MAX_POSITIONS),
        added_tokens=[{tag.text: [tag.related] for tag in used_tags if tag.related}, {}],
    )
