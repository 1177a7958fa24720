"""IndicTrans2's tokenizer: a SentencePiece model and a dictionary for each side."""

from collections.abc import Sequence
from pathlib import Path

from sentencepiece import SentencePieceProcessor

from lowres.config.sections import PretrainedModelConfig
from lowres.languages import ENGLISH, Direction
from lowres.pretrained.hub import INDICTRANS
from lowres.pretrained.records import SequenceTemplate
from lowres.pretrained.seq2seq import indictrans_text
from lowres.pretrained.seq2seq.language_tags import find_tag
from lowres.pretrained.seq2seq.missing_characters import find_missing_characters
from lowres.pretrained.seq2seq.tokenizer import Seq2SeqTokenizer
from lowres.pretrained.sides import SOURCE, TARGET
from lowres.utils.errors import LowresError
from lowres.utils.files import read_json, write_json

_FILE_SUFFIXES = ("SRC", "TGT")
# These entries are in the dictionaries, but the released models were not trained on them.
_UNTRAINED_TAGS = ("lus_Latn", "kha_Latn")


class IndicTransTokenizer(Seq2SeqTokenizer):
    """The tokenizer whose files are in `directory`, with the text processing for `direction`."""

    def __init__(self, directory: Path, template: SequenceTemplate, direction: Direction) -> None:
        self._dictionaries: list[dict[str, int]] = [
            read_json(directory / f"dict.{suffix}.json") for suffix in _FILE_SUFFIXES
        ]
        super().__init__(template, self._dictionaries)
        self._subword_models = [
            SentencePieceProcessor(model_proto=(directory / f"model.{suffix}").read_bytes())
            for suffix in _FILE_SUFFIXES
        ]
        self._processors = [
            indictrans_text.IndicTransProcessor(language)
            for language in (direction.source, direction.target)
        ]

    def tokenize(self, text: str, side: int) -> list[str]:
        text = self._processors[side].preprocess(text)
        return self._subword_models[side].encode(text, out_type=str)

    def detokenize(self, tokens: list[str]) -> str:
        return self._processors[TARGET].postprocess("".join(tokens).replace("▁", " "))

    def mask_spans(self, text: str) -> tuple[str, list[str]]:
        return indictrans_text.mask_spans(text)

    def unmask_spans(self, translation: str, spans: Sequence[str]) -> str:
        return indictrans_text.unmask_spans(translation, spans)

    def add_tokens(self, side: int, tokens: dict[str, list[str]]) -> None:
        """Append `tokens` to the dictionary of `side`. Each maps to its initializing tokens."""
        self.template.added_tokens[side] |= tokens
        self.template.trained_tokens[side] += tokens
        dictionary = self._dictionaries[side]
        first_id = max(dictionary.values()) + 1
        dictionary |= {token: index for index, token in enumerate(tokens, first_id)}

    def save_files(self, directory: Path) -> None:
        for side, suffix in enumerate(_FILE_SUFFIXES):
            write_json(directory / f"dict.{suffix}.json", self._dictionaries[side])
            serialized_model = self._subword_models[side].serialized_model_proto()
            (directory / f"model.{suffix}").write_bytes(serialized_model)


def build_indictrans_tokenizer(
    directory: Path,
    direction: Direction,
    settings: PretrainedModelConfig,
    texts: Sequence[Sequence[str]],
    max_positions: int,
) -> IndicTransTokenizer:
    """Load the tokenizer in `directory`, and add the tags and characters that it lacks.

    `texts` has the training lines of each side of `direction`.
    """
    template = SequenceTemplate(
        model_type=INDICTRANS,
        source_prefix=[],
        source_suffix=["</s>"],
        target_prefix=["</s>"],
        eos_token="</s>",
        pad_token="<pad>",
        unk_token="<unk>",
        max_positions=max_positions,
    )
    tokenizer = IndicTransTokenizer(directory, template, direction)
    english_side = SOURCE if direction.source == ENGLISH else TARGET
    english_vocabulary = tokenizer.vocabularies[english_side]
    # The English vocabulary is the smaller, and is chiefly ASCII. The indic-indic model has none.
    is_larger = len(english_vocabulary) > 2 * len(tokenizer.vocabularies[1 - english_side])
    ascii_count = sum(token.lstrip("▁").isascii() for token in english_vocabulary)
    if is_larger or ascii_count < len(english_vocabulary) / 2:
        raise LowresError(
            f"{directory} does not translate {direction}. Name the two models' directories "
            "en-indic and indic-en, or give the second as --set model.into_english=DIRECTORY."
        )
    for language in (direction.source, direction.target):
        tag = find_tag(language, tokenizer.vocabularies[SOURCE], settings.tag, settings.related)
        assert tag
        template.source_prefix.append(tag.text)
        if tag.related:
            tokenizer.add_tokens(SOURCE, {tag.text: [tag.related]})
        elif tag.text in _UNTRAINED_TAGS:
            template.trained_tokens[SOURCE].append(tag.text)
    for side, lines in enumerate(texts):
        tokenizer.add_tokens(side, find_missing_characters(tokenizer, lines, side))
    filler_tokens = [
        token for token in tokenizer.vocabularies[TARGET] if token.startswith("madeupword")
    ]
    template.control_tokens = ["<s>", template.pad_token, template.unk_token, *filler_tokens]
    return tokenizer
