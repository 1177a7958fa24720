"""Datasets, batching and noise for training from scratch."""
