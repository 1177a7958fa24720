"""A run's examples as a fairseq dataset."""

from collections.abc import Mapping

from fairseq.data import FairseqDataset

from lowres.scratch.data.dataset import MixedDataset


class RunDataset(FairseqDataset):
    """Its items are example indices, which `collater` reads and noises a batch at a time."""

    def __init__(self, examples: MixedDataset, seed: int) -> None:
        self.examples = examples
        self.seed = seed
        self.epoch = 1

    def __len__(self) -> int:
        return len(self.examples.sizes)

    def __getitem__(self, index: int) -> int:
        return index

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def collater(self, samples: list[int]) -> Mapping[str, object]:
        return self.examples.collate(samples, (self.seed, self.epoch)) if len(samples) else {}
