"""Packing the installed lowres as a wheel that requires only the libraries of translation."""

import shutil
import subprocess
import sys
import tempfile
from importlib import metadata, resources
from pathlib import Path

from lowres.config.loader import get_resource_directory
from lowres.version import __version__

# What `translate` and `serve` import for a model trained from scratch, on a CPU.
_RUNTIME_DISTRIBUTIONS = """
    babel beautifulsoup4 ctranslate2 fastapi filelock joblib lxml numpy openpyxl pandas pydantic
    python-docx python-multipart pyyaml rapidfuzz regex sacrebleu sentencepiece srt typer uvicorn
    xlrd
""".split()
_VERSION = f"{__version__}+bundle"
_METADATA_FILES = {
    "WHEEL": "Wheel-Version: 1.0\nGenerator: lowres\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    "METADATA": f"Metadata-Version: 2.1\nName: lowres\nVersion: {_VERSION}\n",
    "entry_points.txt": "[console_scripts]\nlowres = lowres.cli:main\n",
}


def list_runtime_requirements() -> list[str]:
    """Return the runtime's libraries, pinned to the installed versions."""
    return [f"{name}=={metadata.version(name)}" for name in _RUNTIME_DISTRIBUTIONS]


def write_runtime_wheel(directory: Path) -> Path:
    """Write the wheel in `directory`, and return its path.

    The Indic NLP Library is copied into it, because its own wheel requires Sphinx.
    """
    ignored = shutil.ignore_patterns("__pycache__")
    with tempfile.TemporaryDirectory() as temporary_directory:
        root = Path(temporary_directory)
        for package in ("lowres", "indicnlp"):
            shutil.copytree(str(resources.files(package)), root / package, ignore=ignored)
        recipes = get_resource_directory("recipes")
        shutil.copytree(recipes, root / "lowres/recipes", ignore=ignored, dirs_exist_ok=True)
        (root / "indicnlp/LICENSE").write_text(
            metadata.distribution("indic-nlp-library").read_text("LICENSE") or "", encoding="utf-8"
        )
        dist_info = root / f"lowres-{_VERSION}.dist-info"
        dist_info.mkdir()
        for name, text in _METADATA_FILES.items():
            (dist_info / name).write_text(text, encoding="utf-8")
        command = [sys.executable, "-m", "wheel", "pack", str(root), "--dest-dir", str(directory)]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return next(directory.glob("lowres-*.whl"))
