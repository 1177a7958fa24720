"""`lowres ensemble`, and the commands that accept its result."""

import shutil
import subprocess
import sys

import pytest
from in_process import read_tree
from sacrebleu import corpus_chrf
from support import ROOT, run_cli, write_text_lines

import lowres
from lowres import LowresError, Translator
from lowres.decoding.options import load_ensemble_options
from lowres.languages import ENGLISH
from lowres.reporting.checklist import write_checklist
from lowres.reporting.html_report import write_report
from lowres.reporting.status import read_status
from lowres.run.records import RUN_FORMAT, RunRecord
from lowres.run.run import Run, open_runs
from lowres.stages.ensemble import create_ensemble
from lowres.stages.export import export_runs
from lowres.stages.train import train_runs
from lowres.stages.trained_lines import find_trained_lines

LINES = ["The king helps the farmer.", "", "See https://example.org/a at 10:30."]


def copy_run(run, directory):
    return Run(shutil.copytree(run.directory, directory))


def score_lines(translator):
    return translator.translate_nbest(LINES, "demo", nbest=2)


@pytest.fixture(scope="module")
def ensemble(tiny_run, tmp_path_factory):
    """An ensemble of a run and a copy of it, which has since been deleted."""
    directory = tmp_path_factory.mktemp("ensemble")
    second = copy_run(tiny_run, directory / "second")
    run_cli("ensemble", directory / "run", tiny_run.directory, second.directory)
    shutil.rmtree(second.directory)
    return Run(directory / "run")


def test_ensemble_equals_with_and_outlives_its_unchanged_members(demo_run, tmp_path):
    first = copy_run(demo_run, tmp_path / "first")
    second = copy_run(demo_run, tmp_path / "second")
    forward, reverse = (second.get_trained_model(item).ct2_model for item in second.directions)
    shutil.copytree(reverse, forward, dirs_exist_ok=True)
    expected = score_lines(Translator(first.directory, second.directory))
    assert expected != score_lines(Translator(first.directory, first.directory))
    contents = read_tree(tmp_path)
    create_ensemble(tmp_path / "ensemble", [first.directory, second.directory])
    assert read_tree(first.directory) | read_tree(second.directory) == contents
    shutil.rmtree(first.directory)
    shutil.rmtree(second.directory)
    moved = (tmp_path / "ensemble").rename(tmp_path / "moved")
    assert score_lines(Translator(moved)) == expected
    assert expected[1].text == ""
    assert "https://example.org/a" in expected[2].text


def test_averaged_members_use_the_tuned_values_of_the_best(tiny_run, tmp_path):
    members = []
    for name, bleu, length_penalty in [("worse", 5, 0.6), ("better", 9, 2.0)]:
        member = copy_run(tiny_run, tmp_path / name)
        direction = member.directions[0]
        result = member.load_training_result(direction)
        result.valid_scores = {"bleu": bleu, "chrf": 30}
        result.length_penalty = length_penalty
        result.save(member.get_trained_model(direction).result)
        members.append(member)
    for order in (members, members[::-1]):
        assert load_ensemble_options(order, str(direction)).length_penalty == 2.0
    members[0].recipe.decoding.length_penalty = 0.6
    assert load_ensemble_options(members, str(direction)).length_penalty == 0.6


def test_equal_data_is_stored_once_and_training_files_are_omitted(ensemble):
    assert len({path.stat().st_ino for path in ensemble.directory.rglob("train.en")}) == 1
    assert list(ensemble.directory.rglob("*.tokens")) == []
    assert list(ensemble.directory.rglob("joint/*.pt")) == []


