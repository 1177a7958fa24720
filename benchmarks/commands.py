"""Every command that does not train, as a whole process, on a tiny input and on a large one."""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.config import BenchmarkConfig
from benchmarks.measurement import measure_command
from lowres.run.run import Run
from lowres.utils.files import write_lines

_TINY_PAIR_COUNT = 100
_TINY_LINE_COUNT = 1


def _time_command(*arguments: object) -> float:
    return measure_command([sys.executable, "-m", "lowres", *arguments]).seconds


def _time_commands(run: Run, directory: Path, pair_count: int, line_count: int) -> dict[str, float]:
    """Return each command's seconds on `pair_count` training pairs or `line_count` test lines."""
    direction = run.directions[0]
    code = run.language.code
    data_directory = directory / "data"
    for side in (direction.source, direction.target):
        write_lines(
            data_directory / f"train.{side.code}", run.read_text("train", side)[:pair_count]
        )
        write_lines(directory / f"set.{side.code}", run.read_text("valid", side)[:line_count])
    source_path = directory / f"set.{direction.source.code}"
    write_lines(
        directory / f"tests/{direction}.txt", run.read_text("valid", direction.source)[:line_count]
    )
    output_directory = directory / "out"
    submit = ["submit", "--tests", directory / "tests"]
    prepare_options = [
        "--lang",
        code,
        "--data",
        data_directory,
        "--recipe=cpu",
        "--set=updates=100",
    ]
    hypothesis_path = output_directory / f"T_primary_en_to_{code}.txt"
    commands = {
        "inspect": ["inspect", "--lang", code, data_directory],
        "prepare": ["prepare", directory / "run", *prepare_options],
        "translate": ["translate", run.directory, "--to", code, source_path],
        "evaluate": ["evaluate", run.directory, "--test", f"{directory.name}={directory / 'set'}"],
        "submit": [*submit, "--team=T", "--primary", run.directory, "--out", output_directory],
        "submit --check": [*submit, "--check", output_directory / "T.zip"],
        "score": ["score", "--ref", directory / f"set.{code}", hypothesis_path],
    }
    return {name: _time_command(*arguments) for name, arguments in commands.items()}


def run_benchmark(config: BenchmarkConfig) -> Iterator[str]:
    """Yield a table of seconds, measured on a copy of the trained run."""
    directory = config.work_directory
    run = Run(shutil.copytree(config.get_trained_run().directory, directory / "copy"))
    _time_command("evaluate", run.directory)
    pair_count = len(run.read_text("train", run.language))
    line_count = len(run.read_text("valid", run.language))
    tiny = _time_commands(run, directory / "tiny", _TINY_PAIR_COUNT, _TINY_LINE_COUNT)
    large = _time_commands(run, directory / "large", pair_count, line_count)
    yield (
        f"\nseconds: {_TINY_PAIR_COUNT} pairs or {_TINY_LINE_COUNT} line; "
        f"{pair_count:,} pairs or {line_count:,} lines"
    )
    yield from (f"  {name:16}{tiny[name]:7.1f}{large[name]:7.1f}" for name in tiny)
    export_options = ["--format=ctranslate2", "--out", str(directory / "exported")]
    for name, *options in (["report"], ["checklist"], ["export", *export_options]):
        yield f"  {name:23}{_time_command(name, run.directory, *options):7.1f}"
