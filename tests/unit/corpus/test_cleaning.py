import csv
import json
import random
import string

import pytest
from support import run_cli, write_text_lines

from lowres import LowresError
from lowres.config.loader import load_recipe
from lowres.config.schema import Recipe
from lowres.corpus import cleaning, monolingual
from lowres.corpus.misalignment import find_misaligned
from lowres.corpus.preprocessing import write_datasets
from lowres.corpus.token_file import TokenFile
from lowres.experiments.demo_corpus import generate_sentence_pair
from lowres.languages import find_language
from lowres.readers import read_corpus
from lowres.text.vocabulary import Vocabulary

ASSAMESE = find_language("as")
VALID_PAIR = (
    "The Minister didn't open the new bridge on Monday, 3 May.",
    "মন্ত্ৰীয়ে সোমবাৰে নতুন দলংখন মুকলি নকৰিলে।",
)


def generate_pairs(count, seed=0):
    rng = random.Random(seed)
    return [generate_sentence_pair(rng) for _ in range(count)]


def write_corpus(directory, **pairs_by_split):
    for split, pairs in pairs_by_split.items():
        write_text_lines(directory / f"{split}.en", [pair[0] for pair in pairs])
        write_text_lines(directory / f"{split}.as", [pair[1] for pair in pairs])
    return read_corpus([directory], ASSAMESE)


@pytest.fixture
def noisy_corpus(tmp_path):
    """A corpus directory, and the expected drop reasons by line number."""
    clean_pairs = generate_pairs(40)
    english, assamese = VALID_PAIR
    noisy_pairs = {
        ("The sky.", " "): cleaning.EMPTY,
        (clean_pairs[0][0].replace(".", " ."), clean_pairs[0][1]): cleaning.DUPLICATE,
        ("=Annual report", "=annual report."): cleaning.COPY,
        ("The cat sleeps.", "???? ???"): cleaning.WRONG_SCRIPT,
        ("The bell\x07 rings.", "ঘণ্টা বাজে।"): cleaning.CONTROL,
        ("the word " * 150, "শব্দ " * 300): cleaning.TOO_LONG,
        ("Yes.", "হয় এইটো বহুত দীঘল " * 8): cleaning.LENGTH_RATIO,
        ("THE MINISTER DIDN ’ T OPEN THE NEW BRIDGE ON MONDAY ৩ MAY", "আন এটা।"): cleaning.LEAK,
        ("Another way to say it.", assamese.replace("\u09af\u09bc", "\u09df")): cleaning.LEAK,
        ("Yet another way.", assamese.replace("নতুন", "নতূন")): cleaning.NEAR_DUPLICATE,
    }
    valid = [VALID_PAIR, ("Same on both sides", "Same on both sides"), ("", "খালী")]
    write_corpus(tmp_path / "data", train=[*clean_pairs, *noisy_pairs], valid=valid)
    leaks = [f"It rained. {english} Then it stopped.", f"BREAKING {english.lower()}"]
    write_text_lines(tmp_path / "data/mono.en", [*leaks, "It rained&#33;", "", "১২৩"])
    return tmp_path / "data", dict(enumerate(noisy_pairs.values(), 41))


