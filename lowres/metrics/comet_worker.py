"""Score samples in COMET's Python environment, where lowres is not installed.

Usage: `comet_worker.py MODEL FILE`. The JSON samples in FILE are replaced by their scores.
"""

import json
import sys
from pathlib import Path

import comet
import torch

if __name__ == "__main__":
    model_name = sys.argv[1]
    samples_path = Path(sys.argv[2])
    checkpoint = model_name if Path(model_name).is_file() else comet.download_model(model_name)
    prediction = comet.load_from_checkpoint(checkpoint).predict(
        json.loads(samples_path.read_bytes()),
        gpus=1 if torch.cuda.is_available() else 0,
        progress_bar=False,
    )
    samples_path.write_text(json.dumps(prediction.scores))
