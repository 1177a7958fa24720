"""Figures that only real corpora can show. They need LOWRES_TEST_DATA; see docs/development.md."""

import random

import pytest
from sacrebleu import corpus_bleu, corpus_chrf
from support import get_real_data_directory, read_pair_tuples

from lowres.config.sections import DataConfig
from lowres.corpus import cleaning
from lowres.corpus.misalignment import find_misaligned
from lowres.corpus.monolingual import MonolingualCorpus
from lowres.languages import ENGLISH, find_language, get_directions
from lowres.readers import read_corpus, read_segments
from lowres.submission.heuristics import detect_anomalies
from lowres.text.english_detection import find_english_column
from lowres.text.normalization import make_match_key, normalize_text
from lowres.text.orthography import Orthography

PAIR_COUNTS = {"kha": 25000, "mni": 22687, "tgj": 5343, "nag": 1998, "bodo": 15214, "trp": 2266}
PAIR_COUNTS |= {"mjw": 1000, "njz": 60000, "mni-Mtei": 17000, "as": 500}


def read_real_corpus(code):
    return read_corpus([get_real_data_directory() / code], find_language(code))


@pytest.mark.parametrize("code", PAIR_COUNTS)
def test_organisers_files_have_the_expected_pair_counts(code):
    pairs = read_pair_tuples(get_real_data_directory() / "as-shipped", lang=code)
    assert len(pairs) == PAIR_COUNTS[code]
    assert find_english_column(list(zip(*pairs, strict=True))) == 0


@pytest.mark.parametrize("code", ["kha", "mni", "lus"])
def test_swapped_neighbors_are_detected(code):
    pairs = cleaning.read_pairs(read_real_corpus(code), "train")
    distinct_pairs = dict.fromkeys(pair.sides for pair in pairs)
    english, foreign = (list(side) for side in zip(*distinct_pairs, strict=True))
    swapped = set()
    for line in random.Random(1).sample(range(0, len(foreign) - 1, 2), len(foreign) // 20):
        foreign[line], foreign[line + 1] = foreign[line + 1], foreign[line]
        swapped |= {line, line + 1}
    detected = set(find_misaligned(english, foreign))
    recall = len(detected & swapped) / len(swapped)
    false_positive_rate = len(detected - swapped) / (len(foreign) - len(swapped))
    print(f"{code}: recall {recall:.1%}, false positives {false_positive_rate:.1%}")
    assert recall >= 0.8
    assert false_positive_rate <= 0.03


@pytest.mark.parametrize("code", ["kha", "lus", "as"])
def test_word_list_is_not_misaligned(code):
    path = get_real_data_directory() / f"external/wordlist.en-{code}.tsv"
    assert find_misaligned(*zip(*read_pair_tuples(path, lang=code), strict=True)) == []


def test_irish_shifted_block_and_leaks(tmp_path):
    corpus = read_real_corpus("ga")
    cleaned = cleaning.clean_corpus(corpus, DataConfig())
    block = [pair.drop_reason for pair in cleaned.pairs[3240:3420]]
    print(f"shifted block: {block.count(cleaning.MISALIGNED)} misaligned, {block.count(None)} kept")
    assert block.count(cleaning.MISALIGNED) > 0.75 * len(block)
    mono = MonolingualCorpus(
        corpus.mono, cleaned.held_out_keys, 200, tmp_path / "spool", lambda _: None
    )
    retained_keys = "|" + "|".join(map(make_match_key, mono.read_sentences())) + "|"
    for line in corpus.get_lines("test", corpus.language):
        key = make_match_key(normalize_text(line))
        assert (key if len(key) >= 30 else f"|{key}|") not in retained_keys


@pytest.mark.parametrize("code", ["kha", "mni", "lus", "as", "ga"])
def test_references_survive_normalization(code):
    for side in (code, ENGLISH.code):
        references = read_segments(get_real_data_directory() / code / f"valid.{side}")
        restored = list(map(Orthography.learn(references).apply, map(normalize_text, references)))
        chrf, bleu = (metric(restored, [references]).score for metric in (corpus_chrf, corpus_bleu))
        print(f"{code}/valid.{side}: chrF {chrf:.2f}, BLEU {bleu:.2f}")
        assert chrf >= 97


@pytest.mark.parametrize(
    "name", ["flores.as", "flores.mni", "flores.lus", "flores.ga", "tatoeba.kha"]
)
def test_human_translations_raise_no_warning(name):
    stem, code = name.split(".")
    for direction in get_directions(find_language(code)):
        sides = (
            read_segments(get_real_data_directory() / f"other-domain/{stem}.{side.code}")
            for side in (direction.source, direction.target)
        )
        assert [
            anomaly for anomaly in detect_anomalies(*sides, direction) if anomaly.is_alarming
        ] == []
