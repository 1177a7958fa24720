"""Planning updates and automatic sizes, from a given throughput."""

import pytest

from lowres.config.auto_values import choose_model_size
from lowres.config.loader import load_recipe
from lowres.config.sections import TransformerConfig
from lowres.run.records import DataSummary
from lowres.scratch.budget import plan_updates
from lowres.utils.errors import LowresError


def build_summary(pair_tokens=1_400_000, monolingual_tokens=3_000_000):
    monolingual = {"lines_read": 1, "sentences": monolingual_tokens // 30, "dropped": {}}
    tokens = {"train": pair_tokens, "valid": 30_000, "mono": monolingual_tokens}
    return DataSummary(
        pairs={"read": 1, "kept": pair_tokens // 28, "dropped": {}},
        valid_pairs=1000,
        held_out={},
        mono={"en": monolingual, "lus": monolingual},
        pieces=4000,
        tokens={f"{split}.{code}": tokens[split] for split in tokens for code in ("en", "lus")},
        languages={},
    )


def plan_recipe(name, tokens_per_second, *overrides, summary=None):
    def measure_throughput(recipe):
        return {
            "start_seconds": 5,
            "update_seconds": recipe.training.update_tokens / tokens_per_second,
            "tokens_a_second": tokens_per_second,
        }

    return plan_updates(
        load_recipe(name, overrides), [summary or build_summary()], measure_throughput
    )


def count_training_tokens(recipe):
    updates = sum(phase.updates * model_count for phase, model_count in recipe.list_phases())
    return updates * recipe.training.update_tokens


@pytest.mark.parametrize(
    ("width", "training_tokens", "corpus_tokens", "expected"),
    [
        (256, 1e6, 3e6, 128),
        (128, 1e3, 3e6, 128),
        (128, 7e6, 3e6, 128),
        (128, 5e7, 3e6, 256),
        (128, 5e7, 1e5, 128),
    ],
)
def test_width_follows_the_tokens_per_parameter(width, training_tokens, corpus_tokens, expected):
    model = TransformerConfig(width=width, ffn=4 * width)
    resized = choose_model_size(model, training_tokens, corpus_tokens)
    assert (resized.width, resized.ffn) == (expected, 4 * expected)


@pytest.mark.parametrize(("speed", "width", "batch"), [(5_000, 128, 1024), (20_000, 256, 2048)])
def test_a_faster_machine_gets_a_wider_model_and_a_larger_batch(speed, width, batch):
    recipe = plan_recipe("cpu", speed)
    assert recipe.network.width == width
    assert recipe.training.batch_tokens == batch


def test_the_planned_updates_fit_the_minutes():
    seconds = count_training_tokens(plan_recipe("cpu", 5_000)) / 5_000
    assert 0.8 * 1800 < seconds < 1800


def test_back_translation_takes_the_time_that_max_epochs_denies_other_phases():
    overrides = ["backtranslate.share=0.5", "training.max_epochs=50"]
    capped = plan_recipe("gpu", 300_000, *overrides)
    uncapped = plan_recipe("gpu", 300_000, *overrides, "training.max_epochs=10000")
    assert capped.joint.updates < uncapped.joint.updates
    assert capped.backtranslate.updates > uncapped.backtranslate.updates


def test_a_budget_in_updates_is_divided_without_timing():
    recipe = plan_updates(load_recipe("cpu", ["updates=1000"]), [build_summary()], None)
    assert count_training_tokens(recipe) == 1000 * recipe.training.update_tokens


def test_back_translation_without_monolingual_text_names_the_alternative():
    overrides = ["backtranslate.share=1", "backtranslate.methods=[back]"]
    with pytest.raises(LowresError, match="diversify"):
        plan_recipe("cpu", 5_000, *overrides, summary=build_summary(monolingual_tokens=0))


@pytest.mark.parametrize(("language_count", "expected"), [(1, 2048), (11, 4096)])
def test_the_gpu_recipe_widens_the_feed_forward_layers_for_many_languages(language_count, expected):
    recipe = load_recipe("gpu", ["updates=100000"])
    planned = plan_updates(recipe, [build_summary()] * language_count, measure_throughput=None)
    assert planned.network.ffn == expected
