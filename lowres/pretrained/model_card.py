"""The model card of an exported pretrained model, with the measured scores of its own code."""

import contextlib
import logging
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, cast

from sacrebleu.metrics import BLEU, CHRF

from lowres.languages import Direction
from lowres.pretrained.hub import INDICTRANS
from lowres.pretrained.llm.prompts import PromptTemplate
from lowres.pretrained.model_names import get_public_name
from lowres.pretrained.records import SequenceTemplate
from lowres.pretrained.validation_sample import sample_validation_pairs
from lowres.run.model_card import render_template, write_model_card
from lowres.run.run import Run

logger = logging.getLogger(__name__)

_TEMPLATE_PACKAGE = "lowres.pretrained"
# The card's code translates one sentence at a time, which is slow for a large model.
_SCORING_TIMEOUT_SECONDS = 600


class _UsageScores(NamedTuple):
    bleu: float
    chrf: float
    pair_count: int


def write_pretrained_model_card(
    run: Run,
    direction: Direction,
    export_format: str,
    directory: Path,
    template: SequenceTemplate | PromptTemplate,
) -> None:
    """Write the card of the model that was exported to `directory`, whose input is `template`."""
    is_language_model = isinstance(template, PromptTemplate)
    usage_code = None
    scores = None
    # IndicTrans2 has no self-contained usage code, because it needs text processing.
    if isinstance(template, PromptTemplate) or template.model_type != INDICTRANS:
        name = "llm_usage.py.jinja" if is_language_model else "seq2seq_usage.py.jinja"
        usage_code = render_template(
            _TEMPLATE_PACKAGE, name, run, direction, export_format, template=template
        )
        lines = sample_validation_pairs(
            run.layout.data, run.language, run.recipe.adapted.valid_pairs
        )
        logger.info(f"{direction}: scoring the model card's code on the validation sample")
        scores = _score_usage_code(
            usage_code, directory, lines[direction.source], lines[direction.target]
        )
    base_model = run.load_training_result(direction).base_model
    assert base_model
    write_model_card(
        _TEMPLATE_PACKAGE,
        directory,
        run,
        direction,
        export_format,
        base_name=get_public_name(base_model.name),
        is_language_model=is_language_model,
        template=template,
        usage_code=usage_code,
        scores=scores,
    )


def _score_usage_code(
    usage_code: str, directory: Path, sources: Sequence[str], references: Sequence[str]
) -> _UsageScores:
    """Run `usage_code` in `directory`, and score the `sources` that it translates in time."""
    namespace: dict[str, object] = {}
    with contextlib.chdir(directory):
        exec(usage_code, namespace)
    translate = cast(Callable[[str], str], namespace["translate"])
    deadline = time.monotonic() + _SCORING_TIMEOUT_SECONDS
    hypotheses = []
    for source in sources:
        hypotheses.append(translate(source))
        if time.monotonic() > deadline:
            break
    scored_references = [references[: len(hypotheses)]]
    return _UsageScores(
        BLEU(force=True).corpus_score(hypotheses, scored_references).score,
        CHRF().corpus_score(hypotheses, scored_references).score,
        len(hypotheses),
    )
