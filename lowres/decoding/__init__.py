"""Translating text with a trained run."""
