import json

import pytest
from sample_pairs import ENGLISH_LINES, KHASI_LINES, PAIRS
from support import read_pair_tuples, write_text_lines
from table_writers import write_workbook, write_zip

from lowres import LowresError
from lowres.languages import ENGLISH, Language, find_language
from lowres.readers import read_corpus

KHASI = find_language("kha")


def write_tsv(path, rows=PAIRS):
    return write_text_lines(path, map("\t".join, rows))


def write_aligned(stem):
    write_text_lines(stem.with_name(f"{stem.name}.en"), ENGLISH_LINES)
    write_text_lines(stem.with_name(f"{stem.name}.kha"), KHASI_LINES)


def get_splits_by_file(corpus):
    return {text.files[0].path.name: text.split for text in corpus.pairs}


def test_organisers_layout_yields_the_requested_language(tmp_path):
    members = {
        "IndicNECorp1.0/English-Khasi/Parallel/en-kha-train-en.txt": ENGLISH_LINES,
        "IndicNECorp1.0/English-Khasi/Parallel/en-kha-train-kha.txt": KHASI_LINES,
        "IndicNECorp1.0/English-Khasi/Parallel/en-kha-valid-en.txt": ENGLISH_LINES[:1],
        "IndicNECorp1.0/English-Khasi/Parallel/en-kha-valid-kha.txt": KHASI_LINES[:1],
        "IndicNECorp1.0/English-Khasi/monolingual/part1.txt": KHASI_LINES,
        "IndicNECorp1.0/English-Mizo/parallel/en-lus-train-en.txt": ["Other"],
        "IndicNECorp1.0/English-Mizo/parallel/en-lus-train-lus.txt": ["Dang"],
        "IndicNECorp1.0/English-Mizo/monolingual/part1.txt": ["Dang"],
        "IndicNECorp1.0/README.txt": ["Hello"],
    }
    corpus = read_corpus([write_zip(tmp_path / "all.zip", members)], find_language("KH"))
    assert [(text.split, text.english, text.foreign) for text in corpus.pairs] == [
        ("train", ENGLISH_LINES, KHASI_LINES),
        ("valid", ENGLISH_LINES[:1], KHASI_LINES[:1]),
    ]
    assert [(text.language, list(text.lines())) for text in corpus.mono] == [(KHASI, KHASI_LINES)]
    for name in list(members)[5:]:
        assert name in " ".join(corpus.notes)


def test_loresmt_layout(tmp_path):
    for name in ("train", "dev", "test.en2ga", "test.ga2en"):
        write_text_lines(tmp_path / f"en_ga/{name}.en", ENGLISH_LINES)
        write_text_lines(tmp_path / f"en_ga/{name}.ga", KHASI_LINES)
    corpus = read_corpus([tmp_path], find_language("Irish"))
    assert sorted(text.split for text in corpus.pairs) == ["test", "test", "train", "valid"]
    assert all(text.english == ENGLISH_LINES for text in corpus.pairs)


def test_conventional_names_give_the_split(tmp_path):
    expected_splits = {
        "train": ["traindata", "TrainingSet", "fine-tuning train"],
        "valid": [
            "valdata",
            "ValidationData",
            "newsdev2021",
            "dev_set",
            "devel",
            "tune",
            "enkhadev",
            "BibleVal",
        ],
        "test": ["testdata", "newstest2024", "tst2013", "devtest", "eval", "held-out", "holdout"],
    }
    expected = {f"{stem}.tsv": split for split, stems in expected_splits.items() for stem in stems}
    for name in expected:
        write_tsv(tmp_path / "data" / name)
    assert get_splits_by_file(read_corpus([tmp_path / "data"], KHASI)) == expected


@pytest.mark.parametrize(
    "stem", ["new_testament", "latest", "devotions", "festival", "fine-tuning", "french_revolution"]
)
def test_ordinary_name_is_trained_on_and_named(tmp_path, stem):
    write_tsv(tmp_path / f"data/{stem}.tsv")
    write_tsv(tmp_path / "data/valid.tsv")
    corpus = read_corpus([tmp_path / "data"], KHASI)
    assert get_splits_by_file(corpus)[f"{stem}.tsv"] == "train"
    assert f"{stem}.tsv" in corpus.notes[0]


@pytest.mark.parametrize("stem", ["train_dev", "trainval", "bibletest", "testA", "benchmark"])
def test_ambiguous_name_is_not_trained_on(tmp_path, stem):
    path = write_tsv(tmp_path / f"data/{stem}.tsv")
    corpus = read_corpus([path.parent], KHASI)
    assert not corpus.pairs
    assert path.name in corpus.notes[0]
    with pytest.raises(LowresError, match="name it train, valid or test"):
        read_corpus([path], KHASI)
    assert read_corpus([path], KHASI, unnamed_split="test").pairs


