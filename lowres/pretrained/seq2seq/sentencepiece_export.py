"""Exporting the added characters of a Marian or M2M100 tokenizer as ordinary pieces.

A run stores them as added tokens, at which plain transformers would split a word.
"""

from collections.abc import Sequence
from pathlib import Path

from lowres.pretrained.seq2seq.hf_tokenizer import HFTokenizer
from lowres.pretrained.sides import TARGET
from lowres.pretrained.tokenizer_io import load_tokenizer
from lowres.utils.files import read_json, write_json


def export_tokenizer(tokenizer: HFTokenizer, directory: Path) -> HFTokenizer:
    """Write `tokenizer` to `directory`, and return the tokenizer that those files define.

    Its ids may differ: M2M100 numbers its language tags from the end of the vocabulary file.
    """
    tokenizer.save_files(directory)
    template = tokenizer.template
    characters = [
        token for token in template.added_tokens[TARGET] if token not in template.control_tokens
    ]
    if tokenizer.backend.is_fast or not characters:
        return tokenizer
    file_names = tokenizer.backend.vocab_files_names.values()
    model_paths = [directory / name for name in file_names if name.endswith((".spm", ".model"))]
    if not model_paths or "vocab.json" not in file_names:
        return tokenizer
    for path in model_paths:
        _append_pieces(path, characters)

    vocabulary = read_json(directory / "vocab.json")
    first_id = max(vocabulary.values()) + 1
    vocabulary |= {token: index for index, token in enumerate(characters, first_id)}
    write_json(directory / "vocab.json", vocabulary)

    config = read_json(directory / "tokenizer_config.json")
    added_tokens = {}
    next_id = first_id + len(characters)
    for _, token in sorted(config["added_tokens_decoder"].items(), key=lambda item: int(item[0])):
        if token["content"] not in vocabulary:
            added_tokens[next_id] = token
            next_id += 1
        elif token["content"] not in characters:
            added_tokens[vocabulary[token["content"]]] = token
    write_json(directory / "tokenizer_config.json", config | {"added_tokens_decoder": added_tokens})
    (directory / "added_tokens.json").unlink(missing_ok=True)
    return HFTokenizer(load_tokenizer(directory), template)


def _append_pieces(path: Path, characters: Sequence[str]) -> None:
    """Add `characters` to the SentencePiece model in `path`, with its lowest score."""
    from sentencepiece import sentencepiece_model_pb2  # Imports protobuf.

    model = sentencepiece_model_pb2.ModelProto()  # type: ignore[attr-defined]
    model.ParseFromString(path.read_bytes())
    existing_pieces = {piece.piece for piece in model.pieces}
    min_score = min(piece.score for piece in model.pieces)
    for character in characters:
        if character not in existing_pieces:
            model.pieces.add(piece=character, score=min_score)
    path.write_bytes(model.SerializeToString())
