"""`make bench`: lowres and its baselines in turn, on the same data, model size and threads."""

import argparse
import sys
import tempfile
from importlib import import_module, metadata
from pathlib import Path
from platform import python_version

from benchmarks.config import BenchmarkConfig
from benchmarks.training import CASES
from lowres.utils.errors import LowresError
from lowres.utils.hardware import get_hardware_info
from lowres.utils.logs import configure_logging

# The module of each `--part`.
PARTS = {
    "training": "training",
    "decoding": "decoding",
    "scoring": "scoring",
    "time-to-bleu": "time_to_bleu",
    "commands": "commands",
    "pretrained": "pretrained",
    "equal-updates": "equal_updates",
    "carrying": "number_accuracy",
    "gpu": "gpu",
}
_DEFAULT_PARTS = ("training", "decoding")


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add_option = parser.add_argument
    add_option("--part", action="append", choices=PARTS, help="default: training and decoding")
    add_option("--case", dest="cases", action="append", choices=CASES, help="a training case")
    add_option("--lang", dest="language", default="kha")
    add_option("--data", dest="data_paths", type=Path, action="append", default=[])
    add_option("--run", dest="run_directory", type=Path, help="a trained run to decode with")
    add_option("--eole", dest="eole_command", type=Path, default=Path("eole"), help="its command")
    add_option("--rounds", dest="round_count", type=int, default=3, help="repetitions")
    add_option("--updates", dest="update_count", type=int, help="updates in a training case")
    return parser.parse_args()


def main() -> None:
    options = vars(_parse_arguments())
    parts = options.pop("part") or _DEFAULT_PARTS
    configure_logging()
    cpu, thread_count, gpu = get_hardware_info()
    print(f"{gpu or 'No GPU'}; {cpu}, {thread_count} threads")
    print(f"Python {python_version()}, torch {metadata.version('torch')}", flush=True)
    with tempfile.TemporaryDirectory() as temporary_directory:
        config = BenchmarkConfig(Path(temporary_directory), **options)
        for part in parts:
            for line in import_module(f"benchmarks.{PARTS[part]}").run_benchmark(config):
                print(line, flush=True)


if __name__ == "__main__":
    try:
        main()
    except LowresError as error:
        sys.exit(f"Error: {error}")
