"""Segment n is row n of the file's data, or the file is refused."""

import random

import openpyxl
import pytest
from sample_pairs import ENGLISH_LINES, KHASI_LINES, PAIRS, SENTENCE_PAIRS, SENTENCES
from support import write_text_lines
from table_writers import write_grid, write_records, write_workbook, write_zip

from lowres import LowresError
from lowres.languages import ENGLISH, Direction, find_language
from lowres.readers import find_test_sources, read_segments

KHASI = find_language("kha")
GRID_SUFFIXES = [".xlsx", ".xls", ".ods", ".csv", ".tsv"]
RECORD_SUFFIXES = [".json", ".jsonl", ".parquet", ".tmx"]
HEADERS = [
    "English",
    "Content",
    "ENG_TXT",
    "Meitei Sentences",
    "Sentences to translate",
    "Source sentence (English)",
    "Text to be translated into Khasi",
    "srcText",
    "News sentences",
    "Test data (do not edit)",
    "Input:",
]
TITLES = ["Test set for the shared task", "Department of Linguistics", "Return it by 5 May."]
# Inner segments that resemble headers, titles or missing values.
UNUSUAL_SEGMENTS = ["", "", "English", "Good morning", "2026", "NA", "Floods hit the capital"]


def to_rows(cells):
    return [(cell,) for cell in cells]


def find_english_source(path, **options):
    return find_test_sources(path, [KHASI], **options)[Direction(ENGLISH, KHASI)]


def generate_segments(generator):
    inner_segments = generator.choices(SENTENCES * 4 + UNUSUAL_SEGMENTS, k=generator.randint(3, 30))
    return [generator.choice(SENTENCES), *inner_segments, generator.choice(SENTENCES)]


def generate_grid(generator, segments):
    """Return the rows of a random layout of `segments`, and how many are above the first."""
    has_serial_numbers = generator.random() < 0.4
    rows = list(enumerate(segments, 1)) if has_serial_numbers else to_rows(segments)
    preamble = []
    if generator.random() < 0.8:
        if generator.random() < 0.5:
            preamble += [(generator.choice(TITLES),), ()]
        serial_label = generator.choice(["Sl. No.", "S.No.", "#", "", "id"])
        label = generator.choice(HEADERS)
        preamble.append((serial_label, label) if has_serial_numbers else (label,))
    return [*preamble, *rows, *[("",)] * generator.randint(0, 2)], len(preamble)


@pytest.mark.parametrize("suffix", GRID_SUFFIXES)
def test_random_grids_stay_aligned(tmp_path, suffix):
    generator = random.Random(suffix)
    for _ in range(40):
        segments = generate_segments(generator)
        rows, header_rows = generate_grid(generator, segments)
        path = write_grid(tmp_path / f"en-kha{suffix}", rows)
        assert read_segments(path, ENGLISH, header_rows) == segments, rows
        if not header_rows and "English" in segments[:4]:
            continue  # Ambiguous: a header below an instruction looks the same.
        source = find_english_source(path)
        assert list(source.lines()) == segments, rows
        assert (source.first_row, source.last_row) == (header_rows + 1, header_rows + len(segments))


@pytest.mark.parametrize("suffix", RECORD_SUFFIXES)
def test_random_records_stay_aligned(tmp_path, suffix):
    generator = random.Random(suffix)
    for _ in range(20):
        segments = [generator.choice(UNUSUAL_SEGMENTS), *generate_segments(generator)]
        path = write_records(tmp_path / f"en-kha{suffix}", [{"en": text} for text in segments])
        assert read_segments(path, ENGLISH) == segments
        assert list(find_english_source(path).lines()) == segments


@pytest.mark.parametrize(
    "first_cell", ["Vakya", "Good morning", "Heavy rain floods the capital", "Status", "Text."]
)
def test_ambiguous_first_row_is_refused_until_header_rows_is_set(tmp_path, first_cell):
    path = write_grid(tmp_path / "en-kha.xlsx", to_rows([first_cell, *SENTENCES]))
    with pytest.raises(LowresError, match="row 1 .*--header-rows 0 .*--header-rows 1 "):
        find_english_source(path)
    assert list(find_english_source(path, header_rows=0).lines()) == [first_cell, *SENTENCES]
    assert read_segments(path, header_rows=1) == SENTENCES


@pytest.mark.parametrize(
    "preamble",
    [
        ["English", ""],
        ["Source", "English"],
        ["Test set", "", "Vakya"],
        ["Final report"],
        ["Please translate every line below and send it back by Friday.", ""],
        ["Do not change the order of the rows.", "", "Vakya"],
        ["Shared Task on Low-Resource Indic Language Translation at the Eleventh Conference on MT"],
    ],
)
def test_ambiguous_preamble_is_refused(tmp_path, preamble):
    path = write_grid(tmp_path / "a.xlsx", to_rows([*preamble, *SENTENCES]))
    with pytest.raises(LowresError, match="--header-rows"):
        read_segments(path)


@pytest.mark.parametrize(
    "segments",
    [
        ["Thank you.", *SENTENCES],
        [SENTENCES[0], "", *SENTENCES[1:]],
        ["Good morning", "Thank you", "See you soon", "Water", "How are you?"],
        ["Floods hit the capital", *SENTENCES, "Schools close for a week"],
    ],
)
def test_first_row_like_the_rest_is_a_segment(tmp_path, segments):
    assert read_segments(write_grid(tmp_path / "a.xlsx", to_rows(segments))) == segments


