"""The fairseq plug-in. Load it only with --user-dir: importing it too would register it twice."""

from . import criterion, models, optimizer, tasks

__all__ = ["criterion", "models", "optimizer", "tasks"]
