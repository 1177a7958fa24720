"""Eole, from a separate environment, on a run's subword tokens."""

import re
from pathlib import Path

import yaml

from benchmarks.fairseq_baseline import get_log_interval, write_subword_text
from benchmarks.measurement import Throughput, compute_steady_rate, measure_command
from lowres.run.run import Run
from lowres.utils.files import write_text
from lowres.utils.hardware import has_gpu


def measure_throughput(command: Path, run: Run, precision: str, update_count: int) -> Throughput:
    """Return the throughput of Eole's `command` with the model size of `run`.

    Weights are in `precision` too, which is Eole's fastest setting; lowres keeps them in fp32.
    """
    directory = write_subword_text(run)
    recipe = run.recipe
    size = recipe.network
    corpus = {"path_src": str(directory / "train.src"), "path_tgt": str(directory / "train.tgt")}
    config = {
        "data": {"corpus_1": corpus},
        "src_vocab": str(directory / "pieces"),
        "share_vocab": True,
        "seed": 1,
        "report_every": get_log_interval(update_count),
        "model": {
            "architecture": "transformer",
            "layers": size.layers,
            "hidden_size": size.width,
            "transformer_ff": size.ffn,
            "heads": size.heads,
            "share_embeddings": True,
            "share_decoder_embeddings": True,
            "embeddings": {"word_vec_size": size.width},
        },
        "training": {
            "model_path": str(directory / "eole"),
            "gpu_ranks": [0] if has_gpu() else [],
            "compute_dtype": precision,
            "use_amp": False,
            "self_attn_backend": "pytorch",
            "num_workers": 2 if has_gpu() else 0,
            "batch_type": "tokens",
            "batch_size": recipe.training.batch_tokens,
            "normalization": "tokens",
            "bucket_size": 32768,
            "train_steps": update_count,
            "optim": "adam",
            "learning_rate": 5e-4,
            "max_grad_norm": 1,
            "param_init_method": "xavier_uniform",
            "label_smoothing": recipe.training.label_smoothing,
            "dropout": [recipe.finetune.dropout],
            "attention_dropout": [0],
            "log_attention_entropy": False,
        },
    }
    write_text(directory / "eole.yaml", yaml.safe_dump(config))
    measurement = measure_command([command, "train", "-config", directory / "eole.yaml"])
    entries = re.findall(r"bsz: *\d+/ *(\d+)/.*?/ *(\d+) tok/s", measurement.output)
    steps = [(int(tokens), int(tokens) / int(speed)) for tokens, speed in entries]
    return Throughput(compute_steady_rate(steps), measurement.gigabytes)
