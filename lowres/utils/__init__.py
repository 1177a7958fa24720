"""Errors, atomic file writes, hardware detection, logging and progress."""
