import pytest
import torch

from lowres import LowresError
from lowres.training.checkpoints import load_checkpoint, save_checkpoint


class FileCreator:
    """Unpickling it without `weights_only` creates the file `path`."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_truncated_checkpoint_is_refused(tmp_path):
    path = tmp_path / "truncated.pt"
    save_checkpoint({"model": {"weight": torch.zeros(10_000)}}, path)
    path.write_bytes(path.read_bytes()[:9000])
    with pytest.raises(LowresError, match="truncated.pt"):
        load_checkpoint(path)


def test_checkpoint_with_code_is_refused(tmp_path):
    torch.save({"model": FileCreator(tmp_path / "executed")}, tmp_path / "code.pt")
    with pytest.raises(LowresError, match="code.pt"):
        load_checkpoint(tmp_path / "code.pt")
    assert not (tmp_path / "executed").exists()
