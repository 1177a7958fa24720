"""A training job as `fairseq-train` arguments, and a model size as fairseq's model arguments."""

from argparse import Namespace
from pathlib import Path

from lowres.config.schema import Recipe
from lowres.config.sections import MultitaskPhaseConfig
from lowres.run.layout import JOINT_JOB, RunLayout
from lowres.text.special_tokens import MAX_POSITIONS
from lowres.training.jobs import TrainingJob


def build_fairseq_arguments(
    job: TrainingJob, recipe: Recipe, run_directory: Path, world_size: int
) -> list[str]:
    """Return the `fairseq-train` arguments for `job` in `run_directory`, on `world_size` processes.

    The first is the data directory. The caller adds --user-dir and the device's precision flags.
    """
    layout = RunLayout(run_directory)
    training = recipe.training
    options: dict[str, object] = {
        "task": f"lowres_{job.task}",
        "arch": "lowres_lm" if job.task == "causal_lm" else "lowres_transformer",
        **recipe.network.model_dump(exclude={"pieces"}),
        "dropout": job.phase.dropout,
        "criterion": "lowres_loss",
        "subword-dropout": job.phase.subword_dropout,
        "r-drop": job.phase.r_drop,
        "label-smoothing": training.label_smoothing,
        "optimizer": "lowres_muon",
        "weight-decay": training.weight_decay,
        "clip-norm": 1.0,
        "lr-scheduler": "lowres_linear",
        "lr": job.phase.learning_rate,
        "max-update": job.phase.updates,
        "max-tokens": training.batch_tokens,
        "update-freq": training.workers // world_size,
        "precision": training.precision,
        "save-dir": layout.get_job(job.name).directory,
    }
    if job.phase.token_dropout:
        options["token-dropout"] = job.phase.token_dropout
    if job.translates:
        options["directions"] = ",".join(map(str, job.directions))
        options |= {f"{kind}-ratio": ratio for kind, ratio in recipe.extra.ratios.items()}
        backtranslation = recipe.backtranslate
        if (
            job.name != JOINT_JOB
            and backtranslation.is_enabled
            and "back" in backtranslation.methods
        ):
            options.pop("gloss-ratio", None)  # The model's back-translations replace the glosses.
    if job.companions:
        options |= {"companions": ",".join(job.companions), "temperature": recipe.joint.temperature}
    if job.synthetic:
        options["synthetic"] = layout.get_backtranslation(job.synthetic).directory
        options["synthetic-ratio"] = recipe.backtranslate.synthetic
    if isinstance(job.phase, MultitaskPhaseConfig):
        if job.phase.guidance:
            options["guidance"] = job.phase.guidance
        if job.phase.denoising:
            options["denoising-ratio"] = job.phase.denoising
    if "denoising-ratio" in options or job.task == "denoising":
        options |= {f"noise-{key.replace('_', '-')}": value for key, value in recipe.pretrain.noise}
    if job.start:
        options["init-from"] = layout.get_job(job.start).best_checkpoint
    return [str(layout.data.directory), *(f"--{key}={value}" for key, value in options.items())]


def build_fairseq_model_args(
    layers: int, width: int, ffn: int, heads: int, dropout: float
) -> Namespace:
    """Return the arguments of a pre-norm fairseq Transformer with tied embeddings."""
    stack_options = {
        "layers": layers,
        "embed_dim": width,
        "ffn_embed_dim": ffn,
        "attention_heads": heads,
        "normalize_before": True,
    }
    return Namespace(
        **{
            f"{stack}_{key}": value
            for stack in ("encoder", "decoder")
            for key, value in stack_options.items()
        },
        decoder_input_dim=width,
        decoder_output_dim=width,
        dropout=dropout,
        share_all_embeddings=True,
        share_decoder_input_output_embed=True,
        max_source_positions=MAX_POSITIONS,
        max_target_positions=MAX_POSITIONS,
    )
