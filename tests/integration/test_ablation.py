import pytest
from support import build_set_arguments, run_cli

from lowres.metrics.scoring import compute_seed_p_values
from lowres.run.run import Run

SHARE_ARGUMENTS = build_set_arguments(
    "joint.updates=null", "joint.share=3", "pretrain.updates=null", "pretrain.share=1"
)


def test_variants_get_equal_updates_and_one_table(tiny_options, tmp_path):
    command = [
        "ablate",
        tmp_path,
        *tiny_options,
        *SHARE_ARGUMENTS,
        "--grid",
        "pretrain.objective=none,causal_lm",
    ]
    variant_name = "pretrain.objective-causal_lm"
    table = run_cli(*command, "--updates", 40, "--seeds", 1).stdout
    for name, updates in (("baseline", [40, 0, 0]), (variant_name, [10, 30, 0, 0])):
        run = Run(tmp_path / name / "seed-1")
        assert [result.update_count for result in run.load_training_results().values()] == updates
    bleu = run.load_training_results()["finetune/en-demo"].valid_scores["bleu"]
    assert f"causal\\_lm | {bleu:.2f} (p " in " ".join(table.split())
    assert "The baseline is the grid point pretrain.objective=none." in table
    assert table == (tmp_path / "ablation.md").read_text()


@pytest.mark.parametrize(
    ("variant", "message"),
    [
        ("a: joint.dropuot=0", "no such setting"),
        ("a: joint.updates=9", "differ"),
        ("a: joint.r_drop=1 updates=9", "share --updates"),
        ("a: seed=2", "--seeds"),
        ("a=1", "colon"),
    ],
)
def test_a_bad_variant_is_refused_before_any_training(tiny_options, tmp_path, variant, message):
    command = ["ablate", tmp_path, *tiny_options, *SHARE_ARGUMENTS, "--variant", variant]
    assert message in run_cli(*command, fails=True).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "--variant or --grid"),
        (["--grid", "seed=1,2"], "--seeds"),
        (["--grid", "joint.dropout=0.2,high"], "joint.dropout"),
    ],
)
def test_a_bad_grid_is_refused_before_any_training(tiny_options, tmp_path, arguments, message):
    command = ["ablate", tmp_path, *tiny_options, *SHARE_ARGUMENTS, *arguments]
    assert message in run_cli(*command, fails=True).stderr
    assert not list(tmp_path.iterdir())


def test_pooled_bootstrap_separates_a_real_difference_from_none():
    references = [f"the {n} kings help the {n + 1} queens today" for n in range(40)]
    worse = [line.replace("help", "see") for line in references]
    assert compute_seed_p_values([references] * 2, [worse] * 2, references)["chrf"] < 0.01
    assert compute_seed_p_values([references, worse], [worse, references], references)["bleu"] == 1
