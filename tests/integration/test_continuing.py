"""`--init-from`, `--train-on-valid`, and decoding changes on a finished run."""

import json
import shutil
from urllib.request import Request, urlopen

import pytest
import torch
from in_process import InProcessPool, read_tree, train_in_process
from support import ROOT, load_weights, run_cli, run_make, start_server, write_text_lines

from lowres import LowresError, Translator
from lowres.api.training import prepare
from lowres.corpus.data_paths import DataPaths
from lowres.corpus.decontamination import count_lines_in_training
from lowres.decoding.options import load_decoding_options
from lowres.experiments.reproduction import reproduce_runs
from lowres.languages import ENGLISH
from lowres.run.run import Run
from lowres.scratch.model.weights import EMBEDDING
from lowres.stages import train
from lowres.stages.evaluate import evaluate_run
from lowres.text.vocabulary import Vocabulary
from lowres.training.checkpoints import load_checkpoint


@pytest.fixture
def parent(tiny_run, tmp_path):
    return Run(shutil.copytree(tiny_run.directory, tmp_path / "parent"))


@pytest.fixture
def stored_run(tmp_path):
    """A run of an earlier release, with placeholders and a word list, whose inputs are gone."""
    archive = ROOT / "tests/stored_runs/format-1-placeholders.tar.xz"
    shutil.unpack_archive(archive, tmp_path, filter="data")
    return Run(tmp_path / "run")


def prepare_child(parent, name="child", **options):
    directory = parent.directory.with_name(name)
    prepare(directory, init_from=parent.directory, **options)
    return Run(directory)


def test_child_inherits_the_data_and_outlives_its_parent(parent):
    before = read_tree(parent.directory)
    child = prepare_child(parent, set="updates=4")
    assert read_tree(parent.directory) == before
    for name in ("train.en", "valid.demo", "test.en", "mono.demo.tokens", "vocabulary.model"):
        assert (child.data / name).read_bytes() == before[parent.data / name]
    assert child.recipe.joint.updates == 4

    shutil.rmtree(parent.directory)
    prepare_child(parent, set="updates=4")
    train_in_process(child.directory)
    assert prepare_child(parent, set="updates=4").load_training_results()
    with pytest.raises(LowresError, match="trained with other settings"):
        prepare_child(parent, set="updates=5")


def test_worse_model_does_not_replace_the_parents(demo_run, tmp_path):
    settings = ["joint.updates=2", "joint.learning_rate=1", "joint.validations=1"]
    settings += ["finetune.updates=0", "training.valid_pairs=10"]
    prepare(tmp_path, init_from=demo_run.directory, set=settings)
    train_in_process(tmp_path)
    sources = demo_run.read_text("valid", ENGLISH)[:10]
    expected = Translator(demo_run.directory).translate(sources, "demo")
    assert Run(tmp_path).load_training_result(demo_run.directions[0]).is_parent_model
    assert Translator(tmp_path).translate(sources, "demo") == expected


def test_new_data_is_added_once_and_its_provenance_is_inherited(parent, tiny_corpus, tmp_path):
    valid_source = parent.read_text("valid", ENGLISH)[0]
    targets = parent.read_text("train", parent.language)[:2]
    write_text_lines(tmp_path / "more/train.en", ["Quick zebras jump over a wall.", valid_source])
    write_text_lines(tmp_path / "more/train.demo", targets)
    options = {"data": tiny_corpus, "external": tmp_path / "more"}
    child = prepare_child(parent, set=["updates=1", "data.drop_misaligned=false"], **options)
    expected = [*parent.read_text("train", ENGLISH), "Quick zebras jump over a wall."]
    assert child.read_text("train", ENGLISH) == expected

    train_in_process(child.directory)
    grandchild = prepare_child(child, "grandchild")
    assert grandchild.read_text("train", ENGLISH) == expected
    assert "more/train.en" in grandchild.list_contrastive_reasons()[0]
    assert [ancestor.name for ancestor in grandchild.record.ancestors] == ["parent", "child"]


def test_transfer_maps_embeddings_and_counts_the_lines_that_the_parent_saw(parent, tmp_path):
    english = parent.read_text("train", ENGLISH)[:60]
    reversed_lines = [line[::-1] for line in english]
    for split, rows in (("train", slice(5, 60)), ("valid", slice(5))):
        write_text_lines(tmp_path / f"karbi/{split}.en", english[rows])
        write_text_lines(tmp_path / f"karbi/{split}.mjw", reversed_lines[rows])
    child = prepare_child(parent, lang="Karbi", data=tmp_path / "karbi")
    assert child.summary.ancestor_overlap_counts == {"valid.en": 5}
    assert count_lines_in_training(child.data, ENGLISH, english[:5]) == 5

    old, new = Vocabulary(parent.data), Vocabulary(child.data)
    old_rows = load_weights(parent.directory, "finetune/joint")[EMBEDDING]
    new_rows = load_checkpoint(child.layout.data.get_parent_checkpoint(None))["model"][EMBEDDING]
    for new_piece, old_piece in (("▁the", "▁the"), ("<2mjw>", "<2demo>")):
        assert torch.equal(new_rows[new.ids[new_piece]], old_rows[old.ids[old_piece]])
    assert "▁eht" not in old.ids
    expected_row = old_rows[old.processor.encode("eht")].mean(0)
    assert torch.equal(new_rows[new.ids["▁eht"]], expected_row)


