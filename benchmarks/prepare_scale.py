"""Time and peak memory of `lowres prepare` on a corpus of the shared task's size, or a multiple.

The corpus is expanded from a real one: each further line is a real sentence with two random words
inserted, so that lines are distinct. Memory is the sum over all processes (Linux only).
"""

import argparse
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from lowres.languages import ENGLISH, find_language
from lowres.readers import Corpus, read_corpus
from lowres.utils.files import write_lines

PAIR_COUNT = 50_000
MONO_LINE_COUNT = 2_600_000
POLL_SECONDS = 0.5


def expand_lines(lines: list[str], line_count: int) -> Iterator[str]:
    """Yield `line_count` lines: `lines`, then variants of them."""
    rng = random.Random(0)
    words = sorted({word for line in lines for word in line.split()})
    yield from lines[:line_count]
    for index in range(len(lines), line_count):
        head, _, last_word = lines[index % len(lines)].rpartition(" ")
        yield f"{head} {' '.join(rng.choices(words, k=2))} {last_word}"


def write_corpus(corpus: Corpus, directory: Path, pair_count: int, mono_line_count: int) -> None:
    """Write `corpus` to `directory`, expanded to the given sizes."""
    for language in (ENGLISH, corpus.language):
        train_lines = corpus.get_lines("train", language)
        write_lines(directory / f"train.{language.code}", expand_lines(train_lines, pair_count))
        write_lines(directory / f"valid.{language.code}", corpus.get_lines("valid", language))
    mono_lines = expand_lines(corpus.get_lines("train", corpus.language), mono_line_count)
    write_lines(directory / f"mono.{corpus.language.code}", mono_lines)


def measure_resident_bytes(session_id: int) -> int:
    """Return the resident memory of all processes in the session `session_id`."""
    command = ["ps", "-o", "rss=", "--sid", str(session_id)]
    kilobytes = subprocess.run(command, capture_output=True, text=True).stdout.split()
    return 1024 * sum(map(int, kilobytes))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lang", required=True)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--times", type=float, default=1, help="Multiple of the task's size.")
    options = parser.parse_args()
    corpus = read_corpus([options.data], find_language(options.lang))
    pair_count = int(PAIR_COUNT * options.times)
    mono_line_count = int(MONO_LINE_COUNT * options.times)
    with tempfile.TemporaryDirectory() as temporary_directory:
        data_directory = Path(temporary_directory, "data")
        write_corpus(corpus, data_directory, pair_count, mono_line_count)
        command = [sys.executable, "-m", "lowres", "prepare", f"{temporary_directory}/run"]
        command += [f"--lang={options.lang}", f"--data={data_directory}"]
        start_time = time.monotonic()
        peak_bytes = 0
        with subprocess.Popen(command, start_new_session=True) as process:
            while process.poll() is None:
                peak_bytes = max(peak_bytes, measure_resident_bytes(process.pid))
                time.sleep(POLL_SECONDS)
        wall_seconds = time.monotonic() - start_time
    if process.returncode:
        sys.exit(process.returncode)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(
        f"{pair_count:,} pairs and {mono_line_count:,} lines: {wall_seconds:.0f} s, "
        f"{usage.ru_utime + usage.ru_stime:.0f} CPU-seconds, {peak_bytes / 1e9:.2f} GB at the peak"
    )


if __name__ == "__main__":
    main()
