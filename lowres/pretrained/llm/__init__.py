"""Pretrained causal language models."""
