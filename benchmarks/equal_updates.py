"""Whether the optimized training pass costs quality, at an equal number of updates.

The reference is stock fairseq's forward pass in fp32 with independent dropout masks, torch's loss,
and torch's Muon, which takes five Newton-Schulz steps on whole matrices.
"""

from collections.abc import Iterator
from itertools import count, islice
from types import SimpleNamespace

import numpy as np
import torch
from fairseq.data import Dictionary
from fairseq.models.transformer import TransformerModel

from benchmarks.config import NO_AUGMENTATION, BenchmarkConfig
from lowres.config.schema import Recipe
from lowres.corpus.token_file import TokenFile
from lowres.run.layout import JOINT_JOB
from lowres.run.records import Scores
from lowres.run.run import Run
from lowres.scratch.data.dataset import MixedDataset, Sample
from lowres.scratch.data.mixing import DataSource
from lowres.scratch.fairseq_config import build_fairseq_model_args
from lowres.scratch.model.muon import MOMENTUM
from lowres.scratch.training_module import compute_greedy_scores
from lowres.stages.train import train_stage
from lowres.text.special_tokens import PAD
from lowres.text.vocabulary import Vocabulary
from lowres.training.lr_schedule import ADAM_BETAS, get_lr_multiplier

_SETTINGS = (
    *(
        "network.layers=2",
        "network.width=256",
        "network.ffn=512",
        "network.pieces=4000",
        "training.batch_tokens=1024",
    ),
    *("pretrain.updates=0", "finetune.updates=0", "decoding.beam=1", *NO_AUGMENTATION),
    *("joint.updates=1200", "joint.validations=1", "joint.learning_rate=3e-3", "joint.guidance=0"),
    "joint.dropout=0.1",
)


def _build_reference_model(recipe: Recipe, vocabulary: Vocabulary) -> TransformerModel:
    dictionary = Dictionary()
    for piece in vocabulary.pieces:
        dictionary.add_symbol(piece)
    size = recipe.network
    arguments = build_fairseq_model_args(
        size.layers, size.width, size.ffn, size.heads, recipe.joint.dropout
    )
    task = SimpleNamespace(source_dictionary=dictionary, target_dictionary=dictionary)
    return TransformerModel.build_model(arguments, task)


def _build_optimizers(model: TransformerModel, recipe: Recipe) -> list[torch.optim.Optimizer]:
    weight_decay = recipe.training.weight_decay
    matrices = []
    adamw_groups = []
    for name, parameter in model.named_parameters():
        if parameter.dim() == 2 and "embed" not in name:
            matrices.append(parameter)
        else:
            group_decay = weight_decay if parameter.dim() == 2 else 0
            adamw_groups.append({"params": [parameter], "weight_decay": group_decay})
    lr = recipe.joint.learning_rate
    return [
        torch.optim.Muon(matrices, lr, weight_decay, MOMENTUM, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(adamw_groups, lr, ADAM_BETAS),
    ]


def _iterate_samples(run: Run, vocabulary: Vocabulary) -> Iterator[Sample]:
    files = {
        direction.source: TokenFile(run.layout.data.get_text_path("train", direction.source.code))
        for direction in run.directions
    }
    sources = [DataSource(files[d.source], files[d.target], d.target.code) for d in run.directions]
    dataset = MixedDataset(sources, vocabulary)
    rng = np.random.default_rng(run.recipe.seed)
    for epoch in count():
        batches = dataset.batches(run.recipe.training.batch_tokens, [epoch])
        for index in rng.permutation(len(batches)):
            yield dataset.collate(batches[index].tolist(), [epoch])


def _train_reference(run: Run) -> Scores:
    recipe = run.recipe
    vocabulary = Vocabulary(run.layout.data.directory)
    max_updates = recipe.joint.updates or 0
    torch.manual_seed(recipe.seed)
    model = _build_reference_model(recipe, vocabulary)
    optimizers = _build_optimizers(model, recipe)
    for update, sample in enumerate(islice(_iterate_samples(run, vocabulary), max_updates)):
        model.zero_grad()
        torch.nn.functional.cross_entropy(
            model(**sample["net_input"])[0].flatten(0, 1),
            sample["target"].flatten(),
            ignore_index=PAD,
            label_smoothing=recipe.training.label_smoothing,
        ).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        for optimizer in optimizers:
            for group in optimizer.param_groups:
                group["lr"] = recipe.joint.learning_rate * get_lr_multiplier(update, max_updates)
            optimizer.step()
    return compute_greedy_scores([(run, d) for d in run.directions], model.state_dict())


def run_benchmark(config: BenchmarkConfig) -> Iterator[str]:
    """Yield both systems' scores for each of `config.round_count` seeds."""
    yield "\nequal updates: greedy validation scores, the mean of both directions"
    for seed in range(1, config.round_count + 1):
        run = config.prepare_run(f"equal-{seed}", "cpu", f"seed={seed}", *_SETTINGS)
        train_stage(run, "finetune")
        lowres_scores = run.load_training_results()[JOINT_JOB].best_validation or {}
        for name, scores in (("lowres", lowres_scores), ("reference", _train_reference(run))):
            yield f"  seed {seed}, {name}: BLEU {scores['bleu']:.2f}, chrF {scores['chrf']:.2f}"
