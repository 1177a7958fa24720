"""Exporting a from-scratch model for CTranslate2 or stock fairseq, with a measured model card."""

import json
import logging
import os
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from sacrebleu.metrics import BLEU, CHRF

from lowres.languages import Direction
from lowres.run.layout import DataLayout
from lowres.run.model_card import render_template, write_model_card
from lowres.run.records import Scores
from lowres.run.run import Run
from lowres.scratch.ct2_conversion import write_ctranslate2
from lowres.scratch.fairseq_config import build_fairseq_model_args
from lowres.text.special_tokens import MASK, MAX_POSITIONS, get_language_tag
from lowres.text.vocabulary import Vocabulary
from lowres.training.checkpoints import load_checkpoint
from lowres.utils.errors import LowresError
from lowres.utils.files import write_lines

logger = logging.getLogger(__name__)

_TEMPLATE_PACKAGE = "lowres.scratch"
# Appended to the model card's code, to translate a JSON list from standard input.
_DRIVER_CODE = "import json, sys; print(json.dumps(translate_batch(json.load(sys.stdin))))"


def write_export(run: Run, direction: Direction, export_format: str, directory: Path) -> None:
    """Write the model of `direction` in `export_format`, and its card, to the empty `directory`."""
    sources = run.read_text("valid", direction.source)
    references = run.read_text("valid", direction.target)
    weights = load_checkpoint(run.get_trained_model(direction).best_checkpoint)["model"]
    pieces = Vocabulary(run.data).pieces
    if export_format == "ctranslate2":
        write_ctranslate2(weights, run.recipe.network.heads, pieces, directory, quantize=False)
    else:
        dictionary = [f"{piece} 1" for piece in pieces[MASK:]]
        for language in (direction.source, direction.target):
            write_lines(directory / f"dict.{language.code}.txt", dictionary)
        torch.save(_build_fairseq_checkpoint(run, direction, weights), directory / "model.pt")
    shutil.copyfile(run.layout.data.vocabulary, DataLayout(directory).vocabulary)

    usage_code = render_template(
        _TEMPLATE_PACKAGE,
        "usage.py.jinja",
        run,
        direction,
        export_format,
        tag=get_language_tag(direction.target.code),
        max_length=MAX_POSITIONS - 4,  # fairseq reserves two positions; then the tag and EOS.
    )
    logger.info(f"{direction}: scoring the model card's code on {len(sources):,} validation pairs")
    scores = _score_usage_code(usage_code, directory, sources, references)
    write_model_card(
        _TEMPLATE_PACKAGE,
        directory,
        run,
        direction,
        export_format,
        usage_code=usage_code,
        scores=scores,
    )


def _score_usage_code(
    usage_code: str, directory: Path, sources: Sequence[str], references: Sequence[str]
) -> Scores:
    """Run `usage_code` in `directory` as a reader of the card would, and score its translations."""
    search_path = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    process = subprocess.run(
        [sys.executable, "-c", f"{usage_code}\n{_DRIVER_CODE}"],
        input=json.dumps(sources),
        cwd=directory,
        env=os.environ | {"PATH": search_path, "PYTHONUTF8": "1"},
        capture_output=True,
        encoding="utf-8",
    )
    if process.returncode:
        detail = "\n".join(process.stderr.splitlines()[-3:])
        raise LowresError(f"The exported model failed to translate the validation set:\n{detail}")
    hypotheses = json.loads(process.stdout)
    return {
        "bleu": BLEU(force=True).corpus_score(hypotheses, [references]).score,
        "chrf": CHRF().corpus_score(hypotheses, [references]).score,
    }


def _build_fairseq_checkpoint(
    run: Run, direction: Direction, weights: Mapping[str, torch.Tensor]
) -> dict[str, object]:
    """Return a checkpoint of plain values and tensors, which `weights_only` loading accepts."""
    model_args = build_fairseq_model_args(
        **run.recipe.network.model_dump(exclude={"pieces"}), dropout=0.1
    )
    task_config = {
        "_name": "translation",
        "data": ".",
        "source_lang": direction.source.code,
        "target_lang": direction.target.code,
    }
    optimizer_state = {
        "criterion_name": "",
        "optimizer_name": "",
        "lr_scheduler_state": {},
        "num_updates": 0,
    }
    return {
        "args": None,
        "cfg": {"model": {"_name": "transformer", **vars(model_args)}, "task": task_config},
        "model": weights,
        "optimizer_history": [optimizer_state],
        "extra_state": {},
    }
