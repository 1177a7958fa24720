"""TensorBoard events that mirror a job's `log.jsonl`."""

import time
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path

# It imports torch, so only a training worker may import this module.
from tensorboardX import RecordWriter
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.proto.summary_pb2 import Summary

_FILE_PREFIX = "events.out.tfevents."
_FILE_SUFFIX = ".lowres"
# By key of `log.jsonl`.
_TAGS = {
    "loss": "train/loss",
    "lr": "train/learning_rate",
    "target_tokens": "train/target_tokens",
    "bleu": "valid/bleu",
    "chrf": "valid/chrf",
    "valid_loss": "valid/loss",
}


class TensorBoardWriter:
    """Writes events in the job's `directory`, starting with the `entries` of its checkpoint.

    The files of earlier attempts are removed, since they may hold updates after that checkpoint.
    Writes are synchronous: `SummaryWriter` queues them, and would lose the last ones at a kill.
    """

    def __init__(self, directory: Path, entries: Sequence[Mapping[str, float]]) -> None:
        for path in directory.glob(f"{_FILE_PREFIX}*{_FILE_SUFFIX}"):
            path.unlink()
        # A running TensorBoard reads a file only once, and moves on to names that sort later.
        path = directory.resolve() / f"{_FILE_PREFIX}{time.time_ns()}{_FILE_SUFFIX}"
        self._writer = RecordWriter(str(path))
        weakref.finalize(self, self._writer.close)
        now = time.time()
        self._writer.write(Event(wall_time=now, file_version="brain.Event:2").SerializeToString())
        for entry in entries:
            self._write_event(entry, now - (entries[-1]["seconds"] - entry["seconds"]))
        self._writer.flush()

    def write_entry(self, entry: Mapping[str, float]) -> None:
        """Write the values of the log `entry` at its update."""
        self._write_event(entry, time.time())
        self._writer.flush()

    def _write_event(self, entry: Mapping[str, float], wall_time: float) -> None:
        values = [
            Summary.Value(tag=tag, simple_value=entry[key])
            for key, tag in _TAGS.items()
            if key in entry
        ]
        event = Event(wall_time=wall_time, step=int(entry["update"]), summary=Summary(value=values))
        self._writer.write(event.SerializeToString())
