from benchmarks.lowres_train_steps import build_engine, count_flops_per_token
from benchmarks.measurement import compute_steady_rate


def test_flop_count_covers_every_matrix(tiny_run, single_process_environment):
    size = tiny_run.recipe.network
    engine = build_engine(tiny_run, "causal_lm", "fp32", 1)
    layer_weights = 4 * size.width**2 + 2 * size.width * size.ffn
    output_weights = size.width * len(engine.task.target_dictionary)
    assert count_flops_per_token(engine) == 6 * (size.layers * layer_weights + output_weights)


def test_steady_rate_excludes_the_first_third():
    assert compute_steady_rate([(100, 50), (100, 1), (200, 1)]) == 150
