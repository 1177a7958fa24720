"""IndicTrans2's text processing and placeholders."""

import pytest

from lowres.languages import find_language
from lowres.pretrained.seq2seq.indictrans_text import IndicTransProcessor, mask_spans, unmask_spans


def test_assamese_is_transliterated_to_devanagari_and_back():
    processor = IndicTransProcessor(find_language("as"))
    line = "তেওঁ 3.5 কিলো আম-কল, আৰু 1,200 টকা দিলে।"
    assert processor.preprocess(line) == "तेओँ 3.5 किलो आम - कल , आৰु 1,200 टका दिले ।"
    assert processor.postprocess(processor.preprocess(line)) == line


@pytest.mark.parametrize("line", ["ꯑꯩꯈꯣꯏ ꯈ꯭ꯋꯥꯏꯗꯒꯤ ꯁ꯭ꯀꯨꯜꯗ ꯆꯠꯂꯤ꯫", "ꯃꯍꯥꯛ ꯆꯥ꯬ ꯊꯛꯂꯤ꯫"])
def test_meitei_mayek_combining_marks_stay_in_their_words(line):
    processor = IndicTransProcessor(find_language("mtei"))
    assert processor.postprocess(processor.preprocess(line)) == line


def test_addresses_markup_and_dates_are_masked_and_restored():
    text, spans = mask_spans("See www.a.in or me@b.org by 12/03/2026, <b>{name}.")
    assert text == "See <ID1> or <ID2> by <ID3>, <ID4><ID5>."
    output = "[ ID3 ] x < id1 > y <ID9> <ID1> <ID4>< ID5 > <ID2>"
    assert unmask_spans(output, spans) == "12/03/2026 x www.a.in y <b>{name} me@b.org"


@pytest.mark.parametrize(
    "placeholder",
    [
        *["<आइ. डि. 1>", "<আই দি1>", "<আই. ডি. 1>", "<আইদি1>", "< आय . डी . 1 >", "[ऐटि1]"],
        *["<ꯑꯥꯏꯗꯤ꯱>", "<আইডি ১]", "<I.D. 1>", "<ID1", "<ᱟᱭᱰᱤ ᱾1>"],
    ],
)
def test_respelled_placeholder_is_restored_or_removed(placeholder):
    assert unmask_spans(f"ক {placeholder} খ", ["www.a.in"]) == "ক www.a.in খ"
    assert unmask_spans(f"ক {placeholder} খ", []) == "ক খ"


@pytest.mark.parametrize("line", ["see [1] and [Note 2]", "[চিত্ৰ 1] x < 5 > y", "a [ID 1] <ID2>"])
def test_bracketed_source_text_survives_the_round_trip(line):
    assert unmask_spans(*mask_spans(line)) == line
