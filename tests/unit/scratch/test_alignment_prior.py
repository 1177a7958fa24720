import random

import pytest
import torch

from lowres.corpus.token_file import TokenFile, write_tokens
from lowres.scratch.model.guided_alignment import AlignmentPrior, compute_alignment_loss
from lowres.text.special_tokens import EOS, NUMBER_PLACEHOLDERS, PAD

ENGLISH_IDS = range(10, 40)
FOREIGN_OFFSET = 30
PLACEHOLDER_ID = 70
UNSEEN_ID = 71
PIECES = [*map(str, range(PLACEHOLDER_ID)), NUMBER_PLACEHOLDERS[0], "unseen"]


@pytest.fixture(scope="module")
def prior(tmp_path_factory):
    """The prior of a language whose tokens are English ids plus `FOREIGN_OFFSET`, in any order."""
    rng = random.Random(0)
    directory = tmp_path_factory.mktemp("pairs")
    english = [rng.sample(ENGLISH_IDS, rng.randint(2, 8)) for _ in range(500)]
    foreign = [rng.sample([i + FOREIGN_OFFSET for i in line], len(line)) for line in english]
    for name, lines in (("english", english), ("foreign", foreign)):
        encoded_lines = (b"".join(i.to_bytes(2, "little") for i in line) for line in lines)
        write_tokens(directory / name, encoded_lines)
    files = [TokenFile(directory / "english"), TokenFile(directory / "foreign")]
    return AlignmentPrior([files], PIECES)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("is_from_english", [True, False])
def test_token_is_aligned_to_its_translation(prior, is_from_english, seed):
    order = torch.randperm(len(ENGLISH_IDS), generator=torch.Generator().manual_seed(seed))[:8]
    english = order[None] + ENGLISH_IDS.start
    foreign = english.flip(1) + FOREIGN_OFFSET
    sides = (english, foreign) if is_from_english else (foreign, english)
    alignments = prior.compute_alignments(*sides)[0]
    torch.testing.assert_close(alignments, torch.eye(8).flip(1), atol=0.05, rtol=0)


def test_placeholder_is_aligned_to_itself_and_untranslated_tokens_to_nothing(prior):
    source = torch.tensor([[10, PLACEHOLDER_ID, UNSEEN_ID, EOS, PAD]])
    target = torch.tensor([[PLACEHOLDER_ID, UNSEEN_ID, 55, EOS, PAD]])
    expected = torch.zeros(5, 5)
    expected[0, 1] = 1
    alignments = prior.compute_alignments(source, target)[0]
    torch.testing.assert_close(alignments, expected, atol=0.05, rtol=0)


def test_alignment_loss_is_cross_entropy_and_finite_with_padding():
    scores = torch.tensor([[[0, 0, -torch.inf]]], requires_grad=True)
    loss = compute_alignment_loss([scores, scores], torch.tensor([[[0.5, 0, 0]]]))
    loss.backward()
    assert loss.item() == pytest.approx(0.5 * 0.693, abs=1e-3)
    assert scores.grad.flatten().tolist() == [-0.25, 0.25, 0]
