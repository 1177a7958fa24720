"""COMET and BERTScore, which are optional installations. Their models download on first use."""

import os
import shutil
import subprocess
import tempfile
from functools import cache
from importlib import metadata, util
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from lowres.languages import Language
from lowres.metrics.lexical import (
    Lines,
    Metric,
    SegmentReferences,
    Statistics,
    compute_mean_percent,
)
from lowres.utils.errors import LowresError
from lowres.utils.files import read_json, write_json

if TYPE_CHECKING:
    from bert_score import BERTScorer

_PACKAGES = {"comet": "unbabel-comet", "bertscore": "bert-score"}
_COMET_PYTHON_VARIABLE = "LOWRES_COMET_PYTHON"
_DEFAULT_MODELS = {"comet": "Unbabel/wmt22-comet-da", "bertscore": "bert-base-multilingual-cased"}
# The built-in languages in the training data of XLM-R (COMET's encoder) and multilingual BERT.
_COVERED_LANGUAGES = {"comet": {"en", "as", "ga"}, "bertscore": {"en", "ga"}}


def _get_model_name(metric_name: str) -> str:
    return os.environ.get(f"LOWRES_{metric_name.upper()}_MODEL", _DEFAULT_MODELS[metric_name])


def build_neural_metric(name: str, has_source: bool) -> Metric:
    """Return the metric `name`. Raise LowresError if it is not installed or lacks its source."""
    if name not in _PACKAGES:
        raise LowresError(f"Unknown metric {name!r}. The optional ones are comet and bertscore.")
    if name == "comet":
        if not has_source:
            raise LowresError("COMET reads the source too. Give it with --source.")
        program = f"from importlib.metadata import version; print(version({_PACKAGES[name]!r}))"
        version = _run_comet_python("-c", program).strip()
    elif util.find_spec("bert_score"):
        version = metadata.version(_PACKAGES[name])
    else:
        raise LowresError(
            f"{name} needs the neural extra: pip install '.[neural]' in the checkout."
        )
    signature = f"model:{_get_model_name(name)}|{_PACKAGES[name]}:{version}"
    return Metric(name, compute_mean_percent, signature)


def get_coverage_note(name: str, language: Language | None) -> str | None:
    """Return a note unless the default model of metric `name` was trained on `language`."""
    if language is None:
        codes = ", ".join(sorted(_COVERED_LANGUAGES[name]))
        return f"{name}: of the built-in languages, its default model covers only {codes}."
    if language.code in _COVERED_LANGUAGES[name]:
        return None
    return f"{name}: its default model was not trained on {language.name}, so trust chrF more."


def _run_comet_python(*arguments: str | Path) -> str:
    """Run COMET's interpreter, which is separate because COMET pins an old NumPy."""
    python = shutil.which(os.environ.get(_COMET_PYTHON_VARIABLE, ""))
    if not python:
        raise LowresError(
            "COMET needs a Python 3.12 of its own. Install unbabel-comet and 'setuptools<81' "
            f"there, and set {_COMET_PYTHON_VARIABLE} to its path."
        )
    process = subprocess.run([python, "-P", *arguments], capture_output=True, text=True)
    if process.returncode:
        cause = process.stderr.strip().rpartition("\n")[2]
        raise LowresError(
            f"COMET failed in {python}, with the model {_get_model_name('comet')}: {cause}"
        )
    return process.stdout


def _compute_comet_scores(samples: list[dict[str, str]]) -> list[float]:
    with tempfile.TemporaryDirectory() as directory:
        samples_path = Path(directory, "samples.json")
        write_json(samples_path, samples)
        worker_path = Path(__file__).with_name("comet_worker.py")
        _run_comet_python(worker_path, _get_model_name("comet"), samples_path)
        return read_json(samples_path)


@cache
def _load_bert_scorer() -> "BERTScorer":
    import bert_score

    model_name = _get_model_name("bertscore")
    try:
        return bert_score.BERTScorer(model_type=model_name)
    except (OSError, KeyError) as error:
        raise LowresError(
            f"Could not load {model_name} ({error}). It is downloaded from Hugging Face; "
            "LOWRES_BERTSCORE_MODEL names another."
        ) from None


def compute_neural_statistics(
    name: str, hypotheses: Lines, references: SegmentReferences, sources: Lines
) -> Statistics:
    """Return (score of metric `name` against the closest reference, 1) for each segment."""
    samples = [
        {"src": source, "mt": hypothesis, "ref": reference}
        for source, hypothesis, alternatives in zip(sources, hypotheses, references, strict=True)
        for reference in alternatives
    ]
    if name == "bertscore":
        # bert-score mishandles an empty string, so a blank hypothesis is scored as a period.
        _, _, scores = _load_bert_scorer().score(
            [sample["mt"].strip() or "." for sample in samples],
            [sample["ref"].strip() for sample in samples],
        )
    else:
        scores = _compute_comet_scores(samples)
    offsets = np.cumsum([0, *map(len, references)])[:-1]
    best_scores = np.maximum.reduceat(np.array(list(map(float, scores))), offsets)
    return np.column_stack([best_scores, np.ones(len(best_scores))])