def test_final_fit_trains_on_valid_and_claims_no_score(stored_run):
    child = prepare_child(stored_run, train_on_valid=True, set="updates=4")
    expected_count = stored_run.summary.pairs.kept_count + stored_run.summary.valid_pair_count
    assert child.summary.pairs.read_count == expected_count
    training_lines = set(child.read_text("train", ENGLISH))
    assert training_lines & set(stored_run.read_text("valid", ENGLISH))
    assert not training_lines & set(stored_run.read_text("test", ENGLISH))
    assert "BLEU" not in train_in_process(child.directory)
    for direction in child.directions:
        result = child.load_training_result(direction)
        assert (result.valid_scores, result.best_validation) == ({}, None)
        assert load_decoding_options(child, direction) == load_decoding_options(
            stored_run, direction
        )
    assert {evaluation.name for evaluation in evaluate_run(child)} == {"test"}
    assert (child.data / "words.en-demo.json").exists()
    assert child.list_contrastive_reasons()


def test_reproduce_trains_the_chain_without_the_parent(parent, tmp_path, monkeypatch):
    child = prepare_child(parent, set="updates=3")
    train_in_process(child.directory)
    prepare(child.directory, set="decoding.beam=3")
    shutil.rmtree(parent.directory)
    monkeypatch.setenv("RANK", "0")
    monkeypatch.setenv("WORLD_SIZE", "1")
    monkeypatch.setattr(train, "WorkerPool", InProcessPool)
    lines = list(reproduce_runs([Run(child.directory)], tmp_path / "again", DataPaths()))
    replica = Run(tmp_path / "again")
    assert replica.record.ancestors[0].name == "again-ancestor-1"
    assert replica.recipe.decoding.beam == 3
    assert lines[-1] == "Reproduced exactly."


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"init_from": "missing"}, "is not a run"),
        ({"lang": "demo", "train_on_valid": True, "recipe": "demo"}, "needs --init-from"),
        ({"init_from": "parent", "lang": "lus,kha"}, "one language"),
        ({"init_from": "parent", "lang": "lus", "train_on_valid": True}, "must be its language"),
    ],
)
def test_invalid_request_creates_nothing(parent, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(LowresError, match=message):
        prepare("child", **options)
    assert not (tmp_path / "child").exists()


@pytest.mark.parametrize("name", [".", "child"])
def test_child_inside_its_parent_is_refused(parent, name):
    with pytest.raises(LowresError, match="never changes"):
        prepare(parent.directory / name, init_from=parent.directory)


@pytest.mark.parametrize(
    ("name", "message"), [("format-1", "no finished"), ("format-1-language-model", "pretrained")]
)
def test_unfinished_or_pretrained_parent_is_refused(tmp_path, name, message):
    shutil.unpack_archive(ROOT / f"tests/stored_runs/{name}.tar.xz", tmp_path, filter="data")
    with pytest.raises(LowresError, match=message):
        prepare(tmp_path / "child", init_from=tmp_path / "run")


def test_decoding_change_through_make_marks_evaluations_stale(parent):
    models = read_tree(parent.directory / "finetune")
    settings = "SET=decoding.beam=1 decoding.length_penalty=0.7"
    process = run_make("prepare", f"RUN={parent.directory}", settings)
    assert "stale" in process.stderr
    run = Run(parent.directory)
    options = load_decoding_options(run, run.directions[0])
    assert (options.beam_size, options.length_penalty) == (1, 0.7)
    assert run.record.stale_evaluations == ["test", "valid"]
    evaluation = evaluate_run(run)[0]
    assert evaluation.outputs == Translator(run.directory).translate(evaluation.sources, "demo")
    assert Run(run.directory).record.stale_evaluations == []
    assert read_tree(parent.directory / "finetune") == models


def test_word_list_is_replaced_on_a_finished_run(stored_run, tmp_path):
    words = write_text_lines(tmp_path / "words.tsv", ["en\tdemo", "zebra\tজেব্রা"])
    prepare(stored_run.directory, words=words)
    (translation,) = Translator(stored_run.directory).translate(["The zebra helps."], "demo")
    assert "জেব্রা" in translation
    assert Run(stored_run.directory).list_external_files() == [str(words)]


def test_corrections_from_a_served_bundle_appear_in_the_next_model(demo_run, tmp_path):
    corrections = [
        ("en", "demo", "Good morning, everybody.", "সুপ্রভাত সবাই।"),
        ("en", "demo", demo_run.read_text("train", ENGLISH)[0], "এটা ভুল ছিল।"),
        ("demo", "en", "ধন্যবাদ বন্ধু।", "Thank you, friend."),
    ]
    outdated = (*corrections[0][:3], "শুভ সকাল।")
    run_cli("export", demo_run.directory, "--format", "bundle", "--out", tmp_path / "bundle")
    with start_server("bundle", cwd=tmp_path) as (_, url):
        for correction in (outdated, *corrections):
            body = json.dumps(dict(zip(("source", "target", "q", "s"), correction, strict=True)))
            headers = {"Content-Type": "application/json"}
            urlopen(Request(f"{url}/suggest", body.encode(), headers)).close()

    child = tmp_path / "child"
    settings = ["updates=60", "training.batch_tokens=512", "training.valid_pairs=10"]
    prepare(child, init_from=demo_run.directory, data=tmp_path / "corrections", set=settings)
    train_in_process(child)
    translator = Translator(child)
    outputs = [translator.translate([source], to)[0] for _, to, source, _ in corrections]
    assert outputs == [translation for *_, translation in corrections]
    assert Run(child).list_contrastive_reasons()
