"""The JSON records in which `lowres serve` stores corrected translations.

A record has the source under its language code, then the translation, and `"origin": "correction"`.
"""

from lowres.languages import ENGLISH, Language, normalize_name
from lowres.readers.corpus import ParallelText
from lowres.readers.input_files import InputFile
from lowres.readers.limits import MAX_CELLS, MAX_TABLE_CHARACTERS
from lowres.readers.records import decode_json_values
from lowres.readers.sheet import read_table_text
from lowres.readers.table import clean_cell

CORRECTION_ORIGIN = "correction"
_SUFFIXES = (".jsonl", ".ndjson", ".json")


def read_corrections(file: InputFile, language: Language) -> ParallelText | None:
    """Return the pairs of `file` in `language` as external training data.

    Returns None unless some record of `file`, in any language, is a correction.
    """
    if file.suffix not in _SUFFIXES:
        return None
    content = read_table_text(file, MAX_CELLS, MAX_TABLE_CHARACTERS)
    if f'"{CORRECTION_ORIGIN}"' not in content:
        return None
    values = list(decode_json_values(content, str(file)))
    if len(values) == 1 and isinstance(array := values[0][1], list):
        values = list(enumerate(array, 1))
    records = [(number, value) for number, value in values if isinstance(value, dict)]
    if not any(record.get("origin") == CORRECTION_ORIGIN for _, record in records):
        return None

    text = ParallelText(str(file), "train", [file], [], [], [], is_external=True)
    for line_number, record in records:
        cells_by_side = {
            side_index: clean_cell(cell.encode(errors="replace").decode())
            for key, cell in record.items()
            for side_index, side in enumerate((ENGLISH, language))
            if isinstance(cell, str) and normalize_name(key) in side.spellings
        }
        if len(cells_by_side) < 2:
            continue
        text.line_numbers.append(line_number)
        text.english.append(cells_by_side[0])
        text.foreign.append(cells_by_side[1])
        if record.get("origin") == CORRECTION_ORIGIN:
            text.correction_source_sides[line_number] = next(iter(cells_by_side))
    return text
