"""lowres's side of the training benchmark: a job's updates, without validation or checkpoints.

Usage: `python -m benchmarks.lowres_train_steps RUN TASK PRECISION UPDATES`.
"""

import json
import os
import re
import sys

from lowres.backends import Engine
from lowres.config.schema import Recipe
from lowres.run.run import Run
from lowres.scratch.engine import FairseqEngine
from lowres.text.special_tokens import PAD
from lowres.training.distributed import DistributedContext
from lowres.training.jobs import TrainingJob


def build_engine(run: Run, task: str, precision: str, update_count: int) -> Engine:
    """Return an untrained engine for `task`, with the fine-tuning settings of `run`."""
    os.environ |= {"RANK": "0", "WORLD_SIZE": "1"}
    training = run.recipe.training.model_copy(update={"precision": precision})
    recipe: Recipe = run.recipe.model_copy(update={"training": training})
    phase = recipe.finetune.model_copy(update={"updates": update_count})
    job = TrainingJob(f"finetune/{run.directions[0]}", task, phase, run.directions[:1], None)
    distributed = DistributedContext(job.name, None)
    if recipe.model:
        from lowres.pretrained.engine import HFEngine

        return HFEngine(job, recipe, run.layout.data.directory, distributed)
    return FairseqEngine(job, recipe, run.directory, distributed)


def count_flops_per_token(engine: FairseqEngine) -> float:
    """Return the FLOPs of the linear layers per target token, forward and backward.

    Attention, padding and the optimizer are not counted.
    """
    examples = engine.task.examples("valid")
    sample = examples.collate(range(0, len(examples.sizes), len(examples.sizes) // 1000 + 1), [0])
    source = sample["net_input"].get("src_tokens")
    source_ratio = 0 if source is None else int((source != PAD).sum()) / sample["ntokens"]
    weight_count = 0.0
    for name, weight in engine.model.named_parameters():
        if weight.dim() == 2:
            reads_source = re.search(r"^encoder\.layers|encoder_attn\.[kv]_proj", name)
            weight_count += weight.numel() * (source_ratio if reads_source else 1)
    return 6 * weight_count


def main(run_directory: str, task: str, precision: str, update_count: str) -> None:
    run = Run(run_directory)
    engine = build_engine(run, task, precision, int(update_count))
    results = [engine.train_step() for _ in range(int(update_count))]
    steps = [(result.target_tokens, result.seconds) for result in results]
    print(f"steps: {json.dumps(steps)}")
    if isinstance(engine, FairseqEngine):
        print(f"flops per token: {count_flops_per_token(engine)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
