import struct

from tensorboardX.proto.event_pb2 import Event

from lowres.training.tensorboard_events import TensorBoardWriter


def make_entry(update, loss, **scores):
    return {"update": update, "seconds": update, "loss": loss, "lr": 0.5, **scores}


def read_scalars(directory, tag):
    """Parse the TFRecord files. TensorBoard is not installed, because fairseq would import it."""
    content = b"".join(path.read_bytes() for path in sorted(directory.glob("*tfevents*")))
    scalars = []
    while content:
        # A record is its length, the length's checksum, the event and the event's checksum.
        (length,) = struct.unpack_from("<Q", content)
        event = Event.FromString(content[12 : 12 + length])
        values = [value.simple_value for value in event.summary.value if value.tag == tag]
        scalars += [(event.step, value) for value in values]
        content = content[16 + length :]
    return scalars


def test_an_entry_is_readable_as_soon_as_it_is_written(tmp_path):
    writer = TensorBoardWriter(tmp_path, [])
    writer.write_entry(make_entry(1, 4.0))
    writer.write_entry(make_entry(2, 3.0, chrf=20.0))
    assert read_scalars(tmp_path, "train/loss") == [(1, 4.0), (2, 3.0)]
    assert read_scalars(tmp_path, "valid/chrf") == [(2, 20.0)]


def test_resuming_drops_the_updates_after_the_checkpoint(tmp_path):
    entries = [make_entry(1, 4.0), make_entry(2, 3.0), make_entry(3, 2.0)]
    TensorBoardWriter(tmp_path, entries)
    TensorBoardWriter(tmp_path, entries[:1]).write_entry(make_entry(2, 3.5))
    assert read_scalars(tmp_path, "train/loss") == [(1, 4.0), (2, 3.5)]
