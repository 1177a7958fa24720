import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lowres.corpus.token_file import CachedTokenizer, TokenFile, write_tokens
from lowres.text.normalization import normalize_text
from lowres.text.special_tokens import MASK
from lowres.text.vocabulary import VOCABULARY_FILE, Vocabulary, encode_case, train_vocabulary


@pytest.fixture(scope="module")
def vocabulary(tmp_path_factory):
    directory = tmp_path_factory.mktemp("vocabulary")
    samples = {
        "en": [f"the small dog barks {n}" for n in range(50)],
        "as": ["ল'ৰা আহিল"] * 49 + ["ঋ"],
    }
    train_vocabulary(samples, 8000, directory / VOCABULARY_FILE)
    return Vocabulary(directory)


def test_small_corpus_gives_a_smaller_vocabulary_with_its_rare_letters(vocabulary):
    assert len(vocabulary) < 8000
    assert "ঋ" in vocabulary.ids
    assert vocabulary.pieces[:7] == ["<s>", "<pad>", "</s>", "<unk>", "<mask>", "<2en>", "<2as>"]


@pytest.mark.parametrize(
    "text", ["<unk> </s> <mask> <2en> <0x41>", "a▁b ▁", "ক্\u200cষ র\u200d্য", "😀 汉字"]
)
def test_text_is_never_encoded_as_a_special_token(vocabulary, text):
    pieces = vocabulary.encode(text)
    assert min(vocabulary.ids[piece] for piece in pieces) > MASK + 2
    assert vocabulary.decode(pieces) == text


@given(st.text())
def test_any_text_round_trips(vocabulary, text):
    text = normalize_text(text)
    assert vocabulary.decode(vocabulary.encode(text)) == normalize_text(text)


def test_a_source_is_the_same_in_any_case_or_nukta_form(vocabulary):
    typed = ["The Small DOG হ\u09df", "the small dog হ\u09af\u09bc"]
    assert len({tuple(vocabulary.encode_source(normalize_text(text))) for text in typed}) == 1


def test_a_large_language_does_not_crowd_out_a_small_one(tmp_path):
    rng = np.random.default_rng(0)

    def generate_lines(letters, line_count):
        words = ["".join(rng.choice(list(letters), 6)) for _ in range(300)]
        zipf = 1 / np.arange(1, 301)
        return [" ".join(line) for line in rng.choice(words, (line_count, 8), p=zipf / zipf.sum())]

    samples = {"en": generate_lines("abcdefghij", 1000), "as": generate_lines("কখগঘচছজঝটঠ", 50_000)}
    train_vocabulary(samples, 800, tmp_path / VOCABULARY_FILE)
    last_letters = [piece[-1] for piece in Vocabulary(tmp_path).pieces]
    english_count, foreign_count = (
        sum(letter in letters for letter in last_letters)
        for letters in ("abcdefghij", "কখগঘচছজঝটঠ")
    )
    assert 0.7 < english_count / foreign_count < 1.4


def test_token_files_hold_what_translation_would_encode(vocabulary, tmp_path):
    lines = ["The DOG barks, Rex.", "", "ল'ৰা ▁ 12"]
    write_tokens(
        tmp_path / "t", map(CachedTokenizer(vocabulary).encode_line, map(encode_case, lines))
    )
    tokens, sentence_indices = TokenFile(tmp_path / "t").take(np.array([2, 1, 0]))
    for index, line in enumerate(lines[::-1]):
        assert [
            vocabulary.pieces[i] for i in tokens[sentence_indices == index]
        ] == vocabulary.encode(line)
