"""The Python `Translator` and the `translate` command."""

import itertools
import random
import shutil
import sqlite3
import subprocess
import sys
import threading
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sacrebleu import corpus_chrf
from support import LOWRES, run_cli, write_text_lines

from lowres import LowresError, Translator
from lowres.decoding import pipeline
from lowres.languages import ENGLISH
from lowres.text.normalization import normalize_text
from lowres.text.orthography import Orthography

SENTENCE = "The farmer helps the king."


@pytest.fixture(scope="module")
def translator(demo_run):
    return Translator(folder=demo_run.directory)


def test_order_and_batch_do_not_change_a_translation(translator, demo_run):
    lines = demo_run.read_text("test", ENGLISH)[:40]
    assert translator.translate(lines, to="demo") == [
        translator.translate([line], to="demo")[0] for line in lines
    ]


def test_concurrent_shards_give_the_results_of_one_search(translator, demo_run, monkeypatch):
    lines = demo_run.read_text("test", ENGLISH)[:40]
    expected = translator.translate(lines, to="demo")
    monkeypatch.setattr(pipeline, "_SHARD_SENTENCES", 3)
    assert Translator(demo_run.directory).translate(lines, to="demo") == expected


def test_a_long_line_is_translated_to_its_end(translator, demo_run):
    sentences = demo_run.read_text("test", ENGLISH) + demo_run.read_text("valid", ENGLISH)[:50]
    long_line = " ".join(sentences)
    assert len(long_line.split()) > 2000
    short, blank, long, again = translator.translate(
        [SENTENCE, " ", long_line, SENTENCE], to="demo"
    )
    assert short == again
    assert blank == ""
    assert long == " ".join(translator.translate(sentences, to="demo"))
    unpunctuated = translator.translate([long_line.replace(".", "")], to="demo")[0]
    assert len(unpunctuated) > len(long) / 3


@settings(max_examples=40)
@given(
    st.lists(
        st.text(max_size=40) | st.sampled_from(["<unk> </s> <2en> ▁", "😀 汉字", "a\nb\rc\u2028d"]),
        max_size=6,
    )
)
def test_any_input_line_gives_a_single_clean_line(translator, lines):
    outputs = translator.translate(lines, to="en")
    assert len(outputs) == len(lines)
    for line, output in zip(lines, outputs, strict=True):
        assert len(output.splitlines()) == bool(normalize_text(line))
        assert not any(
            mark in output and mark not in line for mark in ("<unk>", "⁇", "▁", "\ufdd1")
        )


def test_long_runs_of_punctuation_do_not_stall(translator):
    lines = [
        SENTENCE + "-" * 60,
        SENTENCE + " '" * 2000,
        "." * 50_000,
        "a" * 3000,
        "। " * 20_000 + "ক",
    ]
    start_time = time.process_time()
    outputs = translator.translate(lines, to="demo", beam=1)
    assert time.process_time() - start_time < 60
    assert len(outputs) == len(lines)
    assert translator.run.language.count_script_characters(outputs[0]) > 0
    assert outputs[2] == lines[2]


def test_case_and_spacing_do_not_change_a_translation(translator):
    variants = [
        SENTENCE,
        "the farmer helps the king .",
        "THE FARMER HELPS THE KING.",
        f"\ufeff {SENTENCE}\r",
    ]
    assert len(set(translator.translate(variants, to="demo"))) == 1


def test_a_number_alone_keeps_its_value_in_the_targets_digits(translator):
    assert translator.translate(["১২.৫", "꯴꯲"], to="en") == ["12.5", "42"]
    assert translator.translate(["42"], to="demo", spelling=Orthography(zero="০")) == ["৪২"]


def test_output_has_the_requested_orthography(translator):
    natural = translator.translate([SENTENCE], to="demo", spelling="natural")[0]
    spaced = Orthography.learn(["ক খ ।"])
    assert translator.translate([SENTENCE], to="demo", spelling=spaced) == [
        natural.replace("।", " ।")
    ]


