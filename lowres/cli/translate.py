"""The `translate` command."""

import io
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from lowres.cli.options import Base, HeaderRows, RunDirectory, make_example
from lowres.utils.errors import LowresError

if TYPE_CHECKING:
    from lowres.translator import TranslationResult

app = typer.Typer()

_STDIN_BUFFER_BYTES = 1 << 20
_LINE_SEPARATOR_ESCAPES = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


@app.command(epilog=make_example("lowres translate runs/lus --to lus english.txt"))
def translate(
    run: RunDirectory,
    to: Annotated[str, Option(metavar="LANGUAGE", help="The target language.")],
    file: Annotated[
        Path | None, Argument(metavar="[FILE]", help="The source text. Default: standard input.")
    ] = None,
    source: Annotated[
        str | None,
        Option(
            "--from",
            metavar="LANGUAGE",
            help="The source language; needed only into English, in a multilingual run.",
        ),
    ] = None,
    spelling: Annotated[
        Literal["valid", "natural"],
        Option(help="The orthography of the validation references, or natural orthography."),
    ] = "valid",
    beam: Annotated[int | None, Option(help="The beam size. Default: the recipe's.")] = None,
    sample: Annotated[
        bool, Option("--sample", help="Use top-k sampling, as back-translation does.")
    ] = False,
    rerank: Annotated[
        Literal["none", "reverse", "mbr"] | None,
        Option(help="Noisy channel (reverse) or minimum Bayes risk. Default: the recipe's."),
    ] = None,
    ensemble_runs: Annotated[
        list[Path] | None,
        Option("--with", metavar="RUN", help="Form an ensemble with this run. Repeatable."),
    ] = None,
    base: Base = False,
    shots: Annotated[
        int | None, Option(help="The number of examples in a language model's prompt.")
    ] = None,
    header_rows: HeaderRows = None,
    glossary: Annotated[
        Path | None, Option(metavar="PATH", help="A table of phrases and required translations.")
    ] = None,
    nbest: Annotated[
        int | None,
        Option(min=1, help="Print up to this many hypotheses per line, as line, score and text."),
    ] = None,
    as_json: Annotated[
        bool, Option("--json", help="Print JSON Lines, with confidence and scored hypotheses.")
    ] = False,
    output_path: Annotated[
        Path | None,
        Option("--out", metavar="FILE", help="Write to this file. A document retains its format."),
    ] = None,
) -> None:
    """Translate line for line, to standard output or a file."""
    from lowres.decoding.batching import read_available_batches
    from lowres.readers import stream_segments
    from lowres.translator import TranslateKeywords, Translator, load_glossary
    from lowres.utils.outputs import OutputDirectory

    input_path = file if str(file) != "-" else None
    is_document = False
    if output_path:
        outputs = OutputDirectory(output_path.parent)
        outputs.require_writable([output_path.name], filter(None, [input_path, glossary]))
        is_document = not (nbest or as_json) and _is_document_output(input_path, output_path)
    translator = Translator(run, *(ensemble_runs or []), base=base, shots=shots)
    direction = translator.direction(to, source)
    keywords = TranslateKeywords(
        source=source,
        spelling=spelling,
        beam=beam,
        sample=sample,
        rerank=rerank,
        glossary=load_glossary(glossary, direction) if glossary else None,
    )
    translate_batch = partial(translator.translate, to=to, **keywords)
    translate_batch([])  # Report a bad option before waiting for input.

    def generate_output() -> Iterator[str]:
        lines = stream_segments(input_path or _open_standard_input(), direction.source, header_rows)
        line_count = 0
        for batch in read_available_batches(lines):
            if nbest or as_json:
                results = translator.translate_nbest(batch, to, nbest=nbest or 1, **keywords)
                rows = _format_results(results, line_count + 1, as_json)
            else:
                rows = translate_batch(batch)
            line_count += len(batch)
            yield "".join(f"{row}\n" for row in rows)

    if not output_path:
        for text in generate_output():
            print(text, end="", flush=True)
        return
    with outputs.write(output_path.name) as temporary_path:
        if input_path and is_document:
            from lowres.documents import translate_document

            translate_document(input_path, temporary_path, direction, translate_batch, header_rows)
        else:
            with temporary_path.open("w", encoding="utf-8", newline="\n") as output_file:
                output_file.writelines(generate_output())


def _is_document_output(input_path: Path | None, output_path: Path) -> bool:
    """Return whether `output_path` is to have the format of `input_path`, rather than plain text.

    Raises LowresError if its suffix names a format that cannot be written from that input.
    """
    import zipfile

    from lowres.documents import DOCUMENT_SUFFIXES, require_supported_type
    from lowres.readers.input_files import UNREADABLE
    from lowres.readers.tables import TABLES

    input_suffix = input_path.suffix.lower() if input_path else ""
    output_suffix = output_path.suffix.lower()
    if input_suffix == output_suffix and input_suffix in DOCUMENT_SUFFIXES:
        return True
    if input_path and input_suffix not in TABLES:
        # Most office formats, such as .pptx, are zip archives.
        is_archive = input_path.is_file() and zipfile.is_zipfile(input_path)
        if is_archive or input_suffix in (*UNREADABLE, *DOCUMENT_SUFFIXES):
            require_supported_type(input_path)
            raise LowresError(f"--out must end in {input_suffix}, as {input_path.name} does.")
    if output_suffix in (*DOCUMENT_SUFFIXES, *TABLES, *UNREADABLE):
        require_supported_type(output_path)
        raise LowresError(f"--out {output_path.name} needs a FILE that ends in {output_suffix}.")
    return False


def _format_results(
    results: Sequence["TranslationResult"], first_line_number: int, as_json: bool
) -> list[str]:
    """Return one JSON object per result, or one tab-separated row per hypothesis."""
    if as_json:
        # A source may contain U+2028 and the like, at which some readers split lines.
        rows = (json.dumps(asdict(result), ensure_ascii=False) for result in results)
        return [row.translate(_LINE_SEPARATOR_ESCAPES) for row in rows]
    return [
        f"{line_number}\t{hypothesis.score:.4f}\t{hypothesis.text}"
        for line_number, result in enumerate(results, first_line_number)
        for hypothesis in result.hypotheses
    ]


def _open_standard_input() -> io.BufferedReader:
    """Duplicate standard input: Python aborts at exit if a thread is still reading `sys.stdin`."""
    return io.BufferedReader(io.FileIO(os.dup(0)), _STDIN_BUFFER_BYTES)
