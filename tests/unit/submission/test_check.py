import random

import openpyxl
import pytest
from support import run_cli, write_text_lines

from lowres import LowresError
from lowres.experiments.demo_corpus import generate_sentence_pair
from lowres.languages import find_language, get_directions
from lowres.submission.build import check_submission_inputs
from lowres.submission.findings import has_error
from lowres.submission.heuristics import detect_anomalies, detect_unsupported_words
from lowres.submission.line_alignment import find_misaligned_lines
from lowres.submission.validation import check_submission

NAME = "Demo_primary_en_to_demo.txt"
MIZO = find_language("lus")
EN_LUS = get_directions(MIZO)[0]
_RNG = random.Random(0)
SOURCES, OUTPUTS = map(list, zip(*(generate_sentence_pair(_RNG) for _ in range(200)), strict=True))


@pytest.fixture
def tests_directory(tmp_path):
    return write_text_lines(tmp_path / "tests/en-demo.txt", SOURCES).parent


def list_messages(findings, level):
    return "\n".join(finding.message for finding in findings if finding.level == level)


@pytest.mark.parametrize("kind", ["primary", "contrastive", "contrastive1", "contrastive2"])
def test_a_correct_file_passes(tests_directory, tmp_path, kind):
    path = write_text_lines(tmp_path / f"A_B_{kind}_en_to_demo.txt", OUTPUTS)
    assert check_submission(path, tests_directory) == []


@pytest.mark.parametrize(
    ("message", "name", "lines", "options"),
    [
        ("name", "Demo_best_en_to_demo.txt", OUTPUTS, {}),
        ("no direction", "Demo_primary_en_to_lus.txt", OUTPUTS, {}),
        ("several teams", "Acme_primary_en_to_demo.txt", OUTPUTS, {}),
        ("3 contrastive files", "Demo_contrastive_en_to_demo.txt", OUTPUTS, {}),
        ("line count", NAME, OUTPUTS[:-1], {}),
        ("not UTF-8", NAME, OUTPUTS, {"encoding": "utf-16"}),
        ("byte-order mark", NAME, OUTPUTS, {"encoding": "utf-8-sig"}),
        ("carriage returns", NAME, OUTPUTS, {"end": "\r\n"}),
        ("empty lines: 5", NAME, [*OUTPUTS[:4], " ", *OUTPUTS[5:]], {}),
    ],
)
def test_a_format_error_fails_the_check(tests_directory, tmp_path, message, name, lines, options):
    for kind in ("contrastive1", "contrastive2"):
        write_text_lines(tmp_path / f"out/Demo_{kind}_en_to_demo.txt", OUTPUTS)
    write_text_lines(tmp_path / "out" / name, lines, **options)
    assert message in list_messages(check_submission(tmp_path / "out", tests_directory), "FAULT")


def replace_first_output(line):
    return [line, *OUTPUTS[1:]]


LEFTOVERS = [
    "▁",
    "<2demo>",
    "<ID1>",
    "[ID 2]",
    "<आइ. डि. 1>",
    "<আই দি1>",
    "<আই. ডি. ১>",
    "< ꯑꯥꯏꯗꯤ 1 >",
]


@pytest.mark.parametrize(
    ("message", "lines"),
    [
        *(("leftover", replace_first_output(f"{token} {OUTPUTS[0]}")) for token in LEFTOVERS),
        ("wrong script", replace_first_output("यह वाक्य किसी दूसरी लिपि में लिखा गया है और लंबा है")),
        ("copied source", replace_first_output(SOURCES[0])),
        ("loops", replace_first_output(OUTPUTS[0] + " কক খখ" * 4)),
        ("1 line(s) early", OUTPUTS[1:] + OUTPUTS[:1]),
        ("1 line(s) late", OUTPUTS[:140] + OUTPUTS[139:-1]),
        ("out of order", random.Random(0).sample(OUTPUTS, len(OUTPUTS))),
        ("out of order", OUTPUTS[1:46] + random.Random(0).sample(OUTPUTS, 155)),
        ("out of order", sorted(OUTPUTS, key=len)),
    ],
)
def test_a_heuristic_warns_but_does_not_block(tests_directory, tmp_path, message, lines):
    findings = check_submission(write_text_lines(tmp_path / NAME, lines), tests_directory)
    assert message in list_messages(findings, "WARNING")
    assert not has_error(findings)


