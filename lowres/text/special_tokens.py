"""Special token ids and pieces, shared by SentencePiece, fairseq and CTranslate2."""

BOS, PAD, EOS, UNK, MASK = range(5)
MASK_PIECE = "<mask>"
WORD_START = "▁"

# These are Unicode noncharacters, which normalized text never contains.
LITERAL_WORD_START = "\ufdd0"
CAPITALIZED = "\ufdd1"
ALL_CAPITALS = "\ufdd2"
LOWER_CASE = "\ufdd3"
CASE_MARKS = (CAPITALIZED, ALL_CAPITALS, LOWER_CASE)
# Placeholders for protected spans, and for masked words.
NUMBER_PLACEHOLDERS = "".join(map(chr, range(0xFDD4, 0xFDDC)))
WORD_PLACEHOLDERS = "".join(map(chr, range(0xFDDC, 0xFDE6)))
PLACEHOLDERS = frozenset(NUMBER_PLACEHOLDERS + WORD_PLACEHOLDERS)
PLACEHOLDER_PATTERN = f"[{NUMBER_PLACEHOLDERS}{WORD_PLACEHOLDERS}]"

# The maximum sequence length, including the language tag and the end-of-sentence token.
MAX_POSITIONS = 512


def get_language_tag(code: str) -> str:
    """Return the first source piece, which requests output in the language `code`."""
    return f"<2{code}>"
