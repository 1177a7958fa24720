"""Planning a from-scratch run: a budget in minutes or updates becomes each phase's updates."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from lowres.config import auto_values
from lowres.config.schema import Recipe
from lowres.config.sections import PhaseConfig
from lowres.run.records import DataSummary
from lowres.training.budget import MAX_VALIDATION_SHARE, MIN_UPDATES
from lowres.training.jobs import METHODS
from lowres.utils.errors import LowresError

# The cost of decoding one token, in training tokens.
_GREEDY_COST = 0.5
_BEAM_COST = 1.6
# The typical number of searches that tune the minimum length ratio, and the rare-word threshold.
_LENGTH_RATIO_SEARCHES = 2
_RARE_WORD_SEARCHES = 3
# The cost of learning the alignment prior, per token of the pairs.
_ALIGNMENT_PRIOR_COST = 0.02
# The maximum fraction of the minutes for all validation and tuning, and their minimum sample.
_MAX_EVALUATION_SHARE = 1 / 3
_MIN_VALID_PAIRS = 100

# Returns `start_seconds`, `update_seconds` and `tokens_a_second` for a recipe's model and batch.
ThroughputMeasure = Callable[[Recipe], Mapping[str, float]]


def plan_updates(
    recipe: Recipe, summaries: Sequence[DataSummary], measure_throughput: ThroughputMeasure
) -> Recipe:
    """Return `recipe` with every `auto` value and every missing update count resolved.

    `summaries` describe the languages that are trained together. `measure_throughput` is called
    only for a budget in minutes: once, or twice if the model is resized.
    """
    recipe = recipe.model_copy(deep=True)
    if "network.pieces" in recipe.auto:
        recipe.network.pieces = summaries[0].vocabulary_size or recipe.network.pieces
    if "network.ffn" in recipe.auto:
        recipe.network.ffn = auto_values.choose_feed_forward_size(recipe.network.width)
    corpus_tokens = _count_split_tokens(summaries)["train"]

    def plan_at_current_size() -> Recipe:
        if "training.batch_tokens" in recipe.auto:
            recipe.training.batch_tokens = auto_values.choose_batch_tokens(recipe.network.width)
        return _Planner(recipe.model_copy(deep=True), summaries).plan(measure_throughput)

    planned = plan_at_current_size()
    training_tokens = _count_translation_tokens(planned, len(summaries))
    resized = recipe.network
    if "network.width" in recipe.auto:
        resized = auto_values.choose_model_size(
            recipe.network, training_tokens, corpus_tokens, len(summaries)
        )
    elif "network.ffn" in recipe.auto:
        resized = auto_values.widen_feed_forward(recipe.network, training_tokens, len(summaries))
    if resized != recipe.network:
        recipe.network = resized
        planned = plan_at_current_size()
    epochs = _count_translation_tokens(planned, len(summaries)) / corpus_tokens
    dropout = auto_values.choose_dropout(epochs)
    for name in ("joint", "finetune"):
        if f"{name}.dropout" in recipe.auto:
            getattr(planned, name).dropout = dropout
    planned.auto = []
    return planned


def _count_translation_tokens(planned: Recipe, language_count: int) -> int:
    updates = (planned.joint.updates or 0) + 2 * language_count * (planned.finetune.updates or 0)
    return updates * planned.training.update_tokens


def _count_split_tokens(summaries: Sequence[DataSummary]) -> Counter[str]:
    """The tokens of each split, over all languages."""
    totals: Counter[str] = Counter()
    for summary in summaries:
        for stem, count in summary.token_counts.items():
            totals[stem.partition(".")[0]] += count
    return totals


@dataclass
class _Planner:
    """Fills in the update counts of `recipe`, in place."""

    recipe: Recipe
    summaries: Sequence[DataSummary]

    def plan(self, measure_throughput: ThroughputMeasure) -> Recipe:
        recipe = self.recipe
        if recipe.pretrain.objective == "none":
            recipe.pretrain.updates = 0
        for phase in self._list_phases():
            if phase.updates is None and not phase.share:
                phase.updates = 0
        if recipe.backtranslate.is_enabled and not all(
            map(self._estimate_synthesis, self.summaries)
        ):
            raise LowresError(
                "Back-translation needs monolingual text, such as mono.en. Add some, or translate "
                "the pairs themselves with --set backtranslate.methods=[diversify]."
            )
        open_phases = [phase for phase in self._list_phases() if phase.updates is None]
        if recipe.updates:
            self._divide_updates(open_phases, recipe.updates)
        elif open_phases:
            self._divide_minutes(open_phases, measure_throughput(recipe))
        return recipe

    def _list_phases(self) -> list[PhaseConfig]:
        return [phase for phase, _ in self.recipe.list_phases()]

    def _count_models(self, phase: PhaseConfig) -> int:
        """The number of models that `phase` trains, over all languages."""
        count = next(count for entry, count in self.recipe.list_phases() if entry is phase)
        is_multilingual = phase is self.recipe.pretrain or phase is self.recipe.joint
        return count if is_multilingual else count * len(self.summaries)

    def _divide_updates(self, open_phases: Sequence[PhaseConfig], total_updates: int) -> None:
        fixed = sum(
            (phase.updates or 0) * self._count_models(phase) for phase in self._list_phases()
        )
        total_share = sum(phase.share for phase in open_phases)
        for phase in open_phases:
            updates = (total_updates - fixed) * phase.share / total_share
            phase.updates = max(round(updates / self._count_models(phase)), 1)

    def _divide_minutes(
        self, open_phases: Sequence[PhaseConfig], timing: Mapping[str, float]
    ) -> None:
        recipe = self.recipe
        budget_seconds = 60 * (recipe.minutes or 0)

        def get_update_seconds(phase: PhaseConfig) -> float:
            """The time to advance all of the phase's models by one update."""
            seconds = self._count_models(phase) * timing["update_seconds"]
            if phase is recipe.pretrain and recipe.pretrain.objective == "causal_lm":
                decoder_weights = auto_values.count_weights(recipe.network, decoder_only=True)
                seconds *= decoder_weights / auto_values.count_weights(recipe.network)
            return 2 * seconds if phase.r_drop else seconds

        overhead = self._estimate_overhead(open_phases, timing)
        fixed = sum(
            (phase.updates or 0) * get_update_seconds(phase) for phase in self._list_phases()
        )
        seconds = max(budget_seconds - overhead, budget_seconds / 2) - fixed
        total_share = sum(phase.share for phase in open_phases)
        # Back-translation comes last, to take the time that `max_epochs` denies the other phases.
        surplus_seconds = 0.0
        for phase in sorted(open_phases, key=lambda phase: phase is recipe.backtranslate):
            share = phase.share / total_share
            max_updates = share * recipe.training.max_epochs * self._count_epoch_updates(phase)
            updates = share * seconds / get_update_seconds(phase)
            if phase is recipe.backtranslate:
                updates += surplus_seconds / get_update_seconds(phase)
                max_updates /= share
            surplus_seconds += max(updates - max_updates, 0) * get_update_seconds(phase)
            phase.updates = max(int(min(updates, max_updates)), MIN_UPDATES)

    def _count_epoch_updates(self, phase: PhaseConfig) -> float:
        """The updates of each of the phase's models, in one epoch that they share."""
        recipe = self.recipe
        tokens = _count_split_tokens(self.summaries)
        epoch_tokens = float(tokens["train"])
        if phase is recipe.pretrain or phase is recipe.backtranslate:
            epoch_tokens += tokens["mono"]
        else:
            epoch_tokens += min(recipe.extra.gloss * tokens["train"], tokens["mono"])
        return max(epoch_tokens / recipe.training.update_tokens, 1) / self._count_models(phase)

    def _estimate_overhead(
        self, open_phases: Sequence[PhaseConfig], timing: Mapping[str, float]
    ) -> float:
        """The seconds that are not spent on updates."""
        recipe = self.recipe
        tokens = _count_split_tokens(self.summaries)
        token_seconds = 1 / timing["tokens_a_second"]
        valid_pair_count = sum(summary.valid_pair_count for summary in self.summaries)
        seconds = self._plan_validation(
            open_phases, tokens["valid"] * token_seconds / valid_pair_count
        )
        enabled_phases = [phase for phase in self._list_phases() if phase.is_enabled]
        seconds += sum(map(self._count_models, enabled_phases)) * timing["start_seconds"]
        if recipe.backtranslate.is_enabled:
            seconds += sum(map(self._estimate_synthesis, self.summaries)) * token_seconds
        if recipe.joint.guidance and recipe.joint.is_enabled:
            seconds += _ALIGNMENT_PRIOR_COST * tokens["train"] * token_seconds
        return seconds

    def _plan_validation(self, open_phases: Sequence[PhaseConfig], pair_seconds: float) -> float:
        """Reduce the validations, the tuning and then their sample to fit the budget.

        Returns the seconds that they will take. `pair_seconds` is the time to train on one pair.
        """
        recipe = self.recipe
        budget_seconds = 60 * (recipe.minutes or 0)

        def get_pass_seconds() -> float:
            counts = (summary.valid_pair_count for summary in self.summaries)
            limit = recipe.training.valid_pairs
            return pair_seconds * sum(min(count, limit or count) for count in counts)

        allowed_seconds = MAX_VALIDATION_SHARE * budget_seconds
        total_share = sum(phase.share for phase in open_phases)
        for phase in open_phases:
            phase_seconds = allowed_seconds * phase.share / total_share
            affordable = int(phase_seconds / (_GREEDY_COST * get_pass_seconds()))
            phase.validations = max(min(phase.validations, affordable), 1)

        greedy_passes = 1 + sum(p.validations for p in self._list_phases() if p.is_enabled)
        if recipe.extra.carry and recipe.decoding.rare_words is None:
            greedy_passes += _RARE_WORD_SEARCHES
        cost = _GREEDY_COST * greedy_passes + _BEAM_COST
        if recipe.decoding.length_floor is None:
            if _LENGTH_RATIO_SEARCHES * _BEAM_COST * get_pass_seconds() > allowed_seconds:
                recipe.decoding.length_floor = 0
            else:
                cost += _LENGTH_RATIO_SEARCHES * _BEAM_COST
        max_seconds = _MAX_EVALUATION_SHARE * budget_seconds
        if not recipe.training.valid_pairs and cost * get_pass_seconds() > max_seconds:
            affordable = int(max_seconds / (cost * pair_seconds * len(self.summaries)))
            recipe.training.valid_pairs = max(affordable, _MIN_VALID_PAIRS)
        return cost * get_pass_seconds()

    def _estimate_synthesis(self, summary: DataSummary) -> float:
        """The cost of generating one language's synthetic pairs, in training tokens."""
        config = self.recipe.backtranslate
        total = 0.0
        for split, is_sampled in {entry for method in config.methods for entry in METHODS[method]}:
            for code, monolingual in summary.monolingual.items():
                lines = monolingual.sentence_count if split == "mono" else summary.pairs.kept_count
                tokens = summary.token_counts.get(f"{split}.{code}", 0)
                cost = _GREEDY_COST if is_sampled else _BEAM_COST
                total += cost * tokens * min(config.sentences / max(lines, 1), 1)
        return config.rounds * total
