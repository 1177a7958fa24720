"""Machine translation for languages with very little data."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from lowres.fairseq_compat import FairseqImportHook
from lowres.utils.errors import LowresError
from lowres.version import __version__

if TYPE_CHECKING:
    from lowres.api.evaluation import evaluate
    from lowres.api.submission import submit
    from lowres.api.training import train
    from lowres.metrics.scoring import score
    from lowres.translator import Translator

__all__ = ["LowresError", "Translator", "__version__", "evaluate", "score", "submit", "train"]

# Imported on first use, so that `lowres --help` loads none of their libraries.
_MODULES_BY_NAME = {
    "Translator": "lowres.translator",
    "evaluate": "lowres.api.evaluation",
    "score": "lowres.metrics.scoring",
    "submit": "lowres.api.submission",
    "train": "lowres.api.training",
}

sys.meta_path.insert(0, FairseqImportHook)


def __getattr__(name: str) -> Any:
    if name not in _MODULES_BY_NAME:
        raise AttributeError(f"module 'lowres' has no attribute {name!r}")
    return getattr(import_module(_MODULES_BY_NAME[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
