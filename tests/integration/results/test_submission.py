import json
import random
import re
import shutil
import zipfile

import pytest
from in_process import capture_log, read_tree
from support import run_cli, write_text_lines

from lowres import LowresError, Translator
from lowres.experiments.demo_corpus import generate_sentence_pair
from lowres.languages import ENGLISH
from lowres.readers import read_segments
from lowres.run.methods import list_methods
from lowres.run.run import Run
from lowres.stages.evaluate import evaluate_run
from lowres.submission.build import build_submission
from lowres.submission.findings import has_error
from lowres.submission.validation import check_submission


@pytest.fixture
def tests_directory(tiny_run, tmp_path):
    sources = tiny_run.read_text("test", ENGLISH)[:5]
    return write_text_lines(tmp_path / "tests/en-demo.txt", sources).parent


def test_the_zip_holds_the_named_files_and_passes(demo_run):
    path = demo_run.directory / "submission/Demo.zip"
    with zipfile.ZipFile(path) as archive:
        assert sorted(archive.namelist()) == [
            "Demo_primary_demo_to_en.txt",
            "Demo_primary_en_to_demo.txt",
            "Demo_system_description.md",
            "Demo_system_description.pdf",
        ]
        assert archive.read("Demo_primary_en_to_demo.txt").count(b"\n") == 200
        assert b"/Count 1\n" in archive.read("Demo_system_description.pdf")
        description = archive.read("Demo_system_description.md").decode()
    assert f"{demo_run.summary.pairs.kept_count:,} of 8,000 pairs" in description
    process = run_cli("submit", "--check", path, "--tests", demo_run.directory / "corpus/tests")
    assert process.stdout == "The check passed.\n"


def test_the_description_has_the_methods_and_the_scores_of_evaluate(
    tiny_run, tests_directory, tmp_path
):
    run = Run(shutil.copytree(tiny_run.directory, tmp_path / "run"))
    result_path = run.get_trained_model(run.directions[0]).result
    sample_result = {"valid": {"bleu": 98.7, "chrf": 98.7}, "valid_pairs": 7, "rare_words": 16}
    result_path.write_text(json.dumps(json.loads(result_path.read_text()) | sample_result))
    build_submission("T", tests_directory, [str(run.directory)], [], tmp_path / "out")
    description = (tmp_path / "out/T_system_description.md").read_text()
    scores = evaluate_run(run)[0].scores
    assert f"(30 pairs): BLEU {scores['bleu']:.1f}, chrF {scores['chrf']:.1f}" in description
    assert "98.7" not in description
    assert "rare words (frequency up to 16)" in description
    assert "; ".join(list_methods(run, run.directions[0])) in description
    assert "train.en" in description


def test_directions_come_from_different_runs_in_the_organizers_orthography(
    demo_run, tiny_run, tmp_path
):
    rng = random.Random(5)
    english, foreign = zip(*(generate_sentence_pair(rng) for _ in range(5)), strict=True)
    write_text_lines(tmp_path / "tests/en-demo.txt", [english[0], "", *english[1:]])
    write_text_lines(tmp_path / "tests/demo-en.txt", [line.replace("।", " ।") for line in foreign])
    write_text_lines(tmp_path / "tests/en-bodo.txt", english)
    log = run_cli(
        "submit", "--team", "A_B", "--tests", tmp_path / "tests", "--out", tmp_path / "out",
        "--primary", f"{demo_run.directory}:en-demo", "--primary", f"{tiny_run.directory}:demo-en",
        "--contrastive", demo_run.directory,
    ).stderr  # fmt: skip
    assert "Not covered by the given runs: en-bodo" in log
    assert "Teams disagree" in log
    assert f'6 segments in {tmp_path}/tests/en-demo.txt. First segment: "{english[0]}"' in log
    assert "A_B_primary_demo_to_en.txt: valid, demo-en: Word-for-word translation scores" in log
    lines = read_segments(tmp_path / "out/A_B_primary_en_to_demo.txt")
    assert len(lines) == 6
    assert lines[0].endswith(" ।")
    assert lines[1] == "."
    primary = read_segments(tmp_path / "out/A_B_primary_demo_to_en.txt")
    assert primary != read_segments(tmp_path / "out/A_B_contrastive1_demo_to_en.txt")
    assert not has_error(check_submission(tmp_path / "out/A_B.zip", tmp_path / "tests"))


