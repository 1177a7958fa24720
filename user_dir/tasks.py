"""fairseq tasks on a prepared run: translation, denoising and causal language modeling."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from fairseq.data import Dictionary, FairseqDataset, LanguagePairDataset, iterators
from fairseq.dataclass import FairseqDataclass
from fairseq.models import BaseFairseqModel
from fairseq.tasks import FairseqTask, register_task
from omegaconf import II

from lowres.config.sections import AUGMENTATION_KINDS, NoiseConfig
from lowres.corpus.token_file import TokenFile
from lowres.run.layout import DataLayout, RunLayout
from lowres.run.records import DataSummary
from lowres.scratch.data import mixing
from lowres.scratch.data.dataset import MixedDataset
from lowres.scratch.data.mixing import DataSource, ParallelCorpus
from lowres.scratch.model.guided_alignment import AlignmentPrior
from lowres.text.normalization import normalize_text
from lowres.text.special_tokens import MAX_POSITIONS, get_language_tag
from lowres.text.vocabulary import Vocabulary
from lowres.training.checkpoints import VOCABULARY_DIGEST_KEY, hash_vocabulary, load_initial_weights
from lowres.utils.errors import LowresError

from .criterion import Loss
from .dataset import RunDataset

_DEFAULT_NOISE = NoiseConfig()
_DEFAULT_MAX_TOKENS = 4096


def _define_option(default: object, description: str) -> Any:
    return field(default=default, metadata={"help": description})


@dataclass
class BaseTaskConfig(FairseqDataclass):
    data: str = _define_option("", "a run's data directory")
    precision: str = _define_option("auto", "auto, bf16, fp16 (with --amp) or fp32")
    init_from: str = _define_option("", "checkpoint that initializes the model")
    subword_dropout: float = _define_option(0, "BPE-dropout rate")
    token_dropout: float = _define_option(0, "fraction of input tokens masked")
    companions: str = _define_option("", "the other languages of a multilingual run")
    temperature: float = _define_option(5, "sampling temperature over the languages")
    seed: int = II("common.seed")
    cpu: bool = II("common.cpu")


class BaseTask(FairseqTask, ABC):
    def __init__(self, cfg: BaseTaskConfig) -> None:
        super().__init__(cfg)
        self.data = DataLayout(Path(cfg.data))
        self.codes = list(DataSummary.load(self.data.summary).languages)
        layout = RunLayout(self.data.directory.resolve().parent)
        self.sibling_data = {
            code: layout.get_sibling(code).data for code in cfg.companions.split(",") if code
        }
        self.vocabulary = Vocabulary(self.data.directory)
        self.dictionary = Dictionary()
        for piece in self.vocabulary.pieces:
            self.dictionary.add_symbol(piece)

    @property
    def source_dictionary(self) -> Dictionary:
        return self.dictionary

    target_dictionary = source_dictionary

    @abstractmethod
    def list_sources(self, split: str) -> list[DataSource]:
        """Return the data sources that are mixed into `split`."""

    def examples(self, split: str) -> MixedDataset:
        """Return the examples of `split`."""
        noise = {key: self.cfg.get(f"noise_{key}", default) for key, default in _DEFAULT_NOISE}
        rates = (self.cfg.subword_dropout, self.cfg.token_dropout) if split == "train" else ()
        return MixedDataset(self.list_sources(split), self.vocabulary, NoiseConfig(**noise), *rates)

    def load_texts(self, split: str) -> dict[str, TokenFile]:
        """Return the pretraining text of `split` for each language."""
        data_by_code = dict.fromkeys(self.codes, self.data) | self.sibling_data
        return mixing.load_pretraining_texts(data_by_code, split)

    def list_noisy_sources(self, split: str, max_lines: int | None = None) -> list[DataSource]:
        """Return a denoising source for each language, of at most `max_lines` per epoch."""
        texts = self.load_texts(split).items()
        return [DataSource(text, text, code, max_lines, is_noisy=True) for code, text in texts]

    def load_dataset(self, split: str, **_: object) -> None:
        self.datasets[split] = RunDataset(self.examples(split), self.cfg.seed)

    def build_model(self, cfg: FairseqDataclass, from_checkpoint: bool = False) -> BaseFairseqModel:
        model = super().build_model(cfg, from_checkpoint)
        if self.cfg.init_from and not from_checkpoint:
            load_initial_weights(model.state_dict(), Path(self.cfg.init_from), self.vocabulary)
        return model

    def state_dict(self) -> dict[str, object]:
        """Return the `task_state` of a checkpoint, which identifies the vocabulary."""
        return {**super().state_dict(), VOCABULARY_DIGEST_KEY: hash_vocabulary(self.vocabulary)}

    def get_batch_iterator(
        self, dataset: FairseqDataset, max_tokens: int | None = None, **options: Any
    ) -> iterators.EpochBatchIterator:
        """Rebuild batches and workers each epoch: persistent workers would repeat the noise."""
        if not isinstance(dataset, RunDataset):
            return super().get_batch_iterator(dataset, max_tokens, **options)
        dataset.set_epoch(options.get("epoch", 1))
        seed = (dataset.seed, dataset.epoch)
        forwarded_keys = ("seed", "num_shards", "shard_id", "num_workers", "epoch")
        return iterators.EpochBatchIterator(
            dataset,
            dataset.collater,
            dataset.examples.batches(max_tokens or _DEFAULT_MAX_TOKENS, seed),
            persistent_workers=False,
            **{key: options[key] for key in forwarded_keys if key in options},
        )

    def train_step(
        self,
        sample: dict[str, Any],
        model: BaseFairseqModel,
        criterion: torch.nn.Module,
        optimizer: Any,
        update_num: int,
        ignore_grad: bool = False,
    ) -> tuple[Any, ...]:
        """`Loss` chooses its dtypes itself, so only a stock criterion runs under autocast."""
        if isinstance(criterion, Loss):
            return criterion.accumulate_gradients(model, sample, optimizer, ignore_grad)
        return super().train_step(sample, model, criterion, optimizer, update_num, ignore_grad)


@dataclass
class DenoisingConfig(BaseTaskConfig):
    noise_mask: float = _define_option(_DEFAULT_NOISE.mask, "fraction of words masked")
    noise_mean_span: float = _define_option(_DEFAULT_NOISE.mean_span, "mean words per mask")
    noise_delete: float = _define_option(_DEFAULT_NOISE.delete, "fraction of words deleted")
    noise_insert: float = _define_option(_DEFAULT_NOISE.insert, "insertions per word")
    noise_shuffle_distance: int = _define_option(
        _DEFAULT_NOISE.shuffle_distance, "maximum distance that a word moves"
    )


@dataclass
class TranslationConfig(DenoisingConfig):
    synthetic: str = _define_option("", "directory of a back-translation round")
    synthetic_ratio: float = _define_option(1, "synthetic pairs per real pair")
    denoising_ratio: float = _define_option(0, "denoising examples per real pair")
    carry_ratio: float = _define_option(0, "pairs with placeholders per real pair")
    short_ratio: float = _define_option(0, "aligned clauses per real pair")
    loans_ratio: float = _define_option(0, "pairs with loanwords per real pair")
    gloss_ratio: float = _define_option(0, "lexically back-translated pairs per real pair")
    max_update: int = II("optimization.max_update")
    directions: str = _define_option("", "such as en-lus; both by default")


@register_task("lowres_translation", dataclass=TranslationConfig)
class LowresTranslationTask(BaseTask):
    def __init__(self, cfg: TranslationConfig) -> None:
        super().__init__(cfg)
        english, foreign = self.codes
        available = {"-".join(pair): pair for pair in ((english, foreign), (foreign, english))}
        names = cfg.directions.split(",") if cfg.directions else list(available)
        if not set(names) <= set(available):
            raise LowresError(
                f"--directions {cfg.directions}: this run has {', '.join(available)}."
            )
        self.directions = [available[name] for name in names]

    def list_sources(self, split: str) -> list[DataSource]:
        if split != "train":
            return mixing.load_pair_sources(self.data.directory / split, self.directions)
        english = self.codes[0]
        corpora = [ParallelCorpus(self.data, self.directions)]
        for code, data in self.sibling_data.items():
            corpora.append(ParallelCorpus(data, [(english, code), (code, english)]))
        ratios = {kind: self.cfg[f"{kind}_ratio"] for kind in AUGMENTATION_KINDS}
        sources = mixing.mix_parallel_corpora(corpora, ratios, self.cfg.temperature)
        sources += mixing.load_correction_sources(corpora[0], self.cfg.max_update)
        pair_count = sources[0].max_lines or 0
        if self.cfg.denoising_ratio:
            max_lines = math.ceil(self.cfg.denoising_ratio * pair_count)
            sources += self.list_noisy_sources(split, max_lines)
        if self.cfg.synthetic:
            max_lines = math.ceil(self.cfg.synthetic_ratio * pair_count)
            for direction in self.directions:
                stem = Path(self.cfg.synthetic, "-".join(direction))
                sources += mixing.load_pair_sources(stem, [direction], max_lines)
        return sources

    @cached_property
    def guide(self) -> AlignmentPrior:
        """The alignment prior of the guided alignment loss, from all languages' real pairs."""
        english, foreign = self.codes
        corpora = [
            [TokenFile(data.get_text_path("train", side)) for side in (english, code)]
            for code, data in {foreign: self.data, **self.sibling_data}.items()
        ]
        return AlignmentPrior(corpora, self.vocabulary.pieces)

    def max_positions(self) -> tuple[int, int]:
        return MAX_POSITIONS, MAX_POSITIONS

    def build_bpe(self, args: object) -> "_SentencePieceBPE":
        return _SentencePieceBPE(self.vocabulary, self.directions[0][1])

    def build_dataset_for_inference(
        self, src_tokens: list[torch.Tensor], src_lengths: list[int], **_: object
    ) -> LanguagePairDataset:
        return LanguagePairDataset(src_tokens, src_lengths, self.dictionary)


@dataclass
class _SentencePieceBPE:
    """Lets fairseq-generate and fairseq-interactive read and write plain text."""

    vocabulary: Vocabulary
    target_code: str

    def encode(self, text: str) -> str:
        pieces = self.vocabulary.encode_source(normalize_text(text))
        return " ".join([get_language_tag(self.target_code), *pieces])

    def decode(self, pieces: str) -> str:
        return self.vocabulary.decode(
            [piece for piece in pieces.split(" ") if piece in self.vocabulary.ids]
        )


@register_task("lowres_denoising", dataclass=DenoisingConfig)
class LowresDenoisingTask(BaseTask):
    def list_sources(self, split: str) -> list[DataSource]:
        return mixing.cap_imbalance(self.list_noisy_sources(split))


@dataclass
class CausalLMConfig(BaseTaskConfig):
    pass


@register_task("lowres_causal_lm", dataclass=CausalLMConfig)
class LowresCausalLMTask(BaseTask):
    def list_sources(self, split: str) -> list[DataSource]:
        texts = self.load_texts(split).items()
        return mixing.cap_imbalance([DataSource(None, text, code) for code, text in texts])
