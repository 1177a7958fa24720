"""Pure string functions: normalization, casing, punctuation and subword encoding."""
