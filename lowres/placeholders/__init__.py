"""Masking of protected spans and rare words, and their replacements."""
