"""The steps that `prepare` adds for a run that continues another."""

import logging
from collections.abc import Sequence
from pathlib import Path

from lowres.config.schema import Recipe
from lowres.corpus import inheritance
from lowres.corpus.preprocessing import write_datasets
from lowres.languages import ENGLISH
from lowres.readers import Corpus
from lowres.run.layout import DataLayout
from lowres.run.records import AncestorRecord, DataSummary, RunRecord
from lowres.run.run import Run
from lowres.stages.continued_recipe import keeps_vocabulary
from lowres.stages.parent_run import has_language
from lowres.stages.prepare_request import PrepareRequest
from lowres.utils.errors import LowresError

logger = logging.getLogger(__name__)


def diff_lineage(
    stored: RunRecord, ancestors: Sequence[AncestorRecord], request: PrepareRequest
) -> list[str]:
    """Describe how `ancestors` and --train-on-valid differ from those of the `stored` record."""
    changes = []
    if [item.sha256 for item in stored.ancestors] != [item.sha256 for item in ancestors]:
        changes.append(f"--init-from {request.init_from} is not the model that it started from")
    if request.train_on_valid and not stored.is_trained_on_valid:
        changes.append("--train-on-valid is new")
    return changes


def record_lineage(
    record: RunRecord,
    stored: RunRecord,
    ancestors: Sequence[AncestorRecord],
    request: PrepareRequest,
) -> None:
    """Add `ancestors` to `record`, with what it inherits. `stored` is the record it replaces."""
    parent = ancestors[-1]
    record.ancestors = list(ancestors)
    record.contrastive_reasons += [
        f"its parent {parent.name} is contrastive, as {reason}"
        for reason in parent.record.contrastive_reasons
    ]
    record.is_trained_on_valid = (
        request.train_on_valid
        or (stored.is_trained_on_valid and not diff_lineage(stored, ancestors, request))
        or (parent.record.is_trained_on_valid and has_language(parent.record, request.language))
    )


def build_corpus(corpus: Corpus, parent: Run, record: RunRecord) -> Corpus:
    """Return the corpus of the run of `record`: `corpus`, with the data of `parent` if it suits."""
    if corpus.language.code != parent.language.code:
        logger.info(f"Transferring {parent.directory} from {parent.language.name}.")
        return corpus
    paths = [*record.data_paths["data"], *record.data_paths["external"]]
    if paths and not (corpus.pairs or corpus.mono or corpus.test_sources):
        raise LowresError(
            f"Found no {corpus.language.name} data in {', '.join(paths)}. "
            f"{' '.join(corpus.notes)}".strip()
        )
    logger.info(f"Continuing {parent.directory}, with its data.")
    if record.is_trained_on_valid:
        logger.info("The validation set is trained on, so this run has no validation score.")
    return inheritance.merge_parent_corpus(corpus, parent, record.is_trained_on_valid)


def write_dataset(directory: Path, corpus: Corpus, recipe: Recipe, parent: Run) -> DataSummary:
    """Fill the data `directory` from `corpus` and the weights of `parent`."""
    from lowres.training.parent_weights import write_parent_weights  # It imports torch.

    data = DataLayout(directory)
    is_same_language = corpus.language.code == parent.language.code
    shares_vocabulary = is_same_language and keeps_vocabulary(recipe, parent.recipe)
    vocabulary_path = parent.layout.data.vocabulary if shares_vocabulary else None
    (summary,) = write_datasets({directory: corpus}, recipe, vocabulary_path)
    has_placeholders = data.get_known_words_path(ENGLISH.code).exists()
    if is_same_language and has_placeholders and not corpus.words:
        inheritance.copy_word_list(parent, data)
    write_parent_weights(parent, corpus.language, data)
    inheritance.write_ancestor_text(parent, data)
    summary.ancestor_overlap_counts = inheritance.count_ancestor_overlap(corpus, data)
    summary.save(data.summary)
    return summary