def test_title_directly_above_the_header_and_total_row_are_skipped(tmp_path):
    rows = to_rows(["Released by the institute", "English", *SENTENCES])
    assert read_segments(write_grid(tmp_path / "a.csv", rows)) == SENTENCES
    rows = [("No.", "English"), *enumerate(SENTENCES, 1), ("Total", 5)]
    assert read_segments(write_grid(tmp_path / "a.csv", rows)) == SENTENCES


def test_bold_first_row_is_a_header(tmp_path):
    path = write_grid(tmp_path / "a.xlsx", to_rows(["Vakya", *SENTENCES]))
    book = openpyxl.load_workbook(path)
    book["Sheet1"]["A1"].font = openpyxl.styles.Font(bold=True)
    book.save(path)
    assert read_segments(path) == SENTENCES


def test_source_reports_its_span_and_skipped_rows(tmp_path):
    rows = [("Test set",), (), ("No.", "English"), *enumerate(SENTENCES, 1), (), ("", "The end.")]
    source = find_english_source(write_grid(tmp_path / "en-kha.xlsx", rows))
    assert (source.first_row, source.last_row) == (4, 8)
    assert (source.raw_first_row, source.raw_last_row) == (1, 10)
    assert source.skipped_rows == [(1, "Test set"), (3, "No. | English"), (10, "The end.")]
    assert source.serial_count == 5


@pytest.mark.parametrize("title", ["Read me", "Sheet2"])
@pytest.mark.parametrize("header", [[], ["English"]])
def test_notes_sheet_is_skipped_and_named(tmp_path, caplog, title, header):
    sheets = {
        title: to_rows(["Please send the files by the end of May."]),
        "Sheet1": to_rows([*header, *SENTENCES]),
    }
    path = write_workbook(tmp_path / "en-kha.xlsx", sheets)
    assert read_segments(path, ENGLISH) == SENTENCES
    assert list(find_english_source(path).lines()) == SENTENCES
    assert f"sheet {title!r} (notes)" in caplog.text


def test_single_column_csv_keeps_its_commas(tmp_path):
    lines = [ENGLISH_LINES[0], "Yes, it is.", "No, it is not."]
    assert read_segments(write_text_lines(tmp_path / "a.csv", lines)) == lines


def test_segment_split_at_unquoted_comma_is_refused(tmp_path):
    lines = ["id,text", *(f"{number},{text}" for number, text in enumerate(SENTENCES[::-1]))]
    with pytest.raises(LowresError, match="3 fields where 2"):
        read_segments(write_text_lines(tmp_path / "a.csv", lines))


def test_language_selects_the_column(tmp_path):
    path = write_grid(tmp_path / "a.xlsx", [pair[::-1] for pair in PAIRS])
    assert read_segments(path, ENGLISH) == ENGLISH_LINES
    assert read_segments(path, KHASI) == KHASI_LINES


def test_category_column_is_not_a_source(tmp_path):
    path = write_grid(tmp_path / "en-kha.csv", [("news", sentence) for sentence in SENTENCES])
    assert list(find_english_source(path).lines()) == SENTENCES


def test_sources_from_a_zip_or_a_workbook(tmp_path):
    khasi_sentences = [khasi for _, khasi in SENTENCE_PAIRS]
    members = {
        "set/Category-1/Khasi/en-kha.txt": SENTENCES,
        "set/Category-1/Khasi/kha-en.txt": khasi_sentences,
        "set/notes.txt": ["Please send the files by the end of May."],
    }
    sheets = {
        "English to Khasi": to_rows(SENTENCES),
        "kha-en": to_rows(["Khasi", *khasi_sentences]),
    }
    workbook_path = write_workbook(tmp_path / "b.xlsx", sheets)
    for path in (write_zip(tmp_path / "a.zip", members), workbook_path):
        sources = find_test_sources(path, [find_language("lus")])
        assert {str(direction): list(text.lines()) for direction, text in sources.items()} == {
            "en-kha": SENTENCES,
            "kha-en": khasi_sentences,
        }
    assert read_segments(workbook_path, KHASI) == khasi_sentences


def test_markup_is_not_read_as_lines(tmp_path):
    with pytest.raises(LowresError, match="Cannot read .*a.xliff"):
        read_segments(write_text_lines(tmp_path / "a.xliff", ["<xliff/>"]))


def test_column_name_above_a_word_list_is_ambiguous(tmp_path):
    path = write_grid(tmp_path / "a.csv", to_rows(["sentence", "seven", "sheep", "shirt"]))
    with pytest.raises(LowresError, match="--header-rows"):
        read_segments(path)


def test_space_after_the_delimiter_separates_languages(tmp_path):
    lines = [", ".join(pair) for pair in SENTENCE_PAIRS[2:]]
    assert read_segments(write_text_lines(tmp_path / "a.csv", lines), ENGLISH) == SENTENCES[2:]


def test_markdown_fence_is_not_a_row(tmp_path):
    path = write_text_lines(tmp_path / "a.tsv", ["```tsv", "English", *SENTENCES, "```"])
    assert read_segments(path) == SENTENCES
