"""The software versions that a run's results depend on."""

import platform
import shutil
import subprocess
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

from lowres.version import __version__

_CORE_PACKAGES = (
    "torch fairseq-fixed sentencepiece ctranslate2 sacrebleu nltk indic-nlp-library numpy".split()
)


def get_package_versions(extra_packages: Sequence[str] = ()) -> dict[str, str]:
    """Return the versions of lowres, Python, the core dependencies and `extra_packages`."""
    versions = {"lowres": __version__, "python": platform.python_version()}
    checkout = Path(__file__).parents[2]
    if (checkout / ".git").exists() and shutil.which("git"):
        command = ["git", "describe", "--always", "--dirty", "--abbrev=12"]
        process = subprocess.run(command, cwd=checkout, capture_output=True, text=True)
        versions["commit"] = process.stdout.strip()
    return versions | {name: metadata.version(name) for name in (*_CORE_PACKAGES, *extra_packages)}