@pytest.mark.parametrize("seed", range(10))
def test_repeated_blocks_of_lines_are_not_a_shift(seed):
    rng = random.Random(seed)
    block = rng.sample(range(200), rng.randrange(3, 12))
    indices = [*range(rng.choice([0, 60])), *block * 8]
    # Outputs of random lengths, so that some offset fits the block by chance.
    outputs = [
        "ক" * rng.randrange(20, 60) if index in block else line
        for index, line in enumerate(OUTPUTS)
    ]
    sources = [f"{SOURCES[index]}{' too' * rng.randrange(2)}" for index in indices]
    assert find_misaligned_lines(sources, [outputs[index] for index in indices]) == {}


@pytest.mark.parametrize("seed", range(10))
def test_a_shifted_range_is_located(seed):
    rng = random.Random(seed)
    start = rng.randrange(100)
    offset = rng.choice([-3, -2, -1, 1, 2, 3])
    outputs = list(OUTPUTS)
    for index in range(start, start + 90):
        outputs[index + offset] = OUTPUTS[index]
    line_numbers = find_misaligned_lines(SOURCES, outputs)
    assert list(line_numbers) == [offset]
    assert len(set(line_numbers[offset]) ^ set(range(start + 1, start + 91))) < 30


@pytest.mark.parametrize(
    ("expression", "altered"),
    [
        ("-5", "5"),
        ("5", "-5"),
        (".5", "5"),
        ("3.5", "5.3"),
        ("15%", "15"),
        ("₹200", "200"),
        ("2021-22", "22 2021"),
        ("COVID-19", "19 COVID"),
        ("John.Smith@example.org", "Smith@example.org"),
        ("{name}", "name"),
        ("<b>", "b"),
    ],
)
def test_an_altered_expression_is_named(expression, altered):
    sources = [f"It was {expression} there."]
    [anomaly] = detect_anomalies(sources, [f"Chutah {altered} a ni."], EN_LUS)
    assert anomaly.is_alarming
    assert expression in anomaly.examples
    assert detect_anomalies(sources, [f"Chutah {expression} a ni."], EN_LUS) == []


def test_digit_script_and_grouping_do_not_alter_a_number():
    sources = ["It was 1,500 and 15% there."]
    assert detect_anomalies(sources, ["Chutah 1500 leh ১৫% a ni."], EN_LUS) == []


def test_numbers_and_direction_in_a_latin_script_language(tmp_path):
    sources = [f"The team of the village won {n} games in the year." for n in (12, 34, 56, 78)]
    mizo = ["Vawi ৩৪ an chak.", "Vawi 12 an chak.", "Vawi ৫৬ an chak.", "An chak."]
    untranslated = ["Anni chuan kum khatah vawi tam tak an chak tawh a ni."] * 4
    write_text_lines(tmp_path / "tests/en-lus.txt", sources)
    write_text_lines(tmp_path / "tests/lus-en.txt", ["Khua team chuan an chak a ni."] * 4)
    write_text_lines(tmp_path / "out/T_primary_en_to_lus.txt", mizo)
    write_text_lines(tmp_path / "out/T_primary_lus_to_en.txt", untranslated)
    report = "\n".join(map(str, check_submission(tmp_path / "out", tmp_path / "tests")))
    assert "lost numbers (3 of 4 lines: 1-2, 4)" in report
    assert "nearby line (2 of 4 lines: 1-2)" in report
    assert "lus_to_en.txt: wrong script or direction: not English" in report


