"""The joint SentencePiece vocabulary: normalized text to pieces and back."""

import io
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import sentencepiece

from lowres.text.casing import mark_case, restore_case
from lowres.text.normalization import normalize_text
from lowres.text.special_tokens import (
    BOS,
    CASE_MARKS,
    EOS,
    LITERAL_WORD_START,
    MASK_PIECE,
    MAX_POSITIONS,
    PAD,
    PLACEHOLDERS,
    UNK,
    WORD_START,
    get_language_tag,
)
from lowres.utils.errors import LowresError

VOCABULARY_FILE = "vocabulary.model"
_MAX_WORD_CHARACTERS = 100
_RESERVED_PIECES = 300  # Bytes, language tags, case marks and placeholders.


def encode_case(text: str) -> str:
    """Return normalized `text` with case marks, and with `▁` escaped, as SentencePiece reads it."""
    return mark_case(text).replace(WORD_START, LITERAL_WORD_START)


def train_vocabulary(
    samples: Mapping[str, Iterable[str]], size: int, path: Path, has_placeholders: bool = False
) -> None:
    """Train a BPE model of up to `size` pieces, and write it to `path`.

    `samples` has each language's lines after `encode_case`; the languages are weighted equally.
    """
    word_counts = [
        Counter(word for line in lines for word in line.split()) for lines in samples.values()
    ]
    sizes = [sum(len(word) * count for word, count in counts.items()) for counts in word_counts]
    weights: Counter[str] = Counter()
    for counts, character_count in zip(word_counts, sizes, strict=True):
        weight = round(10 * max(sizes) / max(character_count, 1))
        weights.update(
            {word[:_MAX_WORD_CHARACTERS]: count * weight for word, count in counts.items()}
        )

    # Every letter gets a piece, unless stray scripts would crowd out the words: those use bytes.
    alphabet_size = len(set("".join(weights)))
    placeholders = sorted(PLACEHOLDERS) if has_placeholders else []
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(f"{word}\t{weight}" for word, weight in sorted(weights.items())),
        input_format="tsv",
        model_writer=model,
        model_type="bpe",
        vocab_size=max(size, alphabet_size + _RESERVED_PIECES)
        if alphabet_size <= size // 2
        else size,
        hard_vocab_limit=False,
        character_coverage=1.0 if alphabet_size <= max(size // 8, 120) else 0.999,
        byte_fallback=True,
        split_digits=True,
        normalization_rule_name="identity",  # The default turns a non-joiner into a space.
        bos_id=BOS,
        pad_id=PAD,
        eos_id=EOS,
        unk_id=UNK,
        control_symbols=[MASK_PIECE, *map(get_language_tag, samples)],
        user_defined_symbols=[*CASE_MARKS, *placeholders],
        num_threads=1,
        minloglevel=2,
    )
    path.write_bytes(model.getvalue())


def decode_case(text: str) -> str:
    """Return the text that `encode_case` turned into `text`."""
    return restore_case(text).replace(LITERAL_WORD_START, WORD_START)


def strip_case_marks(pieces: Iterable[str]) -> list[str]:
    """Return `pieces` without the case marks."""
    return [piece for piece in pieces if piece not in CASE_MARKS]


class Vocabulary:
    """The SentencePiece model in `directory`. Implements `decoding.search.TargetVocabulary`."""

    forced_start: Sequence[str] = ()

    def __init__(self, directory: Path) -> None:
        path = directory / VOCABULARY_FILE
        try:
            self.processor = sentencepiece.SentencePieceProcessor(model_proto=path.read_bytes())
        except RuntimeError:
            raise LowresError(f"{path} is damaged. Restore it from a copy.") from None
        self.pieces: list[str] = self.processor.id_to_piece(list(range(len(self.processor))))
        self.ids = {piece: index for index, piece in enumerate(self.pieces)}
        self.end = self.pieces[EOS]

    def __len__(self) -> int:
        return len(self.pieces)

    def get_suppressed_tokens(self) -> list[str]:
        """Return the pieces that are never output: `<unk>`, and all control pieces but the end."""
        return [
            piece
            for index, piece in enumerate(self.pieces)
            if index == UNK or (index != EOS and self.processor.is_control(index))
        ]

    def encode(self, text: str) -> list[str]:
        """Return the pieces of normalized `text`, with case marks."""
        return [self.pieces[index] for index in self.processor.encode(encode_case(text))]

    def encode_source(self, text: str) -> list[str]:
        """Return the pieces of `text` without case marks, which must not affect a translation."""
        return strip_case_marks(self.encode(text))

    def detokenize(self, pieces: Sequence[str]) -> str:
        """Return the cased text of `pieces`, with its placeholders and without normalization."""
        token_ids = [self.ids[piece] for piece in pieces]
        return decode_case(self.processor.decode([index for index in token_ids if index != UNK]))

    def decode(self, pieces: Sequence[str]) -> str:
        """Return the normalized text of `pieces`, on one line and without placeholders."""
        return normalize_text(self.detokenize(pieces))

    def decode_raw(self, pieces: Sequence[str]) -> str:
        """Return the text of `pieces` quickly, with case marks and placeholders left in."""
        return self.processor.decode_pieces(list(pieces))

    def get_max_output_length(self, source_length: int) -> int:
        """Return the maximum number of output pieces for `source_length` source pieces."""
        return min(20 * (source_length // 8 + 2), MAX_POSITIONS - 1)
