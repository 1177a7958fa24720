"""A few minutes of lowres against half an hour of stock fairseq with its IWSLT settings."""

import re
from collections.abc import Iterator

from sacrebleu import corpus_bleu, corpus_chrf

from benchmarks import fairseq_baseline
from benchmarks.config import QUICK_RUN_MINUTES, BenchmarkConfig

_BASELINE_MINUTES = 30
_IWSLT_OPTIONS = (
    "--arch=transformer_iwslt_de_en --share-decoder-input-output-embed --adam-betas=(0.9,0.98) "
    "--clip-norm=0 --lr=5e-4 --lr-scheduler=inverse_sqrt --warmup-updates=4000 --dropout=0.3 "
    f"--weight-decay=0.0001 --max-tokens=4096 {fairseq_baseline.LOSS_OPTIONS} "
    f"--stop-time-hours={_BASELINE_MINUTES / 60} --no-epoch-checkpoints"
)


def run_benchmark(config: BenchmarkConfig) -> Iterator[str]:
    """Yield each system's validation scores from English."""
    run = config.quick_run
    direction = run.directions[0]
    scores = run.load_training_result(direction).valid_scores
    yield f"\nvalidation, {direction}, beam 5"
    yield (
        f"  lowres, --minutes {QUICK_RUN_MINUTES} ({run.get_training_seconds():.0f} s, "
        f"both directions): BLEU {scores['bleu']:.2f}, chrF {scores['chrf']:.2f}"
    )
    data_directory = fairseq_baseline.binarize_text(run, "translation")
    training = fairseq_baseline.train_model(data_directory, *_IWSLT_OPTIONS.split())
    checkpoint_path = data_directory / "checkpoint_last.pt"
    # fairseq stores objects that torch's safe loading refuses. This file was just written here.
    hypotheses, _ = fairseq_baseline.translate_valid(
        run, data_directory, checkpoint_path, "--max-len-a=1.2", "--max-len-b=10", trusted=True
    )
    update_count = re.findall(r"num_updates:? (\d+)", training.output)[-1]
    references = [run.read_text("valid", direction.target)]
    yield (
        f"  fairseq, {_BASELINE_MINUTES} minutes ({training.seconds:.0f} s, "
        f"{update_count} updates): "
        f"BLEU {corpus_bleu(hypotheses, references, force=True).score:.2f}, "
        f"chrF {corpus_chrf(hypotheses, references).score:.2f}"
    )
