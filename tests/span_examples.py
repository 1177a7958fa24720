"""Protected expressions, and generated lines that contain them."""

import random
from collections import Counter

from lowres.text.normalization import convert_digits_to_ascii

EXPRESSIONS = [
    *"-7 +12 −4.5 .25 1,200.50 12,34,567 35% 0.5%-2% 7/8 3½ ¾ 1988-1994 2019–20 4-0".split(),
    *"$80 US$9 €4,50 ₹750 ₹10-₹20 Rs.40/- 35mm 70km/h 2.4GHz -8°C 24x7 6:15 03/11/2025".split(),
    *"COVID-19 PM2.5 H5N1 SARS-CoV-2 B.1.1.7 AS-01-AB-1234 0389-2322222".split(),
    *"Mary.Lyngdoh@example.org a+b@mail.Example.co.uk mizoram.gov.in goo.gl/x?a=1&b=2".split(),
    *"https://example.org/a_(b)?c=d,e www.Example.org/x %s %2$d %(count)d %.2f".split(),
    *"{0} {user_name} {{item.title}} ${total} {0:.1f} &nbsp; <br/> <em> </em>".split(),
    *["Rs. 9,999", "15 %", "12 kg", "2 1/2", "+91 98765 43210", "(0364) 222-4444"],
    *["{{ user }}", "6 . 75 %", "4 , 500", '<a href="https://example.org/?a=1" title="x, y">'],
]


def generate_line(rng, words, max_expression_count=30):
    """Return a line of `words` and expressions, and the expressions in it."""
    expressions = rng.choices(EXPRESSIONS, k=rng.randint(1, max_expression_count))
    parts = []
    for expression in expressions:
        parts += rng.choices(words, k=rng.randint(1, 3))
        parts.append(rng.choice(["{}", "{}", "{},", "({})", "{}."]).format(expression))
    return " ".join(parts), expressions


def assert_each_expression_once(expressions, translation):
    """Assert that `translation` has each of `expressions` as often as they are listed."""
    remainder = convert_digits_to_ascii(translation)
    counts = Counter(expressions)
    for expression in sorted(counts, key=len, reverse=True):
        assert remainder.count(expression) == counts[expression], (expression, translation)
        remainder = remainder.replace(expression, "\n")


def assert_spans_and_sentences_survive(translator, sentences):
    rng = random.Random(0)
    words = sentences[0].rstrip(".").split()
    cases = [generate_line(rng, words, max_expression_count=8) for _ in range(10)]
    outputs = translator.translate([line for line, _ in cases], "demo")
    for (_, expressions), output in zip(cases, outputs, strict=True):
        assert_each_expression_once(expressions, output)
    expected = " ".join(translator.translate(sentences, "demo"))
    assert translator.translate([" ".join(sentences)], "demo") == [expected]
