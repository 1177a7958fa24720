"""Limits that both backends apply when they convert minutes to updates."""

MAX_VALIDATION_SHARE = 0.08
MIN_UPDATES = 5
