import json
import re
import sys

import pytest
from support import ROOT, run_make

# A stand-in for the Python interpreter, which prints the arguments that make passes.
RECORDER = f"""#!{sys.executable} -S
import json, os, sys
answer = dict(code="lus", category="primary").get(sys.argv[3])
print(answer or json.dumps([os.environ.get("LANG"), *sys.argv[3:]]))
"""


@pytest.fixture
def record_calls(tmp_path):
    (tmp_path / "python").write_text(RECORDER)
    (tmp_path / "python").chmod(0o755)

    def run_target(*arguments, **variables):
        output = run_make(*arguments, python=tmp_path / "python", **variables).stdout
        return [json.loads(line) for line in output.splitlines()]

    return run_target


def test_finetune_alone_prepares_and_children_keep_their_locale(record_calls):
    assert record_calls("LANG=mz", "finetune", LANG="C.UTF-8", DATA="ignored") == [
        ["C.UTF-8", "prepare", "runs/lus", "--lang", "mz"],
        ["C.UTF-8", "finetune", "runs/lus"],
    ]


def test_the_locale_is_not_taken_for_a_language():
    process = run_make("finetune", LANG="as")
    assert process.returncode != 0
    assert "make LANG=mz" in process.stderr


def test_paths_and_names_stay_text(record_calls, tmp_path):
    workbook = tmp_path / "Bob's $HOME `data` (2026).xlsx"
    workbook.touch()
    _, prepare, _, submit = record_calls(
        "LANG=mz", f"DATA={workbook}", "RUN=my run", "TEAM=a;b", "TESTS=t t", "submission"
    )
    assert prepare[2:] == ["my run", "--lang", "mz", "--data", str(workbook), "--tests", "t t"]
    assert submit[2:4] == ["--team", "a;b"]
    assert record_calls("LANG=mz", "DATA=a b", "prepare")[0][-4:] == ["--data", "a", "--data", "b"]


def test_all_goes_from_files_to_a_zip_a_report_and_a_checklist(tiny_corpus, tiny_recipe, tmp_path):
    process = run_make(
        "LANG=demo",
        f"DATA={tiny_corpus}",
        f"RECIPE={tiny_recipe}",
        f"RUN={tmp_path}",
        "TEAM=T",
        f"TESTS={tiny_corpus}/tests",
        "all",
    )
    assert process.returncode == 0, process.stderr
    assert all(
        (tmp_path / name).is_file()
        for name in ("submission/T.zip", "report/report.html", "checklist.json")
    )


@pytest.mark.parametrize(("jobs", "threads"), [("-j1", 6), ("-j2", 3), ("-j8", 2), ("-j", 2)])
def test_concurrent_languages_divide_the_threads(tmp_path, jobs, threads):
    (tmp_path / "python").write_text(
        f'#!/bin/sh\ncase $3 in code|threads) exec {sys.executable} "$@";; esac\n'
        'echo "$OMP_NUM_THREADS $3 $4"\n'
    )
    (tmp_path / "python").chmod(0o755)
    process = run_make(
        jobs, "LANGS=mz kh as", "finetune", python=tmp_path / "python", OMP_NUM_THREADS="6"
    )
    assert sorted(process.stdout.splitlines()) == [
        f"{threads} {stage} runs/{code}"
        for stage in ("finetune", "prepare")
        for code in ("as", "kha", "lus")
    ]


@pytest.mark.parametrize(
    ("team", "source_name", "message"), [("a/b", "en-lus.txt", "team"), ("T", "en-kha.txt", "Mizo")]
)
def test_all_checks_team_and_tests_before_training(tmp_path, team, source_name, message):
    (tmp_path / source_name).write_text("The king helps the farmer.\n")
    options = [f"RUN={tmp_path}/run", f"TEAM={team}", f"TESTS={tmp_path / source_name}"]
    process = run_make("LANG=mz", "RECIPE=cpu", *options, "all")
    assert process.returncode != 0
    assert message in process.stderr
    assert not (tmp_path / "run").exists()


def test_makefiles_use_nothing_newer_than_gnu_make_3_81():
    """macOS ships that version."""
    newer_syntax = re.compile(
        r"\b(private|undefine)\s|::=|^\w+ *!=|\.ONESHELL|\.SHELLFLAGS|\$\((file|let|intcmp) |&:",
        re.M,
    )
    for path in [ROOT / "Makefile", *ROOT.glob("recipes/*.mk")]:
        assert newer_syntax.search(path.read_text()) is None, path