def test_each_drop_reason_is_counted_and_listed(noisy_corpus, tmp_path):
    directory, expected_reasons = noisy_corpus
    (summary,) = write_datasets({tmp_path / "out": read_corpus([directory], ASSAMESE)}, Recipe())
    with (tmp_path / "out/dropped.tsv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if "train" in row["file"]]
    assert {int(row["line"]): row["reason"] for row in rows} == expected_reasons
    assert rows[2]["text"] == "'=Annual report"
    assert summary.pairs.kept_count == 40
    assert sum(summary.pairs.drop_counts.values()) == len(expected_reasons)
    assert summary.held_out["valid"].to_json() == {
        "lines": 3,
        "also_in_train": 1,
        "suspect": {cleaning.COPY: 1, cleaning.EMPTY: 1},
    }
    assert (tmp_path / "out/valid.en").read_bytes() == (directory / "valid.en").read_bytes()

    assert summary.monolingual["en"].drop_counts == {
        cleaning.LEAK: 2,
        cleaning.DUPLICATE: 1,
        cleaning.WRONG_SCRIPT: 1,
    }
    vocabulary = Vocabulary(tmp_path / "out")
    token_file = TokenFile(tmp_path / "out/mono.en")
    sentences = [
        vocabulary.decode([vocabulary.pieces[token_id] for token_id in token_file.take([row])[0]])
        for row in range(len(token_file))
    ]
    assert sentences == ["It rained.", "Then it stopped."]


def test_pretrained_recipe_gets_no_vocabulary_or_token_files(noisy_corpus, tmp_path):
    corpus = read_corpus([noisy_corpus[0]], ASSAMESE)
    recipe = load_recipe("seq2seq-lora", ["model.name=unused"])
    (summary,) = write_datasets({tmp_path / "out": corpus}, recipe)
    assert summary.pairs.kept_count == 40
    assert summary.vocabulary_size is None
    suffixes = {path.suffix for path in (tmp_path / "out").iterdir()}
    assert suffixes == {".en", ".as", ".hashes", ".keys", ".tsv", ".json"}


def test_inspect_shows_dropped_lines_and_the_profile_of_test_sources(noisy_corpus, tmp_path):
    directory, expected_reasons = noisy_corpus
    tests = write_text_lines(tmp_path / "en-as.txt", ["the zebra"])
    result = run_cli("inspect", "--lang", "Assamese", directory, "--tests", tests, "--json")
    report = json.loads(result.stdout)
    reasons = {
        line_number: reason
        for reason, lines_by_file in report["dropped_lines"].items()
        for line_numbers in lines_by_file.values()
        for line_number in line_numbers
    }
    assert reasons == expected_reasons
    assert report["sides"]["en"]["test sources"] == {
        "scripts": {"Latin": 1},
        "unseen_words": 0.5,
        "lower_case_starts": 1,
        "words_a_line": 2,
    }
    output = run_cli("inspect", "--lang", "as", directory).stdout
    assert "lines 48-49" in output
    assert len(output.splitlines()) < 30


def test_held_out_pairs_are_independent_of_order_and_never_trained_on(tmp_path):
    pairs = generate_pairs(200)
    pairs += [(english, "আন " + foreign) for english, foreign in pairs]
    forward, backward = (
        cleaning.clean_corpus(write_corpus(tmp_path / name, train=rows), Recipe().data)
        for name, rows in (("a", pairs), ("b", pairs[::-1]))
    )
    assert forward.valid == backward.valid
    assert len(forward.valid) == 40
    train_english = {pair.english for pair in forward.get_retained_pairs()}
    assert train_english.isdisjoint(english for english, _ in forward.valid)


def test_swapped_and_shifted_pairs_are_misaligned():
    english, foreign = (list(side) for side in zip(*generate_pairs(2000), strict=True))
    expected = set(range(1600, 1650))
    foreign[1600:1650] = foreign[1602:1652]
    for start in range(0, 1500, 20):
        foreign[start : start + 2] = foreign[start + 1], foreign[start]
        expected |= {start, start + 1}
    actual = set(find_misaligned(english, foreign))
    assert len(actual & expected) >= 0.9 * len(expected)
    assert len(actual - expected) <= 10


@pytest.mark.parametrize("seed", range(3))
def test_word_list_with_synonyms_and_inflections_is_not_misaligned(seed):
    rng = random.Random(seed)
    pairs = []
    for _ in range(600):
        english, foreign = (
            ["".join(rng.choices(string.ascii_lowercase, k=6)) for _ in range(3)] for _ in range(2)
        )
        for _ in range(rng.randint(1, 5)):
            suffix = rng.choice(["", "", "s", "ed"])
            pairs.append((rng.choice(english) + suffix, rng.choice(foreign)))
    assert find_misaligned(*zip(*dict.fromkeys(pairs), strict=True)) == []


def test_worker_processes_give_the_same_sentences_as_one_process(tmp_path, monkeypatch):
    lines = [" ".join(pair[1] for pair in generate_pairs(2, seed % 70)) for seed in range(100)]
    write_text_lines(tmp_path / "mono.as", lines)
    texts = read_corpus([tmp_path], ASSAMESE).mono

    def clean_sentences():
        corpus = monolingual.MonolingualCorpus(texts, frozenset(), 200, tmp_path / "spool", print)
        return list(corpus.read_sentences())

    expected = clean_sentences()
    assert len(expected) == 140
    monkeypatch.setattr(monolingual, "_CHUNK_CHARACTERS", 1000)
    monkeypatch.setattr(monolingual, "get_cpu_count", lambda: 2)
    # A worker process imports the module anew, so this fails only if the parent does the cleaning.
    monkeypatch.setattr(monolingual, "split_sentences", None)
    assert clean_sentences() == expected


def test_wrong_language_is_an_error_not_an_empty_run(tmp_path):
    pairs = [(english, f"ꯑꯃ ꯂꯥꯛꯏ {index}") for index, (english, _) in enumerate(generate_pairs(20))]
    with pytest.raises(LowresError, match="Bengali script.*--lang"):
        write_datasets({tmp_path / "out": write_corpus(tmp_path, train=pairs)}, Recipe())
