"""Every phase of the `gpu` recipe, at a tiny size, with a tuning set."""

import random

from support import build_set_arguments, run_cli, write_text_lines

from lowres import Translator
from lowres.experiments.demo_corpus import generate_sentence_pair
from lowres.run.run import Run

TINY_OVERRIDES = """
    language.script=Bengali updates=40 training.batch_tokens=256 network.layers=1 network.width=32
    network.ffn=64 network.heads=2 backtranslate.sentences=30 pretrain.validations=1
    joint.validations=1 backtranslate.validations=1 finetune.validations=1 decoding.length_floor=0
""".split()


def build_options(corpus, tuning_path):
    overrides = build_set_arguments(*TINY_OVERRIDES, f"decoding.tuning_set={tuning_path}")
    return ["--lang", "demo", "--data", corpus, "--recipe", "gpu", *overrides]


def test_the_gpu_recipe_runs_to_its_end_with_a_tuning_set(tiny_corpus, tmp_path):
    rng = random.Random(99)
    english, foreign = zip(*(generate_sentence_pair(rng) for _ in range(12)), strict=True)
    paths = [
        write_text_lines(tmp_path / "news.en", english),
        write_text_lines(tmp_path / "news.demo", foreign),
    ]
    directory = tmp_path / "run"
    run_cli("prepare", directory, *build_options(tiny_corpus, tmp_path / "news"))
    for path in paths:
        path.unlink()
    run_cli("finetune", directory)

    run = Run(directory)
    assert run.read_text("tuning", run.language) == list(foreign)
    results = run.load_training_results()
    uses_glosses = {
        name: "--gloss-ratio=1.0" in result.fairseq_arguments for name, result in results.items()
    }
    assert [name for name in uses_glosses if uses_glosses[name]] == ["finetune/joint"]
    assert "finetune/round-2" in results
    (hypothesis,) = Translator(directory).translate(["The king paid 15% today."], "demo")
    assert "১৫%" in hypothesis or "15%" in hypothesis


def test_a_missing_tuning_set_is_refused_before_any_work(tiny_corpus, tmp_path):
    options = build_options(tiny_corpus, tmp_path / "absent")
    assert "absent" in run_cli("prepare", tmp_path / "run", *options, fails=True).stderr
    assert not (tmp_path / "run").exists()