def test_test_lines_that_join_training_sentences_are_a_warning(tiny_run, tmp_path):
    train = tiny_run.read_text("train", ENGLISH)
    lines = [f"{train[index]} {train[index + 50]}" for index in range(4)]
    tests = write_text_lines(tmp_path / "en-demo.txt", lines)
    options = ["--team", "T", "--primary", tiny_run.directory, "--out", tmp_path / "out"]
    log = run_cli("submit", "--quiet", "--tests", tests, *options).stderr
    assert "4 test sentences were trained on" in log


def test_the_least_confident_lines_are_listed(tiny_run, tests_directory, tmp_path):
    with capture_log() as log:
        build_submission("T", tests_directory, [str(tiny_run.directory)], [], tmp_path / "out")
    listed = re.search("least confident lines: (.*);", log.getvalue())[1]
    sources = read_segments(tests_directory / "en-demo.txt")
    results = Translator(tiny_run.directory).translate_nbest(sources, "demo")
    expected = sorted(range(1, 6), key=lambda number: results[number - 1].confidence)
    assert list(map(int, re.findall(r"(\d+) \(", listed))) == expected


def test_external_pairs_make_a_run_contrastive(tiny_run, tiny_options, tests_directory, tmp_path):
    external = write_text_lines(tmp_path / "words.tsv", ["the water\tপানী", "the fire\tজুই"])
    run_cli("prepare", tmp_path / "prepared", *tiny_options, "--external", external)
    input_files = Run(tmp_path / "prepared").record.input_files
    assert sum(file.is_external for file in input_files) == 1
    run = Run(shutil.copytree(tiny_run.directory, tmp_path / "run"))
    run.record.input_files = input_files
    run.record.save(run.layout.record)
    arguments = [str(run.directory)]
    with pytest.raises(LowresError, match=r"cannot be primary.*words\.tsv"):
        build_submission("T", tests_directory, arguments, [], tmp_path / "out")
    assert build_submission("T", tests_directory, [], arguments, tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("team", "run_count", "output_name", "message"),
    [
        ("../x", 1, "out", "team name"),
        ("T", 2, "out", "one too many"),
        ("T", 1, "tests/out", "inside --tests"),
    ],
)
def test_an_invalid_request_writes_nothing(
    tiny_run, tests_directory, tmp_path, team, run_count, output_name, message
):
    runs = [str(tiny_run.directory)] * run_count
    with pytest.raises(LowresError, match=message):
        build_submission(team, tests_directory, runs, [], tmp_path / output_name)
    assert not (tmp_path / output_name).exists()


def test_the_tests_archive_is_not_overwritten(tiny_run, tests_directory, tmp_path):
    shutil.make_archive(tmp_path / "T", "zip", tests_directory)
    files = read_tree(tmp_path)
    with pytest.raises(LowresError, match="T.zip is an input"):
        build_submission("T", tmp_path / "T.zip", [str(tiny_run.directory)], [], tmp_path)
    assert read_tree(tmp_path) == files


def test_a_second_submission_replaces_only_unedited_files(tiny_run, tests_directory, tmp_path):
    arguments = ("T", tests_directory, [str(tiny_run.directory)], [], tmp_path / "out")
    assert build_submission(*arguments) == build_submission(*arguments)
    for name in ("T_system_description.md", "T_primary_en_to_demo.txt", "T.zip"):
        path = tmp_path / "out" / name
        path.write_bytes(path.read_bytes() + b"edited")
        files = read_tree(tmp_path)
        with pytest.raises(LowresError, match=name):
            build_submission(*arguments)
        assert read_tree(tmp_path) == files
        path.unlink()
