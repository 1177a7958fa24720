"""Pretrained encoder-decoder translators."""
