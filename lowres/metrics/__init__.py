"""Lexical and neural translation metrics, with bootstrap resampling."""
