"""Choosing a document's translator by its suffix. Each format's library is imported on use."""

from pathlib import Path

from lowres.documents.inline import TranslateLines
from lowres.documents.spreadsheets import SPREADSHEET_SUFFIXES, translate_spreadsheet
from lowres.languages import Direction
from lowres.readers.input_files import decode_lines
from lowres.utils.errors import LowresError

DOCUMENT_SUFFIXES = (*SPREADSHEET_SUFFIXES, ".docx", ".srt", ".html", ".htm")
TEXT_SUFFIXES = (".txt",)


def require_supported_type(path: Path) -> None:
    """Raise LowresError, listing the supported types, unless `path` has the suffix of one."""
    suffixes = (*DOCUMENT_SUFFIXES, *TEXT_SUFFIXES)
    if path.suffix.lower() not in suffixes:
        raise LowresError(
            f"Cannot translate {path.name} as a document. Supported types: {', '.join(suffixes)}."
        )


def _read_text_lines(path: Path) -> list[str]:
    with path.open("rb") as file:
        return list(decode_lines(file, path.name))


def translate_document(
    source: Path,
    destination: Path,
    direction: Direction,
    translate: TranslateLines,
    header_rows: int | None = None,
) -> None:
    """Write a translated copy of `source` to `destination`, in the format of `source`.

    `translate` maps lines to their translations. `header_rows` applies to spreadsheets.
    """
    require_supported_type(source)
    match source.suffix.lower():
        case suffix if suffix in SPREADSHEET_SUFFIXES:
            translate_spreadsheet(source, destination, direction, translate, header_rows)
        case ".docx":
            from lowres.documents.word import translate_docx

            translate_docx(source, destination, translate)
        case ".html" | ".htm":
            from lowres.documents.html import translate_html

            page = translate_html(source.read_bytes(), direction.target, translate)
            destination.write_text(page, encoding="utf-8")
        case ".srt":
            from lowres.documents.subtitles import translate_srt

            subtitles = translate_srt(_read_text_lines(source), translate)
            destination.write_text(subtitles, encoding="utf-8")
        case ".txt":
            text = "".join(f"{line}\n" for line in translate(_read_text_lines(source)))
            destination.write_text(text, encoding="utf-8")
