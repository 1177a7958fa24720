"""The characters that a translator's vocabulary lacks, and the tokens that initialize them."""

import unicodedata
from collections.abc import Container, Sequence

from lowres.pretrained.seq2seq.tokenizer import Seq2SeqTokenizer


def find_missing_characters(
    tokenizer: Seq2SeqTokenizer, lines: Sequence[str], side: int
) -> dict[str, list[str]]:
    """Return the characters of `lines` that the vocabulary of `side` lacks, after preprocessing.

    Each maps to the tokens that initialize its embedding: a related character, or none.
    """
    vocabulary = tokenizer.vocabularies[side]
    candidates: list[str] = []
    for character in sorted({character for line in lines for character in line}):
        # Inside a word, so that the word-boundary marker does not affect the result.
        for token in tokenizer.tokenize(f"a{character}a", side):
            if token == tokenizer.template.unk_token:
                candidates += unicodedata.normalize("NFKC", character)
            elif token not in vocabulary:
                candidates += token
    return {
        character: _find_related_characters(character, vocabulary)
        for character in candidates
        if character not in vocabulary and character.strip()
    }


def _find_related_characters(character: str, vocabulary: Container[str]) -> list[str]:
    """Return at most one variant of `character`: without its diacritics, or with swapped case."""
    base_character = unicodedata.normalize("NFKD", character)[0]
    variants = (base_character, character.swapcase(), base_character.swapcase())
    return [variant for variant in variants if variant in vocabulary][:1]
