"""Adapting pretrained translators and language models. Needs the `pretrained` extra."""