def test_translation_imports_neither_torch_nor_fairseq(ensemble):
    code = (
        "import sys, lowres; lowres.Translator(sys.argv[1]).translate(['The king.'], 'demo'); "
        "assert not {'torch', 'fairseq'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code, ensemble.directory]).returncode == 0


def test_ensemble_is_submitted_and_reported_as_an_ensemble(ensemble, tmp_path):
    tests = write_text_lines(tmp_path / "tests/en-demo.txt", LINES[:1]).parent
    lowres.submit(team="T", tests=tests, primary=ensemble.directory, out=tmp_path / "out")
    assert {item.name for item in lowres.evaluate(ensemble.directory)} == {"valid", "test"}
    assert read_status(ensemble.directory).state == "finished"
    documents = [
        tmp_path / "out/T_system_description.md",
        write_report([ensemble], tmp_path / "report"),
        write_checklist(ensemble),
    ]
    for path in documents:
        assert "ensemble of 2 runs" in path.read_text()


def test_bundle_holds_the_whole_ensemble(ensemble, tmp_path):
    (bundle,) = export_runs([ensemble], "bundle", tmp_path / "bundle")
    assert score_lines(Translator(bundle)) == score_lines(Translator(ensemble.directory))
    assert "ensemble of 2 runs" in (bundle / "README.md").read_text()
    assert list(bundle.rglob("train.*")) == []


def test_single_model_format_gets_each_member(ensemble, tmp_path):
    directories = export_runs([ensemble], "ctranslate2", tmp_path)
    assert directories == [
        tmp_path / member / direction
        for member in ("member-1", "member-2")
        for direction in ("en-demo", "demo-en")
    ]
    assert "`member-2`: second" in (tmp_path / "README.md").read_text()


def test_different_vocabularies_are_combined_by_weighted_mbr(demo_run, tiny_run, tmp_path):
    create_ensemble(tmp_path / "run", [tiny_run.directory, demo_run.directory, demo_run.directory])
    sources = demo_run.read_text("test", ENGLISH)[:10]
    outputs = Translator(tmp_path / "run").translate(sources, "demo")
    references = demo_run.read_text("test", demo_run.language)[:10]
    assert corpus_chrf(outputs, [references]).score > 80


def test_pretrained_member_is_combined_by_mbr(tiny_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # The run's base model is at the relative path `model`.
    archive = ROOT / "tests/stored_runs/format-1-language-model.tar.xz"
    shutil.unpack_archive(archive, tmp_path, filter="data")
    directories = [tiny_run.directory, tmp_path / "run"]
    candidates = {
        hypothesis.text
        for directory in directories
        for hypothesis in Translator(directory)
        .translate_nbest(LINES[:1], "demo", nbest=9)[0]
        .hypotheses
    }
    create_ensemble(tmp_path / "ensemble", directories)
    shutil.rmtree(tmp_path / "run")
    (result,) = Translator(tmp_path / "ensemble").translate_nbest(LINES[:1], "demo", nbest=20)
    assert {hypothesis.text for hypothesis in result.hypotheses} == candidates
    with pytest.raises(LowresError, match="pretrained model"):
        export_runs(open_runs(tmp_path / "ensemble"), "bundle", tmp_path / "bundle")


def test_provenance_is_inherited_through_nested_ensembles(ensemble, demo_run, tmp_path):
    member = copy_run(demo_run, tmp_path / "member")
    member.record.contrastive_reasons = ["its teacher is contrastive"]
    member.record.is_trained_on_valid = True
    member.record.save(member.layout.record)
    create_ensemble(tmp_path / "run", [ensemble.directory, member.directory])
    run = Run(tmp_path / "run")
    assert [item.name for item in run.record.ensemble_members] == ["run", "second", "member"]
    assert "its member member is contrastive" in run.list_contrastive_reasons()[0]
    assert run.record.is_trained_on_valid
    lines = demo_run.read_text("train", ENGLISH)[-30:]
    expected = find_trained_lines(member, ENGLISH, lines)
    assert find_trained_lines(ensemble, ENGLISH, lines) < expected
    assert find_trained_lines(run, ENGLISH, lines) >= expected


def test_multilingual_runs_are_combined_in_their_common_languages(tiny_run, tmp_path):
    group = tmp_path / "group"
    copy_run(tiny_run, group / "demo")
    RunRecord(format=RUN_FORMAT, member_codes=["demo"]).save(group / "run.json")
    create_ensemble(tmp_path / "run", [group, tiny_run.directory])
    assert Translator(tmp_path / "run").directions == list(tiny_run.directions)


def test_same_request_does_nothing_and_another_is_refused(ensemble, tiny_run):
    contents = read_tree(ensemble.directory)
    create_ensemble(ensemble.directory, [tiny_run.directory] * 2)
    with pytest.raises(LowresError, match="already holds files"):
        create_ensemble(ensemble.directory, [tiny_run.directory] * 3)
    with pytest.raises(LowresError, match="is an ensemble"):
        train_runs(ensemble.directory, "finetune")
    with pytest.raises(LowresError, match="is an ensemble"):
        lowres.train(ensemble.directory, lang="demo")
    assert read_tree(ensemble.directory) == contents


def test_invalid_request_writes_nothing(tiny_run, tmp_path):
    unfinished = copy_run(tiny_run, tmp_path / "unfinished")
    unfinished.get_trained_model(unfinished.directions[1]).result.unlink()
    contents = read_tree(tmp_path)
    for output, directories, message in [
        (tmp_path / "out", [tiny_run.directory], "at least two"),
        (tmp_path / "out", [tiny_run.directory, unfinished.directory], "no finished demo-en"),
        (tmp_path / "out", [tiny_run.directory, tmp_path / "absent"], "not a prepared run"),
        (unfinished.directory / "out", [tiny_run.directory, unfinished.directory], "in the run"),
        (unfinished.directory, [tiny_run.directory] * 2, "already holds files"),
    ]:
        with pytest.raises(LowresError, match=message):
            create_ensemble(output, directories)
    assert read_tree(tmp_path) == contents
