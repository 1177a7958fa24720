"""Transformers trained from scratch."""
