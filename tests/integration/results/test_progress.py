import json
import os
import shutil
import subprocess
import sys

import pytest
from support import run_cli

import lowres
from lowres.reporting.html_report import write_report
from lowres.reporting.status import read_status
from lowres.run.records import RunRecord
from lowres.run.run import Run, lock_directory
from lowres.utils.heartbeat import HEARTBEAT_FILE, keep_heartbeat


def copy_unfinished_run(run, directory):
    """Copy `run` as it was in its first job, with the eleventh log line half written."""
    ignore = shutil.ignore_patterns("evaluate", "en-demo", "demo-en", "result.json")
    shutil.copytree(run.directory, directory, ignore=ignore)
    log_path = directory / "finetune/joint/log.jsonl"
    lines = log_path.read_text().splitlines(keepends=True)
    log_path.write_text("".join(lines[:10]) + lines[10][:15])
    return Run(directory)


def test_status_and_report_need_neither_the_lock_nor_torch(tiny_run, tmp_path):
    run = copy_unfinished_run(tiny_run, tmp_path / "run")
    script = (
        "import sys; from lowres.cli import app\n"
        "app(['report', sys.argv[1]], standalone_mode=False)\n"
        "app(['status', sys.argv[1], '--json'], standalone_mode=False)\n"
        "assert not {'torch', 'fairseq'} & set(sys.modules)"
    )
    with lock_directory(run.directory), keep_heartbeat(run.directory):
        output = subprocess.check_output([sys.executable, "-c", script, run.directory], text=True)
    status = json.loads(output.partition("\n")[2])
    jobs = status["languages"][0]["jobs"]
    assert status["state"] == "training"
    assert [job["state"] for job in jobs] == ["training", "pending", "pending"]
    assert (jobs[0]["updates"], jobs[0]["max_updates"]) == (10, 60)
    assert "is not finished (training)" in (run.directory / "report/report.html").read_text()
    assert (run.directory / "report/figures/run-curves.pdf").read_bytes().startswith(b"%PDF")


def test_a_killed_run_is_interrupted_once_its_heartbeat_expires(tiny_run, tmp_path):
    run = copy_unfinished_run(tiny_run, tmp_path / "run")
    (run.directory / HEARTBEAT_FILE).touch()
    os.utime(run.directory / HEARTBEAT_FILE, (0, 0))
    output = run_cli("status", run.directory).stdout
    assert output.startswith(f"{run.directory}: interrupted")
    assert "lowres finetune" in output


def test_every_language_shows_the_shared_job(tiny_run, tmp_path):
    RunRecord(format=1, member_codes=["demo", "other"]).save(tmp_path / "run.json")
    for code in ("demo", "other"):
        run = copy_unfinished_run(tiny_run, tmp_path / code)
        run.record.group_codes = ["demo", "other", "third"]
        run.record.save(run.layout.record)
    shutil.rmtree(tmp_path / "other/finetune")
    with keep_heartbeat(tmp_path):
        status = read_status(tmp_path)
    assert [language.state for language in status.languages] == ["training", "training"]
    assert [language.jobs[0].updates for language in status.languages] == [10, 10]


def test_the_report_does_not_evaluate_while_training_continues(tiny_run, tmp_path):
    ignore = shutil.ignore_patterns("evaluate")
    run = Run(shutil.copytree(tiny_run.directory, tmp_path / "run", ignore=ignore))
    with keep_heartbeat(run.directory):
        page = write_report([run], tmp_path / "out").read_text()
    assert "no scores yet" in page
    assert not run.layout.evaluations.exists()


def test_status_rejects_a_directory_that_is_not_a_run(tmp_path):
    with pytest.raises(lowres.LowresError, match="is not a run"):
        read_status(tmp_path)
