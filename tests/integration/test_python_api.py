import shutil
import zipfile

import pytest

import lowres


def test_train_evaluate_and_submit(tiny_run, tiny_corpus, tiny_recipe, tmp_path):
    directory = shutil.copytree(tiny_run.directory, tmp_path / "run")
    trained = lowres.train(str(directory), lang="demo", data=tiny_corpus, recipe=tiny_recipe)
    stored = tiny_run.load_training_result(tiny_run.directions[0]).valid_scores
    assert trained.get_scores("en-demo")["chrf"] == pytest.approx(stored["chrf"], abs=0.01)

    (tmp_path / "pairs.en").write_text("The king sees the queen.\n")
    (tmp_path / "pairs.demo").write_text("ক খ গ\n", encoding="utf-8")
    scores = lowres.evaluate(trained, test={"news": tmp_path / "pairs"})
    assert set(scores.to_dataframe()["set"]) == {"valid", "test", "news"}
    assert "news, en-demo (1 lines)" in repr(scores)
    with pytest.raises(lowres.LowresError, match="No scores for flores"):
        scores.get_scores("en-demo", "flores")

    (tmp_path / "tests").mkdir()
    shutil.copy(tiny_corpus / "test.demo", tmp_path / "tests/demo-en.txt")
    options = {"tests": tmp_path / "tests", "out": tmp_path / "out"}
    submission = lowres.submit(team="Acme", primary=trained, **options)
    with zipfile.ZipFile(submission.path) as archive:
        assert "Acme_primary_demo_to_en.txt" in archive.namelist()
    assert lowres.submit(check=submission, **options).is_valid
