"""The methods that a run uses, in words, for the system description and the model cards."""

from collections.abc import Iterator
from functools import reduce
from pathlib import PurePath

from pydantic import BaseModel

from lowres.config.fields import flatten_config
from lowres.config.schema import Recipe
from lowres.config.sections import DecodingConfig, PhaseConfig
from lowres.languages import Direction
from lowres.run.ensembles import describe_combination, group_by_vocabulary
from lowres.run.records import AncestorRecord
from lowres.run.run import Run

# A setting in a training phase is keyed as `phase.<name>`. `{}` stands for the value.
# A setting whose value equals the schema's default switches no method on.
_METHOD_TEMPLATES = {
    "extra.carry": "placeholder masking of numbers and unknown words, with source spelling "
    "normalization (augmentation ratio {})",
    "extra.short": "data augmentation with aligned clauses (ratio {})",
    "extra.gloss": "lexical back-translation of monolingual text (ratio {})",
    "extra.loans": "loanword augmentation (ratio {})",
    "phase.guidance": "guided alignment (weight {})",
    "phase.denoising": "auxiliary denoising task (ratio {})",
    "phase.subword_dropout": "BPE-dropout ({})",
    "phase.token_dropout": "token dropout ({})",
    "phase.r_drop": "R-Drop (weight {})",
    "phase.average": "weight averaging (last {} of the updates)",
    "model.new_tokens": "vocabulary expansion (up to {} tokens)",
    "model.related": "language tag initialized from {}",
    "model.tag": "language tag {}",
    "backtranslate.teacher": "a teacher model for the first round of synthetic data",
    "decoding.rare_words": "lexicon look-up of rare words (frequency up to {})",
    "decoding.length_floor": "minimum length ratio ({})",
    "decoding.repetition_penalty": "repetition penalty ({})",
    "decoding.adequacy": "lexicon-guided masking, reranking and coverage repair",
    "decoding.shots": "{}-shot prompting",
}
# Settings whose value selects a method.
_METHODS_BY_VALUE = {
    "lora": "LoRA",
    "ia3": "(IA)3",
    "interface": "training of the interface layers only",
    "reasoning": "training of the reasoning layers only",
    "reverse": "noisy-channel reranking",
    "mbr": "minimum Bayes risk reranking",
    "denoising": "denoising pretraining",
    "causal_lm": "causal language model pretraining",
    "back": "tagged back-translation with sampling",
    "forward": "forward translation",
    "diversify": "data diversification",
}
_SELECTOR_KEYS = ("phase.weights", "decoding.rerank")
# Settings, or whole sections, that size or schedule training. Any setting that is in none of
# these tables is listed as `key=value` when it differs from its default, so none is left out.
_HYPERPARAMETER_KEYS = frozenset(
    """
    name seed minutes updates auto language data network training
    phase.share phase.updates phase.max_updates phase.epochs phase.learning_rate phase.dropout
    phase.validations pretrain.objective pretrain.noise joint.temperature backtranslate.methods
    backtranslate.rounds backtranslate.sentences backtranslate.synthetic decoding.beam
    decoding.length_penalty model.kind model.name model.into_english model.directions
    model.batch_size model.accumulation model.checkpointing model.shard model.valid_pairs
    model.lora model.sequence_tokens model.probe extra.gloss_sentences backtranslate.min_coverage
    decoding.tuning_set
    """.split()
)


def list_methods(run: Run, direction: Direction) -> list[str]:
    """Return one phrase for each method behind the translations of `run` in `direction`.

    This covers data, training and decoding, with the values that validation chose.
    """
    methods = [describe_combination(run.ensemble_members)] if run.ensemble_members else []
    for first, *others in group_by_vocabulary(run.trained_runs):
        result = first.load_training_result(direction).to_json()
        tuned_values = {key: result[key] for key, _ in first.recipe.decoding if key in result}
        decoding = first.recipe.decoding.model_copy(update=tuned_values)
        # Averaged models all decode with the settings and tables of the first.
        for member in (first, *others):
            methods += _list_run_methods(member, decoding)
        if first.summary.transliteration_pair_count:
            methods.append("learned transliteration of names")
        if any(file.role == "word list" for file in first.record.input_files):
            methods.append("look-up in a word list")
    return list(dict.fromkeys(methods))


