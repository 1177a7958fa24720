"""The bodies of LibreTranslate requests, which are JSON or form fields."""

import json
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, StringConstraints, field_validator, model_validator

from lowres.server import limits

LanguageName = Annotated[str, StringConstraints(max_length=50)]
Phrase = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500)]
Correction = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True, min_length=1, max_length=limits.MAX_CORRECTION_CHARACTERS
    ),
]


class TextRequest(BaseModel):
    """`POST /detect`."""

    q: str | list[str]

    @property
    def texts(self) -> list[str]:
        return [self.q] if isinstance(self.q, str) else self.q

    @model_validator(mode="after")
    def _validate_size(self) -> Self:
        if sum(map(len, self.texts)) > limits.MAX_REQUEST_CHARACTERS:
            raise ValueError(f"q has more than {limits.MAX_REQUEST_CHARACTERS:,} characters")
        if sum(text.count("\n") + 1 for text in self.texts) > limits.MAX_REQUEST_LINES:
            raise ValueError(f"q has more than {limits.MAX_REQUEST_LINES:,} lines")
        return self


class DirectionRequest(BaseModel):
    """The text fields of `POST /translate_file`."""

    source: LanguageName
    target: LanguageName


class TranslateRequest(TextRequest, DirectionRequest):
    """`POST /translate`."""

    format: Literal["text", "html"] = "text"
    alternatives: int = Field(default=0, ge=0, le=limits.MAX_ALTERNATIVES)
    glossary: dict[Phrase, Phrase] = Field(default={}, max_length=limits.MAX_GLOSSARY_ENTRIES)

    @field_validator("glossary", mode="before")
    @classmethod
    def _parse_glossary(cls, value: object) -> object:
        return json.loads(value) if isinstance(value, str) else value


class SuggestRequest(DirectionRequest):
    """`POST /suggest`: `s` is the corrected translation of `q`."""

    q: Correction
    s: Correction
