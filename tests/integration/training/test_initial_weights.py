"""`--init-from` accepts only a checkpoint of the same vocabulary."""

import shutil

import pytest
import torch
from in_process import prepare_demo_run, train_in_process
from support import ROOT

from lowres import LowresError
from lowres.run.layout import JOINT_JOB
from lowres.text.vocabulary import Vocabulary
from lowres.training.checkpoints import load_checkpoint, load_initial_weights


def assert_only_its_vocabulary_is_accepted(path, vocabulary):
    expected = load_checkpoint(path)["model"]
    weights = {name: torch.zeros_like(weight) for name, weight in expected.items()}
    load_initial_weights(weights, path, vocabulary)
    torch.testing.assert_close(weights, dict(expected))
    vocabulary.pieces[-2:] = reversed(vocabulary.pieces[-2:])
    with pytest.raises(LowresError, match="another vocabulary"):
        load_initial_weights(weights, path, vocabulary)


def test_checkpoint_identifies_its_vocabulary(tiny_corpus, tiny_recipe, tmp_path):
    overrides = ["joint.updates=1", "joint.validations=1", "training.valid_pairs=1"]
    run = prepare_demo_run(tmp_path / "run", tiny_corpus, tiny_recipe, *overrides)
    train_in_process(run.directory)
    vocabulary = Vocabulary(run.data)
    path = run.layout.get_job(JOINT_JOB).best_checkpoint.rename(tmp_path / "moved.pt")
    shutil.rmtree(run.directory)
    assert_only_its_vocabulary_is_accepted(path, vocabulary)


def test_checkpoint_without_a_digest_has_the_vocabulary_of_its_run(tmp_path):
    archive = ROOT / "tests/stored_runs/format-1-placeholders.tar.xz"
    shutil.unpack_archive(archive, tmp_path, filter="data")
    path = tmp_path / "run/finetune/joint/checkpoint_best.pt"
    assert_only_its_vocabulary_is_accepted(path, Vocabulary(tmp_path / "run/data"))