def _list_run_methods(run: Run, decoding: DecodingConfig) -> list[str]:
    """Return the methods that trained `run`, and those that `decoding` switches on."""
    methods = list_recipe_methods(run.recipe.model_copy(update={"decoding": decoding}))
    if run.companions:
        methods.insert(0, f"multilingual training with {', '.join(run.companions)}")
    if any(file.role == "domain" for file in run.record.input_files):
        methods.append("selection of monolingual text by domain")
    if run.summary.correction_count:
        methods.append(f"upsampled corrections ({run.summary.correction_count:,})")
    if run.record.is_trained_on_valid:
        methods.append("training on the validation set as well")
    for ancestor in run.record.ancestors:
        methods += _list_inherited_methods(run, ancestor)
    return methods


def _list_inherited_methods(run: Run, ancestor: AncestorRecord) -> list[str]:
    """Return how `run` derives from `ancestor`, and the methods that trained the ancestor."""
    language = ancestor.record.language
    relation = "continued training"
    if language and language.code != run.language.code:
        relation = f"initialized from an English-{language.name} model (transfer learning)"
    settings = {key: value for key, value in ancestor.recipe.items() if key != "decoding"}
    return [relation, *list_recipe_methods(Recipe.model_validate(settings))]


def list_data_sources(run: Run) -> list[str]:
    """Return the download URLs, or else the file names, of all that `run` has learned from."""
    records = [ancestor.record for item in run.trained_runs for ancestor in item.record.ancestors]
    sources: list[str] = []
    for file in (file for record in (*records, run.record) for file in record.input_files):
        if file.role.partition(".")[0] in ("train", "mono", "word list"):
            sources += file.download_urls or [PurePath(file.path).name]
    return list(dict.fromkeys(sources))


def list_recipe_methods(recipe: Recipe) -> list[str]:
    """Return one phrase for each method that `recipe` switches on, without duplicates."""
    methods = []
    if _is_trained(recipe.pretrain):
        methods.append(_METHODS_BY_VALUE[recipe.pretrain.objective])
    if recipe.joint.is_enabled:
        methods.append("joint training of both directions")
    if recipe.backtranslate.is_enabled:
        names = " and ".join(_METHODS_BY_VALUE.get(m, m) for m in recipe.backtranslate.methods)
        methods.append(f"{names} ({recipe.backtranslate.rounds} round(s))")
    if recipe.data.drop_misaligned:
        methods.append("filtering of misaligned pairs by IBM Model 1")
    methods += _describe_changed_settings(recipe)
    return list(dict.fromkeys(methods))


def _is_trained(phase: BaseModel) -> bool:
    is_enabled = isinstance(phase, PhaseConfig) and phase.is_enabled
    return is_enabled and getattr(phase, "objective", None) != "none"


def _describe_changed_settings(recipe: Recipe) -> Iterator[str]:
    """Yield a phrase for each non-default setting that is in use and is not a hyperparameter."""
    for key, value in flatten_config(recipe.model_dump(mode="json")):
        *section_names, name = key.split(".")
        top_section: BaseModel = reduce(getattr, section_names[:1], recipe)
        section: BaseModel = reduce(getattr, section_names, recipe)
        if not value or value == type(section).model_fields[name].default:
            continue
        is_phase = isinstance(top_section, PhaseConfig)
        if not recipe.uses_setting(key) or (is_phase and not _is_trained(top_section)):
            continue
        aliases = [key, f"phase.{name}"] if is_phase else [key]
        prefixes = [".".join(section_names[:depth]) for depth in (1, 2)]
        if _HYPERPARAMETER_KEYS.isdisjoint([*aliases, *prefixes]):
            yield _format_method(aliases, value)


def _format_method(aliases: list[str], value: object) -> str:
    if isinstance(value, float):
        value = f"{value:g}"
    for alias in aliases:
        if alias in _METHOD_TEMPLATES:
            return _METHOD_TEMPLATES[alias].format(value)
        if alias in _SELECTOR_KEYS and value in _METHODS_BY_VALUE:
            return _METHODS_BY_VALUE[str(value)]
    return f"{aliases[0]}={value}"
