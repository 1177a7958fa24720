"""Stock fairseq, without the plug-in, on a run's subword tokens."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measurement import Measurement, Throughput, compute_steady_rate, measure_command
from lowres.run.run import Run
from lowres.scratch.fairseq_config import build_fairseq_model_args
from lowres.text.normalization import normalize_text
from lowres.text.special_tokens import MASK, get_language_tag
from lowres.text.vocabulary import Vocabulary
from lowres.utils.files import write_lines
from lowres.utils.hardware import get_cpu_count, has_gpu

LOSS_OPTIONS = "--criterion=label_smoothed_cross_entropy --label-smoothing=0.1"
# fairseq's monolingual tasks use a name that NumPy has removed. Its data loader's processes must
# be forked to inherit that patch and the import hook, which Python 3.14 stopped doing by default.
_PREAMBLE = (
    "import lowres, multiprocessing, numpy, types; multiprocessing.set_start_method('fork'); "
    "numpy.compat = types.SimpleNamespace(long=int)"
)
_TASK_OPTIONS = {
    "translation": "--task=translation --arch=transformer",
    "denoising": "--task=denoising --arch=transformer --sample-break-mode=eos --mask=0.3 "
    "--mask-length=span-poisson --replace-length=1 --insert=0.05 --rotate=0 --permute-sentences=0",
    "causal_lm": "--task=language_modeling --arch=transformer_lm --sample-break-mode=eos",
}


def get_log_interval(update_count: int) -> int:
    """Return a baseline's updates per log line: logging every update would slow it on a GPU."""
    return max(update_count // 30, 1)


def run_fairseq(command: str, *arguments: object, trusted: bool = False) -> Measurement:
    """Run `fairseq-COMMAND`, in fp16 on a GPU. With `trusted`, checkpoints are fully unpickled."""
    program = f"{_PREAMBLE}; import fairseq_cli.{command} as m; m.cli_main()"
    precision = ["--fp16"] if has_gpu() else []  # fairseq's --bf16 is for TPUs.
    variables = {"TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1"} if trusted else {}
    return measure_command([sys.executable, "-c", program, *arguments, *precision], variables)


def _encode_sources(run: Run, split: str) -> Iterator[str]:
    vocabulary = Vocabulary(run.layout.data.directory)
    direction = run.directions[0]
    tag = get_language_tag(direction.target.code)
    for line in run.read_text(split, direction.source):
        yield " ".join([tag, *vocabulary.encode_source(normalize_text(line))])


def write_subword_text(run: Run) -> Path:
    """Write the vocabulary and the tokenized training text of `run`, and return their directory."""
    directory = run.directory / "baselines"
    if not directory.exists():
        vocabulary = Vocabulary(run.layout.data.directory)
        english, foreign = (
            [" ".join(vocabulary.encode(line)) for line in run.read_text("train", direction.source)]
            for direction in run.directions
        )
        write_lines(directory / "train.src", _encode_sources(run, "train"))
        write_lines(directory / "train.tgt", foreign)
        write_lines(directory / "monolingual", english + foreign)
        write_lines(directory / "pieces", (f"{piece} 1" for piece in vocabulary.pieces[MASK:]))
    return directory


def binarize_text(run: Run, task: str) -> Path:
    """Run `fairseq-preprocess` on the text that `task` trains on, and return its directory."""
    directory = write_subword_text(run)
    prefix = "train" if task == "translation" else "monolingual"
    options = "-s src -t tgt --joined-dictionary" if task == "translation" else "--only-source"
    paths = {"trainpref": prefix, "srcdict": "pieces", "destdir": f"{prefix}-bin"}
    if not (directory / paths["destdir"]).exists():
        path_options = [f"--{option}={directory / name}" for option, name in paths.items()]
        run_fairseq("preprocess", *options.split(), f"--workers={get_cpu_count()}", *path_options)
    return directory / paths["destdir"]


def train_model(data_directory: Path, *options: str) -> Measurement:
    """Run `fairseq-train` with Adam and `options`, and save in `data_directory`."""
    defaults = ["--optimizer=adam", "--disable-validation", "--distributed-world-size=1"]
    return run_fairseq("train", data_directory, f"--save-dir={data_directory}", *defaults, *options)


def measure_throughput(run: Run, task: str, update_count: int) -> Throughput:
    """Return the throughput of `update_count` updates of `task` with the model size of `run`."""
    recipe = run.recipe
    size = recipe.network
    model_arguments = build_fairseq_model_args(
        size.layers, size.width, size.ffn, size.heads, recipe.finetune.dropout
    )
    excluded_prefixes: tuple[str, ...] = ("max_", "decoder_input")
    if task == "causal_lm":
        excluded_prefixes = ("max_", "encoder_", "share_all")
    model_options = [
        f"--{key.replace('_', '-')}" + ("" if value is True else f"={value}")
        for key, value in vars(model_arguments).items()
        if not key.startswith(excluded_prefixes)
    ]
    options = (
        f"{_TASK_OPTIONS[task]} {LOSS_OPTIONS} --lr=5e-4 --clip-norm=1 --no-save "
        f"--max-update={update_count} --max-tokens={recipe.training.batch_tokens} "
        f"--log-format=json --log-interval={get_log_interval(update_count)}"
    )
    measurement = train_model(binarize_text(run, task), *model_options, *options.split())
    entries = map(json.loads, re.findall(r"train_inner \| (.*)", measurement.output))
    steps = [(float(e["wpb"]), float(e["wpb"]) / (float(e["wps"]) or 1)) for e in entries]
    return Throughput(compute_steady_rate(steps), measurement.gigabytes)


def translate_valid(
    run: Run, data_directory: Path, checkpoint: Path, *options: str, trusted: bool = False
) -> tuple[list[str], Measurement]:
    """Translate the validation sources with `fairseq-interactive`, at beam 5 in batches of 64.

    Returns the translations, in the orthography that lowres would output, and the measurement.
    """
    input_path = data_directory / "input"
    write_lines(input_path, _encode_sources(run, "valid"))
    arguments = [data_directory, f"--path={checkpoint}", f"--input={input_path}", *options]
    search_options = ["--beam=5", "--buffer-size=2000", "--batch-size=64"]
    measurement = run_fairseq("interactive", *arguments, *search_options, trusted=trusted)
    vocabulary = Vocabulary(run.layout.data.directory)
    orthography = run.summary.languages[run.language.code].orthography
    hypotheses = [
        orthography.apply(vocabulary.decode([p for p in line.split() if p in vocabulary.ids]))
        for line in re.findall(r"^H-\d+\t.*\t(.*)", measurement.output, re.MULTILINE)
    ]
    return hypotheses, measurement
