"""Back-translation, alone and together with every regularizer."""

import shutil
import signal

import numpy as np
import torch
from sacrebleu import corpus_chrf
from support import (
    LOWRES,
    build_set_arguments,
    interrupt_after_log_entries,
    load_weights,
    read_log,
    run_cli,
    write_text_lines,
)

from lowres import Translator
from lowres.corpus.token_file import TokenFile
from lowres.run.layout import JOINT_JOB
from lowres.run.run import Run
from lowres.scratch.backtranslation import BacktranslationRound
from lowres.text.normalization import make_match_key
from lowres.text.special_tokens import BOS
from lowres.training.jobs import TrainingJob
from lowres.utils.files import read_json


def generate_shards(source_run, directory, held_out_lines=(), **settings):
    """Back-translate in a copy of `source_run`, and return each shard's records by file name."""
    run = Run(shutil.copytree(source_run.directory, directory))
    run.recipe.backtranslate = run.recipe.backtranslate.model_copy(update=settings)
    with run.layout.data.held_out_keys.open("a", encoding="utf-8") as file:
        file.writelines(f"{make_match_key(line)}\n" for line in held_out_lines)
    job = TrainingJob("", "translation", run.recipe.joint, run.directions, JOINT_JOB, "round")
    BacktranslationRound(run, job).write()
    return {path.name: read_json(path) for path in sorted(directory.glob("round/pairs/*"))}


def test_synthetic_pairs_are_tagged_reproducible_and_decontaminated(demo_run, tmp_path):
    first = generate_shards(demo_run, tmp_path / "a", methods=["back"], sentences=1100)
    assert [len(records) for records in first.values()] == [1000, 100] * 2
    english, foreign, _ = zip(*first["mono.demo.sampled.0.json"][:100], strict=True)
    hypotheses = Translator(demo_run.directory).translate(foreign, to="en")
    assert corpus_chrf(hypotheses, [english]).score > 75

    second = generate_shards(
        demo_run, tmp_path / "b", english[:1], methods=["back", "forward"], sentences=1100
    )
    for name, records in first.items():
        assert [record[:2] for record in second[name]] == [record[:2] for record in records]
    assert second["mono.demo.sampled.0.json"][0][2] == "repeats valid or test text"
    sources = TokenFile(tmp_path / "b/round/en-demo.en")
    tag_count = (sources.take(np.arange(len(sources)))[0] == BOS).sum()
    sampled = [record for name in second if "demo.sampled" in name for record in second[name]]
    assert tag_count == [record[2] for record in sampled].count(None)
    assert 800 < tag_count < len(sources) - 800


def test_the_coverage_filter_passes_translations_and_drops_unrelated_text(
    demo_run, tiny_run, tmp_path
):
    def compute_retained_fraction(run, name):
        shards = generate_shards(run, tmp_path / name, sentences=100, min_coverage=0.6)
        reasons = [record[2] for record in shards["mono.en.sampled.0.json"]]
        return reasons.count(None) / (reasons.count(None) + reasons.count("low lexical coverage"))

    assert compute_retained_fraction(demo_run, "trained") > 0.8
    assert compute_retained_fraction(tiny_run, "untrained") < 0.3


def test_every_method_together_resumes_exactly_and_is_recorded(tiny_options, tmp_path):
    overrides = build_set_arguments(
        *"""
        extra.gloss=0.5 joint.updates=200 joint.validations=1 joint.denoising=0.2
        backtranslate.updates=40 backtranslate.rounds=2 backtranslate.methods=[back,diversify]
        backtranslate.r_drop=1 backtranslate.subword_dropout=0.1 backtranslate.average=0.9
        backtranslate.validations=1 backtranslate.guidance=1
        """.split()
    )
    domain = write_text_lines(tmp_path / "mono.en", ["The king helps the queen."])
    complete = tmp_path / "complete"
    interrupted = tmp_path / "interrupted"
    last_job = "finetune/round-2"
    run_cli("prepare", complete, *tiny_options, *overrides, "--domain", domain)
    shutil.copytree(complete, interrupted)
    run_cli("finetune", complete)
    interrupt_after_log_entries(
        [*LOWRES, "backtranslate", interrupted],
        interrupted / last_job / "log.jsonl",
        20,
        lambda process: process.send_signal(signal.SIGTERM),
    )
    assert "round-2: resuming" in run_cli("backtranslate", interrupted).stderr
    assert list(Run(interrupted).load_training_results())[-1] == last_job
    assert read_log(interrupted, last_job)[-1]["bleu"] == read_log(complete, last_job)[-1]["bleu"]
    torch.testing.assert_close(
        load_weights(interrupted, last_job), load_weights(complete, last_job), atol=0, rtol=0
    )

    closest = read_json(complete / "backtranslate/round-1/pairs/mono.en.sampled.0.json")[0][1]
    assert "help" in closest
    run_cli("checklist", complete)
    assert "backtranslate/round-2, en-demo" in (complete / "checklist.json").read_text()