def test_a_number_spelled_out_in_english_is_not_lost():
    sources = ["Ui 3 ka nei.", "Ui 4 ka nei."]
    outputs = ["Three dogs are mine.", "I have five dogs."]
    [anomaly] = detect_anomalies(sources, outputs, get_directions(MIZO)[1])
    assert (anomaly.description, anomaly.line_numbers) == ("lost numbers", [2])


def test_only_a_recurring_unsupported_word_is_reported():
    outputs = [f"Lord word{index}" if index % 10 == 0 else f"word{index}" for index in range(200)]
    [anomaly] = detect_unsupported_words(SOURCES, outputs, lambda _, output: output.split())
    assert anomaly.examples == ["lord (20 lines)"]
    assert anomaly.line_numbers == list(range(1, 200, 10))


def write_workbook(path, rows):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    workbook.save(path)
    return path


@pytest.mark.parametrize(
    ("header_rows", "message"),
    [(0, 'first segment looks like a header: "English"'), (2, "row 2 was skipped, but looks like")],
)
def test_a_misread_sheet_is_a_warning_although_the_counts_agree(tmp_path, header_rows, message):
    rows = [["English"], *([line] for line in SOURCES[:8])]
    workbook = write_workbook(tmp_path / "en-demo.xlsx", rows)
    path = write_text_lines(tmp_path / NAME, ["ক", *OUTPUTS[:8]][header_rows:])
    findings = check_submission(path, workbook, header_rows)
    assert message in list_messages(findings, "WARNING")
    assert not has_error(findings)


HEADER = ["No", "English"]
NUMBERED_ROWS = list(enumerate(SOURCES[:10], 1))


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([["Please translate each sentence below."], [], HEADER, *NUMBERED_ROWS[:8]], ""),
        (
            [HEADER, *NUMBERED_ROWS[:3], *NUMBERED_ROWS[5:]],
            "8 segments were read, but the sheet numbers 10",
        ),
        (
            [HEADER, *NUMBERED_ROWS[:8], [], [None, "End of test set"]],
            "the last segment is in row 9, but the sheet has content down to row 11",
        ),
    ],
)
def test_the_count_is_compared_with_the_sheet(tmp_path, rows, expected):
    workbook = write_workbook(tmp_path / "en-demo.xlsx", rows)
    findings = check_submission(write_text_lines(tmp_path / NAME, OUTPUTS[:8]), workbook)
    assert list_messages(findings, "WARNING") == expected
    assert not has_error(findings)


@pytest.mark.parametrize(("count", "is_suspect"), [(199, True), (200, False), (150, False)])
def test_a_count_near_that_of_the_remaining_tests_is_a_warning(
    tests_directory, tmp_path, count, is_suspect
):
    for code in ("lus", "kha"):
        write_text_lines(tests_directory / f"en-{code}.txt", SOURCES[:count])
    findings = check_submission(write_text_lines(tmp_path / NAME, OUTPUTS), tests_directory)
    assert (f"have {count}" in list_messages(findings, "WARNING")) == is_suspect


@pytest.mark.parametrize(
    ("team", "message"),
    [("My Team", "team name"), ("T" * 300, "team name"), ("", "team name"), ("T", "no Mizo test")],
)
def test_bad_inputs_are_rejected_without_a_run(tmp_path, team, message):
    write_text_lines(tmp_path / "en-kha.txt", SOURCES)
    with pytest.raises(LowresError, match=message):
        check_submission_inputs(team, tmp_path, {MIZO: get_directions(MIZO)})


def test_the_input_check_needs_one_source_and_names_the_missing_ones(tmp_path):
    write_text_lines(tmp_path / "en-kha.txt", SOURCES)
    command = ["check-submission-inputs", "--team", "Acme", "--tests", tmp_path, "--lang"]
    assert f'200 segments in {tmp_path}/en-kha.txt. First segment: "{SOURCES[0]}"' in (
        run_cli(*command, "kh").stderr
    )
    assert "has no source for Mizo" in run_cli(*command, "kh,mz").stderr
    assert "has no source for" not in run_cli(*command, "all").stderr
    assert "no Mizo or Manipuri test source" in run_cli(*command, "mz,mni", fails=True).stderr
