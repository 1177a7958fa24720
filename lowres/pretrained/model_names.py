"""The names of pretrained models, and the name of each direction's model."""

import re
from pathlib import Path

from lowres.config.sections import PretrainedModelConfig
from lowres.languages import ENGLISH, Direction
from lowres.utils.errors import LowresError

# Each matches the source and the target in the last component of a name.
_DIRECTION_PATTERNS = (
    re.compile(r"(?<![a-z])(?P<source>en|indic)-(?P<target>en|indic)(?![a-z])"),
    # As in opus-mt-en-ga, opus-mt-tc-big-en-fi and opus-mt-tc-bible-big-cel-deu_eng_fra_por_spa.
    re.compile(
        r"opus[-_](?:mt|tatoeba)(?:[-_](?:tc|bible|big|base|small|tiny|synthetic))*+[-_]"
        r"(?P<source>\w+)-(?P<target>\w+)"
    ),
)


def get_public_name(name: str) -> str:
    """Return a Hub `name` unchanged, and only the last component of an absolute path."""
    path = Path(name)
    return path.name if path.is_absolute() else name


def get_model_name(settings: PretrainedModelConfig, direction: Direction) -> str:
    """Return the Hub name or directory of the model that `direction` starts from.

    IndicTrans2 and OPUS-MT have one model per direction, and either name determines both.
    """
    if not settings.name:
        raise LowresError("This recipe adapts a pretrained model. Name it with --model (MODEL=).")
    into_english = direction.target == ENGLISH
    if into_english and settings.into_english:
        return settings.into_english
    name = settings.name
    subdirectory = Path(name, "indic-en" if into_english else "en-indic").expanduser()
    if subdirectory.is_dir():
        return str(subdirectory)
    if settings.kind != "translator":
        return name
    stripped_name = name.rstrip("/")
    for pattern in _DIRECTION_PATTERNS:
        if match := pattern.search(stripped_name, stripped_name.rfind("/") + 1):
            source, target = match.group("source", "target")
            if source == target == "indic":
                raise LowresError(
                    f"{name} translates only between Indic languages. Use the en-indic model."
                )
            english_code, foreign_code = (target, source) if into_english else (source, target)
            if _includes_english(foreign_code) and not _includes_english(english_code):
                prefix = stripped_name[: match.start("source")]
                return f"{prefix}{target}-{source}{stripped_name[match.end() :]}"
            return stripped_name
    return name


def _includes_english(codes: str) -> bool:
    """`codes` is a language code, or several joined by underscores."""
    return not {"en", "eng"}.isdisjoint(codes.split("_"))
