"""Translating SubRip subtitles."""

import re
from collections.abc import Iterable

import srt

from lowres.documents.inline import TranslateLines
from lowres.utils.errors import LowresError

# Leading and trailing formatting, such as `{\an8}<i>`, and the dash that marks a speaker.
_FORMATTING = r"(?:\{\\[^{}]*\}|<[^<>]*>)"
_SPEAKER_DASH = re.compile(rf"{_FORMATTING}*[-–—](?!\d)\s*")
_POSITION = re.compile(r"(?:\{\\[^{}]*\})*")
_WORD = re.compile(r"(?:<[^<>]*>|\S)+")


def _split_utterances(content: str) -> list[list[str]]:
    """Group the lines of a cue by speaker, since one sentence may be wrapped over several."""
    utterances: list[list[str]] = []
    for line in content.splitlines():
        if not utterances or _SPEAKER_DASH.match(line):
            utterances.append([])
        utterances[-1].append(line)
    return utterances


def _wrap_text(text: str, line_count: int) -> str:
    """Break `text` between words into at most `line_count` lines of similar length."""
    lines: dict[int, list[str]] = {}
    for word in _WORD.finditer(text):
        line_index = (word.start() + word.end()) * line_count // (2 * len(text))
        lines.setdefault(line_index, []).append(word[0])
    return "\n".join(" ".join(words) for words in lines.values())


def translate_srt(lines: Iterable[str], translate: TranslateLines) -> str:
    """Return the SubRip file `lines` translated, with its numbering, timing and tags unchanged."""
    try:
        cues = list(srt.parse("\n".join(lines) + "\n"))
    except (srt.SRTParseError, srt.TimestampParseError) as error:
        raise LowresError(f"Cannot read the subtitles as SubRip: {str(error)[:200]}") from None
    cue_indices = []
    prefixes = []
    line_counts = []
    sources = []
    for cue_index, cue in enumerate(cues):
        for utterance in _split_utterances(cue.content):
            text = " ".join(utterance)
            match = _SPEAKER_DASH.match(text) or _POSITION.match(text)
            prefix = match[0] if match else ""
            cue_indices.append(cue_index)
            prefixes.append(prefix)
            line_counts.append(len(utterance))
            sources.append(text.removeprefix(prefix))
    contents: list[list[str]] = [[] for _ in cues]
    for cue_index, prefix, line_count, translation in zip(
        cue_indices, prefixes, line_counts, translate(sources), strict=True
    ):
        contents[cue_index].append(prefix + _wrap_text(translation, line_count))
    for cue, utterances in zip(cues, contents, strict=True):
        cue.content = "\n".join(utterances)
    return srt.compose(cues, reindex=False)
