import csv
import hashlib
import json
import re
import shutil
from pathlib import Path

import pytest
from support import run_cli, write_text_lines

from lowres import LowresError
from lowres.languages import ENGLISH
from lowres.reporting.checklist import write_checklist
from lowres.reporting.html_report import write_report
from lowres.run.run import Run

MARKUP = "=SUM(1) <script>alert(1)</script> & the king"


def read_csv_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_report_has_named_sets_and_escapes_their_text(
    demo_run, tiny_run, tiny_corpus, tmp_path
):
    monolingual = (tiny_corpus / "mono.en").read_text().splitlines()
    directory = shutil.copytree(tiny_run.directory, tmp_path / "=a_b&<i>$x^")
    sources = [MARKUP, tiny_run.read_text("train", ENGLISH)[0], monolingual[0].upper()]
    write_text_lines(tmp_path / "news.en", sources)
    write_text_lines(tmp_path / "news.demo", ["ক খ", "গ ঘ", "চ ছ"])
    process = run_cli("evaluate", directory, "--test", f"news={tmp_path / 'news'}", "--json")
    results = json.loads(process.stdout)
    assert [item["set"] for item in results] == ["valid", "valid", "test", "test", "news", "news"]
    assert "2 of these lines were trained on" in results[4]["notes"][0]

    run_cli("report", directory, demo_run.directory, "--out", tmp_path / "out")
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "<script>alert" not in page
    assert "<i>" not in page
    assert "trained on lines of this set" in page
    assert "&lt;script&gt;alert" in page
    # Two figures for each run, and one for each direction.
    assert page.count('src="data:image/svg') == 6
    assert not re.search(r'(src|href)="(?!data:)', page)
    assert page.count("<del>") > 1
    assert page.count("<ins>") > 1
    assert results[0]["warnings"][0] in page
    score_rows = read_csv_rows(tmp_path / "out/results.csv")
    sentence_rows = read_csv_rows(tmp_path / "out/sentences.csv")
    assert len(score_rows) == 10
    assert score_rows[0]["chrf"] == f"{results[0]['chrf']:.2f}"
    baseline_chrf = results[0]["floors"]["word_for_word"]["chrf"]
    assert score_rows[0]["chrf_word_for_word"] == f"{baseline_chrf:.2f}"
    assert f"'{MARKUP}" in [row["source"] for row in sentence_rows]
    cells = [cell for row in score_rows + sentence_rows for cell in row.values()]
    assert not any(cell.startswith("=") for cell in cells)
    assert r"=a\_b\&\textless{}i\textgreater{}" in (tmp_path / "out/results.tex").read_text()


@pytest.mark.parametrize(
    "name", ["report.html", "results.csv", "results.tex", "sentences.csv", "data.tex"]
)
def test_the_report_does_not_overwrite_a_user_file(tiny_run, tmp_path, name):
    path = write_text_lines(tmp_path / name, ["mine"])
    with pytest.raises(LowresError, match=name):
        write_report([tiny_run], tmp_path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "mine\n"


def test_an_edited_checklist_is_not_overwritten(tiny_run, tmp_path):
    run = Run(shutil.copytree(tiny_run.directory, tmp_path / "run"))
    write_checklist(run)
    path = write_checklist(run)
    edited = path.read_text().replace("[ ]", "[x]")
    path.write_text(edited)
    with pytest.raises(LowresError, match="checklist.md"):
        write_checklist(run)
    assert path.read_text() == edited


def test_the_checklist_is_filled_from_the_record(demo_run):
    content = json.loads(demo_run.layout.checklist_json.read_text(encoding="utf-8"))
    page = demo_run.layout.checklist_markdown.read_text(encoding="utf-8")
    for file in content["files"]:
        assert hashlib.sha256(Path(file["path"]).read_bytes()).hexdigest() == file["sha256"]
        assert file["sha256"] in page
    items = {item["id"]: item for item in content["items"]}
    assert items["B2"]["open"]
    assert not items["B2"]["recorded"]
    assert not items["C1"]["open"]
    assert page.count("**OPEN:**") == len([item for item in items.values() if item["open"]])
    assert f"{content['models']['finetune/joint']['parameters']:,} parameters" in page
    for text in ("length penalty", "length floor", "lowres demo", "tok:13a", "fairseq-fixed 0.12"):
        assert text in page


def test_reproduction_is_identical_and_rejects_changed_data(tiny_run, tiny_corpus, tmp_path):
    process = run_cli("reproduce", tiny_run.directory, "--out", tmp_path / "again")
    assert "Reproduced exactly" in process.stdout
    changed = shutil.copytree(tiny_corpus, tmp_path / "changed")
    (changed / "mono.en").write_text("Other text.\n")
    process = run_cli(
        "reproduce", tiny_run.directory, "--out", tmp_path / "no", "--data", changed, fails=True
    )
    assert "mono.en" in process.stderr
    assert not (tmp_path / "no").exists()
