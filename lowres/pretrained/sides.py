"""Indices into the lists that have one entry for each side. A language model has only a target."""

SOURCE = 0
TARGET = 1