def test_directory_beside_train_gives_its_split_to_a_file_given_directly(tmp_path):
    paths = [write_tsv(tmp_path / name) for name in ("a/train/x.tsv", "a/dev/y.tsv", "b/dev/z.tsv")]
    splits = get_splits_by_file(read_corpus(paths, KHASI))
    assert splits == {"x.tsv": "train", "y.tsv": "valid", "z.tsv": "train"}


@pytest.mark.parametrize("heading", ["split", "Set", None])
@pytest.mark.parametrize("name", ["corpus.tsv", "train.tsv", "train_dev_test.tsv"])
def test_split_column_assigns_each_row(tmp_path, heading, name):
    values = ["train", "dev", "TEST", "train", "validation", "spare", "train"]
    rows = [(*pair, value) for pair, value in zip(PAIRS, values, strict=True)]
    header = [("English", "Khasi", heading)] if heading else []
    corpus = read_corpus([write_tsv(tmp_path / name, header + rows)], KHASI)
    for split, indices in {"train": [0, 3, 6], "valid": [1, 4], "test": [2]}.items():
        assert corpus.get_lines(split, ENGLISH) == [ENGLISH_LINES[index] for index in indices]
    assert "1 row(s)" in corpus.notes[0]


def test_split_key_in_json_and_in_a_held_out_file(tmp_path):
    lines = [
        json.dumps({"split": "dev" if index else "train", "translation": {"en": en, "kha": kha}})
        for index, (en, kha) in enumerate(PAIRS)
    ]
    corpus = read_corpus([write_text_lines(tmp_path / "all.jsonl", lines)], KHASI)
    assert corpus.get_lines("train", KHASI) == KHASI_LINES[:1]
    corpus = read_corpus([write_text_lines(tmp_path / "test.jsonl", lines)], KHASI)
    assert not corpus.get_split("train")


def test_split_column_holds_out_monolingual_rows(tmp_path):
    rows = [
        ("text", "split"),
        *zip(KHASI_LINES[:4], ["train", "dev", "test", "train"], strict=True),
    ]
    corpus = read_corpus([write_tsv(tmp_path / "mono.tsv", rows)], KHASI)
    assert list(corpus.mono[0].lines()) == [KHASI_LINES[0], KHASI_LINES[3]]
    assert list(corpus.test_sources[0].lines()) == KHASI_LINES[1:3]


def test_unknown_extension_beside_named_monolingual_text_is_skipped(tmp_path):
    for name in ("mono.kha", "mono.grt"):
        write_text_lines(tmp_path / name, KHASI_LINES)
    corpus = read_corpus([tmp_path], KHASI)
    assert [text.entry.path.name for text in corpus.mono] == ["mono.kha"]
    assert "mono.grt" in corpus.notes[0]


def test_topic_column_is_not_a_split_column(tmp_path):
    topics = ["development", "health", "training", "sport", "health", "sport", "health"]
    rows = [(*pair, topic) for pair, topic in zip(PAIRS, topics, strict=True)]
    corpus = read_corpus([write_tsv(tmp_path / "a.tsv", [("en", "kha", "topic"), *rows])], KHASI)
    assert corpus.get_lines("train", KHASI) == KHASI_LINES


def test_sheet_title_gives_the_split(tmp_path):
    path = write_workbook(tmp_path / "train and dev.xlsx", {"Train": PAIRS, "ValData": PAIRS})
    corpus = read_corpus([path], KHASI)
    assert [text.split for text in corpus.pairs] == ["train", "valid"]


@pytest.mark.parametrize(
    ("english", "khasi", "unused"),
    [
        (
            "eng_Latn.devtest",
            "kha_Latn.devtest",
            "hin_Deva.devtest deu_Latn.devtest sat_Olck.devtest",
        ),
        ("test.en", "test.kha", "test.de test.hin test.docids test.urls test.en.vocab"),
        ("train.en", "train.kha", "train.domain train.align train.kha.tok mono.hi hindi_mono.txt"),
        ("train.en-kha.en", "train.en-kha.kha", "train.hi-en.en train.hi-en.hi test.en-de.txt"),
        ("test/en.txt", "test/kha.txt", "test/de.txt hi/mono.txt mono/fra.txt"),
        ("test_english.txt", "test_khasi.txt", "English-Hindi.tsv en_fr.tsv German/test.txt"),
    ],
)
def test_sidecars_and_other_languages_are_skipped_and_named(tmp_path, english, khasi, unused):
    directory = tmp_path / "data"
    write_text_lines(directory / english, ENGLISH_LINES)
    write_text_lines(directory / khasi, KHASI_LINES)
    for name in unused.split():
        write_tsv(directory / name, PAIRS if name.endswith("tsv") else [("a",), ("b",)])
    corpus = read_corpus([directory], KHASI)
    assert [text.foreign for text in corpus.pairs] == [KHASI_LINES]
    assert corpus.mono + corpus.test_sources == []
    for name in unused.split():
        assert name in " ".join(corpus.notes)