@pytest.mark.parametrize(
    ("lines", "to"),
    [(SENTENCE, "demo"), ([SENTENCE], "kha"), ([None], "en"), (["a" * 100_001], "en")],
)
def test_invalid_arguments_are_rejected(translator, lines, to):
    with pytest.raises(LowresError):
        translator.translate(lines, to=to)
    with pytest.raises(LowresError):
        list(translator.stream(lines, to=to))


def test_stream_yields_the_lines_before_an_invalid_item(translator):
    stream = translator.stream([SENTENCE, None, SENTENCE], "demo")
    assert next(stream) == translator.translate([SENTENCE], "demo")[0]
    with pytest.raises(LowresError, match="Line 2"):
        next(stream)


@pytest.mark.parametrize(("batch_size", "expected_read_count"), [(None, 1), (8, 8)])
def test_closed_stream_leaves_no_thread_and_stops_reading(
    translator, batch_size, expected_read_count
):
    threads = set(threading.enumerate())
    counter = itertools.count()
    stream = translator.stream((SENTENCE for _ in counter), "demo", batch_size=batch_size)
    next(stream)
    stream.close()
    assert set(threading.enumerate()) <= threads
    assert next(counter) == expected_read_count


def test_stream_reads_a_sqlite_cursor(translator):
    connection = sqlite3.connect(":memory:")
    cursor = connection.execute("VALUES (?), (''), (?)", (SENTENCE, SENTENCE))
    outputs = list(translator.stream((text for (text,) in cursor), "demo"))
    connection.close()
    assert outputs == translator.translate([SENTENCE, "", SENTENCE], "demo")


def test_the_command_answers_each_line_before_the_next_arrives(translator, demo_run):
    command = [*LOWRES, "translate", str(demo_run.directory), "--to", "demo"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8"
    ) as process:
        for line in (SENTENCE, ""):
            print(line, file=process.stdin, flush=True)
            assert process.stdout.readline() == translator.translate([line], to="demo")[0] + "\n"
        process.stdin.close()
    assert process.returncode == 0


def test_a_moved_run_translates_a_large_file_in_order(translator, demo_run, tmp_path):
    lines = random.Random(0).choices(demo_run.read_text("test", ENGLISH), k=5000)
    moved = shutil.copytree(demo_run.directory, tmp_path / "moved")
    output = run_cli(
        "translate",
        moved,
        "--to",
        "demo",
        write_text_lines(tmp_path / "in.txt", lines, "utf-16", "\r\n"),
    )
    assert output.stdout.splitlines() == translator.translate(lines, to="demo")
    assert not output.stderr


def test_light_commands_import_neither_torch_nor_fairseq(demo_run):
    valid = demo_run.layout.data.get_text_path("valid", "en")
    commands = [
        ["--help"],
        ["translate", demo_run.directory, "--to", "demo", valid],
        ["score", "--ref", valid, valid],
    ]
    commands.append(
        ["inspect", "--lang", "demo", "--recipe", "demo", demo_run.directory / "corpus"]
    )
    for command in commands:
        process = subprocess.run(
            [sys.executable, "-X", "importtime", *LOWRES[1:], *command],
            capture_output=True,
            text=True,
        )
        imported = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
        assert process.returncode == 0
        assert not imported & {"torch", "fairseq"}


def test_sampling_varies_and_still_translates(translator, demo_run):
    lines = demo_run.read_text("test", ENGLISH)
    sampled = run_cli(
        "translate", demo_run.directory, "--to", "demo", "--sample", text="\n".join(lines)
    )
    searched = translator.translate(lines, to="demo")
    assert 70 < corpus_chrf(sampled.stdout.splitlines(), [searched]).score < 100
    with pytest.raises(LowresError, match="sampling"):
        translator.translate(lines, to="demo", sample=True, beam=4)
