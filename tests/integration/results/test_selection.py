"""`submit --best`, on copies of one run whose stored outputs are edited to set their ranking."""

import shutil
import zipfile

import pytest
from in_process import capture_log
from support import run_cli, run_make, write_text_lines

from lowres import LowresError
from lowres.languages import Language
from lowres.run.run import Run
from lowres.stages.evaluate import evaluate_run
from lowres.submission.selection import select_systems
from lowres.submission.systems import list_candidates
from lowres.utils.files import read_lines, write_lines


@pytest.fixture(scope="module")
def evaluated_run(tiny_run, tmp_path_factory):
    run = Run(shutil.copytree(tiny_run.directory, tmp_path_factory.mktemp("scored") / "run"))
    evaluate_run(run)
    return run


@pytest.fixture
def create_run(evaluated_run, tmp_path):
    """Return a function that copies the run, with the given number of exact outputs on valid."""

    def copy_run(name, en_count=0, demo_count=0, **record_fields):
        run = Run(shutil.copytree(evaluated_run.directory, tmp_path / name))
        layout = run.layout.get_evaluation("valid")
        for code, count in (("en", en_count), ("demo", demo_count)):
            references = read_lines(layout.get_reference_path(code))
            outputs = read_lines(layout.get_output_path(code))
            write_lines(layout.get_output_path(code), references[:count] + outputs[count:])
        run.record.model_copy(update=record_fields).save(run.layout.record)
        return Run(run.directory)

    return copy_run


def select_names(runs, set_name=None, direction="demo-en"):
    candidates = list_candidates([f"{run.directory}:{direction}" for run in runs])
    return {item.kind: item.run.directory.name for item in select_systems(candidates, set_name)}


def test_each_direction_gets_its_best_runs_within_the_primary_rules(create_run):
    runs = [
        create_run("a", 0, 30),
        create_run("b", 10, 20),
        create_run("c", 20, 10),
        create_run("d", 30, 0, contrastive_reasons=["it adapts a pretrained model"]),
    ]
    with capture_log() as log:
        assert select_names(runs) == {"primary": "c", "contrastive1": "d", "contrastive2": "b"}
    assert "cannot be primary, as it adapts a pretrained model); chrF 100.00" in log.getvalue()
    assert f"{runs[0].directory} is not entered" in log.getvalue()
    expected = {"primary": "a", "contrastive1": "b", "contrastive2": "c"}
    assert select_names(runs, direction="en-demo") == expected
    assert select_names(runs[3:] * 2) == {"contrastive1": "d"}


def test_command_writes_the_selected_entries(create_run, tmp_path):
    runs = [create_run("a"), create_run("b", 0, 30)]
    tests = write_text_lines(tmp_path / "tests/en-demo.txt", ["The king helps the farmer."]).parent
    options = ["--team", "T", "--tests", tests, "--out", tmp_path / "out", "--select-on", "valid"]
    process = run_cli("submit", *options, "--best", runs[0].directory, "--best", runs[1].directory)
    assert f"{runs[1].directory} is primary; chrF 100.00" in process.stderr
    assert zipfile.ZipFile(process.stdout.strip()).namelist()[:3] == [
        "T_primary_en_to_demo.txt",
        "T_contrastive1_en_to_demo.txt",
        "T_system_description.md",
    ]


def test_runs_that_name_a_language_differently_compete(create_run):
    renamed = Language("demo", "Another name", "Bengali")
    runs = [create_run("a"), create_run("b", 30, language=renamed)]
    assert select_names(runs) == {"primary": "b", "contrastive1": "a"}


def test_stale_evaluation_is_redone_before_selection(create_run):
    runs = [create_run("stale", 30, stale_evaluations=["valid"]), create_run("current", 10)]
    assert select_names(runs)["primary"] == "current"
    assert Run(runs[0].directory).record.stale_evaluations == []


def test_run_trained_on_valid_is_compared_only_on_another_set(create_run):
    runs = [create_run("a"), create_run("final", is_trained_on_valid=True)]
    shutil.rmtree(runs[1].layout.get_evaluation("valid").directory)
    with pytest.raises(LowresError, match="--select-on"):
        select_names(runs)
    assert select_names(runs, "test") == {"primary": "a", "contrastive1": "final"}
    assert [item.name for item in evaluate_run(runs[1])] == ["test", "test"]


def store_named_set(run, name, source_name="valid"):
    layout = run.layout.get_evaluation(name)
    shutil.copytree(run.layout.get_evaluation(source_name).directory, layout.directory)
    return layout


def test_sets_are_matched_by_content(create_run):
    runs = [create_run("a"), create_run("b", 30)]
    layout = store_named_set(runs[0], "news")
    assert select_names(runs, "news")["primary"] == "b"
    path = layout.get_reference_path("en")
    write_lines(path, ["Another line.", *read_lines(path)[1:]])
    with pytest.raises(LowresError, match="b was not scored on news"):
        select_names(runs, "news")
    store_named_set(runs[1], "news")
    with pytest.raises(LowresError, match="b has other lines in news"):
        select_names(runs, "news")
    with pytest.raises(LowresError, match="No run was scored on nwes"):
        select_names(runs, "nwes")


def test_trained_lines_do_not_count(create_run):
    runs = [create_run("memorizes", 10), create_run("generalizes")]
    layouts = [store_named_set(run, "news") for run in runs]
    references = read_lines(layouts[1].get_reference_path("en"))
    outputs = read_lines(layouts[1].get_output_path("en"))
    write_lines(layouts[1].get_output_path("en"), outputs[:-3] + references[-3:])
    assert select_names(runs, "news")["primary"] == "memorizes"

    def replace_sources(count):
        trained_lines = runs[0].read_text("train", runs[0].language)[:count]
        for layout in layouts:
            path = layout.get_reference_path("demo")
            write_lines(path, trained_lines + read_lines(path)[count:])

    replace_sources(10)
    assert select_names(runs, "news")["primary"] == "generalizes"
    replace_sources(20)
    with pytest.raises(LowresError, match="trained on 20 of the 30 lines"):
        select_names(runs, "news")


def test_make_checks_all_languages_first_and_submits_them_once(tmp_path):
    script = '#!/bin/sh\nshift 2\ncase $1 in code|threads) echo "$2";; *) echo "$*";; esac\n'
    (tmp_path / "python").write_text(script)
    (tmp_path / "python").chmod(0o755)
    options = ["LANGS=mz kh", "TEAM=a;b", "TESTS=t t", "RUN=my runs"]
    calls = run_make("-j2", *options, "all", python=tmp_path / "python").stdout.splitlines()
    commands = [call.split()[0] for call in calls]
    assert commands[:3] == ["check-submission-inputs", "check-submission-inputs", "prepare"]
    assert commands.count("checklist") == 2
    assert commands.count("submit") == 1
    assert calls[-1] == (
        "submit --team a;b --tests t t --out my runs/submission --best my runs/kh --best my runs/mz"
    )
