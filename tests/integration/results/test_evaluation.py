import json
import random
import shutil
import subprocess
import sys

import pytest
from support import get_real_data_directory, run_cli, write_text_lines

from lowres import LowresError
from lowres.languages import ENGLISH
from lowres.readers import read_segments
from lowres.run.run import Run
from lowres.stages.evaluate import evaluate_run, format_evaluations


@pytest.fixture
def run_copy(tiny_run, tmp_path):
    return Run(shutil.copytree(tiny_run.directory, tmp_path / "run"))


def corrupt_lines(lines, rate):
    rng = random.Random(0)
    reordered = (sorted(line.split(), key=lambda _: rng.random() < rate) for line in lines)
    return [" ".join(word for word in words if rng.random() > rate) for words in reordered]


def run_sacrebleu(reference_path, hypothesis_path):
    command = [sys.executable, "-m", "sacrebleu", reference_path, "-i", hypothesis_path]
    return json.loads(subprocess.check_output([*command, *"-m bleu chrf ter -w 8".split()]))


@pytest.mark.parametrize("code", ["demo", "kha", "mni", "lus", "as", "ga"])
def test_scores_and_signatures_equal_the_sacrebleu_command(code, tiny_corpus, tmp_path):
    directory = tiny_corpus if code == "demo" else get_real_data_directory() / code
    reference = directory / f"valid.{code}"
    hypothesis = write_text_lines(tmp_path / "h.txt", corrupt_lines(read_segments(reference), 0.2))
    [actual] = json.loads(run_cli("score", "--ref", reference, hypothesis, "--json").stdout)
    expected_results = run_sacrebleu(reference, hypothesis)
    for name, expected in zip(("bleu", "chrf", "ter"), expected_results, strict=True):
        assert actual[name] == pytest.approx(expected["score"], abs=1e-7)
        assert actual["signatures"][name] == expected["signature"]
        assert actual["intervals"][name][0] < actual[name] < actual["intervals"][name][1]


def test_validation_scores_equal_the_sacrebleu_command_on_raw_references(tiny_run):
    bleu, chrf, _ = run_sacrebleu(
        tiny_run.data / "valid.en", tiny_run.layout.get_evaluation("valid").get_output_path("en")
    )
    recorded = tiny_run.load_training_results()["finetune/demo-en"].valid_scores
    assert recorded == pytest.approx({"bleu": bleu["score"], "chrf": chrf["score"]})


def test_a_stem_with_a_language_code_names_two_files(run_copy, tmp_path):
    for language in (ENGLISH, run_copy.language):
        lines = run_copy.read_text("valid", language)[:5]
        write_text_lines(tmp_path / f"demo-test.{language.code}", lines)
    evaluations = evaluate_run(run_copy, {"a": tmp_path / "demo-test"})
    assert [item.scores.line_count for item in evaluations if item.name == "a"] == [5, 5]


def test_header_rows_apply_to_a_named_set(run_copy, tmp_path):
    sides = (run_copy.read_text("valid", side)[:6] for side in (ENGLISH, run_copy.language))
    path = write_text_lines(tmp_path / "news.tsv", map("\t".join, zip(*sides, strict=True)))
    options = ["--test", f"a={path}", "--header-rows", 2, "--json"]
    assert json.loads(run_cli("evaluate", run_copy.directory, *options).stdout)[-1]["lines"] == 4


def test_rows_without_a_reference_are_skipped_in_both_directions(run_copy, tmp_path):
    english = run_copy.read_text("valid", ENGLISH)
    foreign = run_copy.read_text("valid", run_copy.language)
    rows = [f"{source}\t{target}" for source, target in zip(english, foreign, strict=True)]
    rows[5:5] = [f"{source}\t" for source in run_copy.read_text("test", ENGLISH)[:3]]
    evaluations = evaluate_run(run_copy, {"a": write_text_lines(tmp_path / "news.tsv", rows)})
    results = {item.title: item.scores for item in evaluations}
    for direction in run_copy.directions:
        assert results[f"a, {direction}"].skipped_line_count == 3
        assert results[f"a, {direction}"]["bleu"] == results[f"valid, {direction}"]["bleu"]


def test_losing_to_a_baseline_is_a_warning(run_copy, tmp_path):
    # No model matches the source's copy on a set whose references nearly are that copy.
    sources = run_copy.read_text("valid", ENGLISH)
    write_text_lines(tmp_path / "news.en", sources)
    write_text_lines(tmp_path / "news.demo", [f"{line} {'ক' * 40}" for line in sources])
    report = "\n".join(format_evaluations(evaluate_run(run_copy, {"news": tmp_path / "news"})))
    assert "WARNING: Copying the source scores higher" in report
    assert "WARNING: Word-for-word translation scores higher" in report


def test_a_missing_baseline_is_added_without_translating_again(run_copy):
    expected = evaluate_run(run_copy)[0].scores
    layout = run_copy.layout.get_evaluation("valid")
    stored = json.loads(layout.scores.read_text())
    for scores in stored.values():
        del scores["floors"]["word_for_word"], scores["skipped_lines"], scores["warnings"]
    layout.scores.write_text(json.dumps(stored))
    modification_time = layout.get_output_path("en").stat().st_mtime_ns
    assert evaluate_run(run_copy)[0].scores == expected
    assert expected.baselines["word_for_word"]["chrf"] > expected.baselines["source"]["chrf"]
    assert layout.get_output_path("en").stat().st_mtime_ns == modification_time


@pytest.mark.parametrize("name", ["output.demo", "output.en", "reference.en", "scores.json"])
@pytest.mark.parametrize("damage", ["deleted", "emptied", "halved", "first line"])
def test_a_damaged_evaluation_file_is_named(run_copy, name, damage):
    path = run_copy.layout.get_evaluation("valid").directory / name
    content = path.read_bytes()
    sizes = {"halved": len(content) // 2, "first line": content.index(b"\n") + 1}
    path.write_bytes(content[: sizes.get(damage, 0)])
    if damage == "deleted":
        path.unlink()
    with pytest.raises(LowresError, match=f"{name} is (damaged|missing)"):
        evaluate_run(run_copy)


def test_a_user_file_in_an_evaluation_directory_is_not_deleted(run_copy, tiny_corpus):
    notes = write_text_lines(run_copy.layout.evaluations / "news/notes.txt", ["mine"])
    with pytest.raises(LowresError, match="notes.txt"):
        evaluate_run(run_copy, {"news": tiny_corpus / "valid"})
    assert notes.read_text() == "mine\n"