def test_flores_files_of_a_custom_language_are_paired(tmp_path):
    write_text_lines(tmp_path / "dev/eng_Latn.dev", ENGLISH_LINES)
    for name in ("grt_Latn.dev", "swh_Latn.dev"):
        write_text_lines(tmp_path / "dev" / name, KHASI_LINES)
    corpus = read_corpus([tmp_path / "dev"], Language("grt", "Garo", "Latin"))
    assert [file.path.name for file in corpus.pairs[0].files] == ["eng_Latn.dev", "grt_Latn.dev"]


@pytest.mark.parametrize("stem", ["kha-test", "en-test", "test.kha", "Khasi_news", "hindi", "my"])
def test_extension_gives_the_side_and_a_stem_names_both_files(tmp_path, stem):
    write_aligned(tmp_path / stem)
    corpus = read_corpus([tmp_path / stem], KHASI, unnamed_split="test")
    assert corpus.get_lines("test", KHASI) == KHASI_LINES


@pytest.mark.parametrize("name", ["mono/synthetic.tsv", "monolingual/en-kha.txt"])
def test_pairs_under_mono_are_named_as_unused(tmp_path, name):
    write_aligned(tmp_path / "train")
    write_tsv(tmp_path / name)
    corpus = read_corpus([tmp_path], KHASI)
    assert not corpus.mono
    assert name in corpus.notes[0]


def test_directories_with_the_same_name_are_read_separately(tmp_path):
    write_aligned(tmp_path / "a/data/train")
    write_aligned(tmp_path / "b/data/train")
    assert read_pair_tuples(tmp_path / "a/data", tmp_path / "b/data") == PAIRS * 2


def test_escapes_are_undone(tmp_path):
    path = write_tsv(tmp_path / "a.tsv", [*PAIRS, ("It isn&apos;t.", "&quot;Em&quot;")])
    assert read_pair_tuples(path)[-1] == ("It isn't.", '"Em"')


def test_unnamed_pairs_beside_training_files_are_not_trained_on(tmp_path):
    write_aligned(tmp_path / "kha/train")
    write_aligned(tmp_path / "other/flores")
    write_text_lines(tmp_path / "mni/train.en", ["Hello"])
    write_text_lines(tmp_path / "mni/train.mni", ["খুরুমজরি"])
    corpus = read_corpus([tmp_path], KHASI)
    assert len(corpus.pairs) == 1
    assert "flores" in corpus.notes[0]


def test_common_words_are_not_parsed_as_languages_splits_or_sides(tmp_path):
    directory = tmp_path / "test run"
    write_tsv(directory / "data as of May.txt", PAIRS[:3])
    write_tsv(directory / "more.txt", PAIRS[3:])
    write_text_lines(directory / "old/notes.txt", ["Ask about the rest."])
    write_text_lines(directory / "old/todo.txt", ["One", "Two"])
    corpus = read_corpus([directory], KHASI)
    assert corpus.get_lines("train", KHASI) == KHASI_LINES
    assert sum(note.startswith("Not used") for note in corpus.notes) == 2


@pytest.mark.parametrize("names", [("x.src", "x.tgt"), ("x.en", "x.kha")])
def test_english_is_detected_by_content_not_by_name(tmp_path, names):
    first_path = write_text_lines(tmp_path / names[0], KHASI_LINES)
    second_path = write_text_lines(tmp_path / names[1], ENGLISH_LINES)
    assert read_pair_tuples(first_path, second_path) == PAIRS


def test_unequal_sides_error_names_both_files_and_counts(tmp_path):
    write_text_lines(tmp_path / "train.en", ENGLISH_LINES)
    write_text_lines(tmp_path / "train.kha", [*KHASI_LINES, "", ""])
    assert read_pair_tuples(tmp_path) == PAIRS
    write_text_lines(tmp_path / "train.kha", KHASI_LINES[:-1])
    with pytest.raises(LowresError, match=r"train\.en has 7 lines and .*train\.kha has 6"):
        read_pair_tuples(tmp_path)
