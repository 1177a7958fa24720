"""Changing the decoding settings or the word list of a finished run, without training."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lowres.config.schema import Recipe
from lowres.corpus.augmentation_files import build_word_list_table
from lowres.corpus.data_paths import DataPaths
from lowres.corpus.input_records import WORD_LIST, diff_files, record_input_files
from lowres.languages import ENGLISH
from lowres.readers import Corpus
from lowres.run.records import InitialDecoding, InputFileRecord, RunRecord
from lowres.run.run import Run, lock_directory
from lowres.utils.errors import LowresError
from lowres.utils.files import write_json, write_text
from lowres.utils.outputs import OutputDirectory

logger = logging.getLogger(__name__)


def is_decoding_change(change: str) -> bool:
    """Return whether `change`, a line of `Recipe.diff_settings`, needs no training or tuning."""
    return change.startswith("decoding.") and not change.startswith("decoding.tuning_set")


def list_word_files(record: RunRecord) -> list[InputFileRecord]:
    """Return the word lists among the input files of `record`."""
    return [file for file in record.input_files if file.role == WORD_LIST]


@dataclass
class DecodingUpdate:
    """The requested `recipe` and word list of the finished `run`, and their `changes` as text."""

    run: Run
    recipe: Recipe
    word_paths: Sequence[Path]
    # None if the word list is unchanged.
    words: Corpus | None
    changes: list[str]


def plan_decoding_update(
    directory: Path, recipe: Recipe, word_paths: Sequence[Path]
) -> DecodingUpdate | None:
    """Return how `recipe` and `word_paths` change the trained run in `directory`; None if not.

    Without `word_paths`, the run's recorded word lists are read if they still exist.
    """
    run = Run(directory)
    changes = Recipe.model_validate(run.record.requested_recipe).diff_settings(recipe)
    recorded = DataPaths(words=DataPaths.from_record(run.record.data_paths).words)
    word_paths = word_paths or ([] if recorded.list_missing() else recorded.words)
    words = None
    if word_paths:
        corpus = DataPaths(words=list(word_paths)).read_corpus(run.language, recipe.data)
        if word_changes := diff_files(list_word_files(run.record), record_input_files(corpus)):
            changes += word_changes
            words = corpus
    if not changes:
        return None
    run.require_training_data()
    try:
        for direction in run.directions:
            run.get_trained_model(direction)
    except LowresError as error:
        raise LowresError(
            f"Decoding can change only on a finished run ({'; '.join(changes)}). {error}"
        ) from None
    data = run.layout.data
    has_placeholders = data.get_known_words_path(ENGLISH.code).exists()
    if words and not has_placeholders:
        raise LowresError(
            f"A word list needs a from-scratch run with extra.carry above 0, which {directory} is "
            "not. Give it to translate --glossary, or as --external to train on its entries."
        )
    has_lexicon = has_placeholders and data.bilingual_lexicon.exists()
    if recipe.decoding.adequacy and not (run.recipe.decoding.adequacy or has_lexicon):
        raise LowresError(
            f"decoding.adequacy needs a bilingual lexicon, which {directory} lacks. Continue it "
            "with --init-from and --set extra.carry=0.4."
        )
    return DecodingUpdate(run, recipe, word_paths, words, changes)


def apply_decoding_update(update: DecodingUpdate) -> None:
    """Store `update` in its run, and mark the run's evaluations as stale."""
    run = update.run
    with lock_directory(run.directory):
        run.record_command()
        record = run.record
        record.initial_decoding = record.initial_decoding or InitialDecoding(
            settings=run.recipe.decoding.model_dump(mode="json"),
            word_paths=record.data_paths.get("words", []),
            word_files=list_word_files(record),
        )
        record.stale_evaluations = run.layout.list_evaluation_names()
        # After a kill, the scores are stale and the same command completes the update.
        record.save(run.layout.record)

        _write_recipe(update)
        if update.words:
            _write_word_list(run, update.words)
            other_files = [file for file in record.input_files if file.role != WORD_LIST]
            record.input_files = other_files + record_input_files(update.words)
            paths = DataPaths(words=list(update.word_paths)).to_record()["words"]
            record.data_paths = record.data_paths | {"words": paths}
        record.requested_recipe = update.recipe.model_dump(mode="json")
        record.save(run.layout.record)
    logger.info(f"{run.directory}: decoding changed, without training: {'; '.join(update.changes)}")
    if record.stale_evaluations:
        names = ", ".join(record.stale_evaluations)
        logger.info(f"Its evaluations are stale ({names}). `lowres evaluate` redoes them.")


def _write_recipe(update: DecodingUpdate) -> None:
    """Write the changed settings into the resolved recipe, which keeps its other values."""
    run = update.run
    previous = Recipe.model_validate(run.record.requested_recipe).decoding
    changed = {
        key: value for key, value in update.recipe.decoding if value != getattr(previous, key)
    }
    resolved = run.recipe.model_copy(
        update={"decoding": run.recipe.decoding.model_copy(update=changed)}
    )
    outputs = OutputDirectory(run.directory)
    if outputs.is_unmodified(run.layout.recipe.name):
        outputs.write_text(run.layout.recipe.name, resolved.to_yaml())
    else:
        write_text(run.layout.recipe, resolved.to_yaml())


def _write_word_list(run: Run, words: Corpus) -> None:
    outputs = OutputDirectory(run.directory)
    summary_name = run.layout.data.summary.relative_to(run.directory).as_posix()
    for source_side, direction in enumerate(run.directions):
        path = run.layout.data.get_lexicon_path("words", direction)
        table = build_word_list_table(words.words, source_side)
        if outputs.is_unmodified(summary_name):
            outputs.write_json(path.relative_to(run.directory).as_posix(), table)
        else:  # A run without a manifest is verified by its summary, and must not get half of one.
            write_json(path, table)
