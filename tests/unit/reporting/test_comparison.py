from pathlib import Path

import pytest

from lowres.languages import ENGLISH, Direction, find_language
from lowres.metrics import published
from lowres.metrics.scoring import score_systems
from lowres.reporting.comparison import compare_systems
from lowres.reporting.latex import format_results_table
from lowres.reporting.run_report import RunReport, name_runs
from lowres.stages.evaluation_files import EvaluationResult

DIRECTION = Direction(ENGLISH, find_language("lus"))
SOURCES = [f"source {index}" for index in range(20)]
REFERENCES = [f"the {index} kings help the {index + 1} queens today" for index in range(20)]
CLOSE = [REFERENCES[0].replace("help", "see"), *REFERENCES[1:]]
WORSE = [line.replace("help", "see") for line in REFERENCES]


@pytest.fixture(scope="module")
def scores():
    return score_systems([REFERENCES, CLOSE, WORSE], REFERENCES)


def make_report(name, outputs, result, set_name="valid", sources=SOURCES):
    evaluation = EvaluationResult(set_name, DIRECTION, sources, REFERENCES, outputs, result)
    return RunReport(name, run=None, evaluations=[evaluation], jobs=[], status=None)


@pytest.fixture(scope="module")
def reports(scores):
    return [
        make_report("worse", WORSE, scores[2]),
        make_report("exact", REFERENCES, scores[0], set_name="dev"),
        make_report("close", CLOSE, scores[1]),
    ]


def test_the_best_system_is_marked_in_every_metric(reports, scores):
    (comparison,) = compare_systems(reports)
    assert [row.label for row in comparison.rows] == ["worse", "exact (dev)", "close"]
    assert [row.best_metrics for row in comparison.rows] == [set(), set(scores[0].values), set()]


def test_p_values_equal_those_of_the_score_command(reports, scores):
    worse, exact, close = compare_systems(reports)[0].rows
    assert not exact.p_values
    for row, result in ((close, scores[1]), (worse, scores[2])):
        assert row.p_values == {name: result.p_values[name] for name in ("bleu", "chrf")}


def test_different_sets_of_one_name_are_not_compared(reports, scores):
    other = make_report("other", CLOSE, scores[1], sources=SOURCES[::-1])
    first, second = compare_systems([reports[0], other])
    assert first.set_name != second.set_name
    assert not second.rows[0].best_metrics


def test_latex_marks_the_best_significance_and_published_scores(reports, monkeypatch):
    digest = published.hash_test_set(DIRECTION, SOURCES, REFERENCES)
    score = published.PublishedScore("A & B", "set", "en-lus", 12.3)
    monkeypatch.setitem(published.PUBLISHED_SCORES, digest, [score])
    table = format_results_table(compare_systems(reports))
    rows = {line.split(" & ")[0]: line for line in table.splitlines()}
    assert r"\textbf{100.0}" in rows["exact (dev)"]
    assert rows["worse"].count(r"\dagger") == 2
    assert r"\dagger" not in rows["close"]
    assert r"\textit{12.3}" in rows[r"\textit{A \& B}"]
    assert "en-lus, valid (20 lines)" in table
    assert "100.0--100.0" in table


def test_runs_are_named_by_their_shortest_distinct_suffixes():
    directories = map(Path, ["/runs/a/seed-1", "/runs/b/seed-1", "/runs/lus"])
    assert name_runs(list(directories)) == ["a/seed-1", "b/seed-1", "lus"]
