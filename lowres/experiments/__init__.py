"""Workflows that run several stages."""
