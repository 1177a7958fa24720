"""IndicTrans2's preprocessing and postprocessing: tokenization, transliteration, placeholders."""

import re
from collections.abc import Sequence

from indicnlp.normalize.indic_normalize import IndicNormalizerFactory
from indicnlp.tokenize.indic_tokenize import trivial_tokenize
from indicnlp.transliterate.unicode_transliterate import UnicodeIndicTransliterator
from sacremoses import MosesDetokenizer, MosesPunctNormalizer, MosesTokenizer

from lowres.languages import Language
from lowres.text.indictrans_placeholders import INDICTRANS_PLACEHOLDER
from lowres.text.normalization import normalize_text
from lowres.text.protected_spans import find_protected_spans

_MASKED_SPAN_KINDS = ("tag", "format", "address")
_DATE = re.compile(r"\d{1,4}[/.-]\d{1,2}[/.-]\d{1,4}")
# Indic NLP tokenizes these Meitei Mayek combining marks as punctuation, and the model was trained
# on the result. U+ABED joins two consonants, whereas U+ABEC can end a word.
_SPLIT_COMBINING_MARK = re.compile(r" ?\uabed ?| (?=\uabec)")
# Punctuation inside a word or a number, with the spaces that tokenization put around it.
_SPLIT_PUNCTUATION = re.compile(
    r"(?<=\S) ([-/]) (?=\S)|(?<=\d) ([.,:]) (?=\d{1,3}\b)(?<!, )|(?<=\d) (,) (?=\d\d\d?\b)"
)


class IndicTransProcessor:
    """Converts text in `language` to and from the form that IndicTrans2 was trained on."""

    def __init__(self, language: Language) -> None:
        self._is_latin = language.is_latin
        self._indic_nlp_code = "hi"
        if language.script == "Bengali":
            self._indic_nlp_code = "as" if language.code == "as" else "bn"
        self._punctuation_normalizer = MosesPunctNormalizer(norm_quote_commas=False)
        self._script_normalizer = IndicNormalizerFactory().get_normalizer(self._indic_nlp_code)
        self._moses_tokenizer = MosesTokenizer("en")
        self._moses_detokenizer = MosesDetokenizer("en")

    def preprocess(self, text: str) -> str:
        """Return `text` tokenized, with Bengali script transliterated to Devanagari."""
        text = self._punctuation_normalizer.normalize(text)
        if self._is_latin:
            return " ".join(self._moses_tokenizer.tokenize(text, escape=False))
        words = trivial_tokenize(self._script_normalizer.normalize(text), self._indic_nlp_code)
        return UnicodeIndicTransliterator.transliterate(" ".join(words), self._indic_nlp_code, "hi")

    def postprocess(self, text: str) -> str:
        """Return the model's output `text` detokenized and normalized, in the language's script."""
        if self._is_latin:
            return normalize_text(self._moses_detokenizer.detokenize(text.split(), unescape=False))
        text = UnicodeIndicTransliterator.transliterate(text, "hi", self._indic_nlp_code)
        text = _SPLIT_COMBINING_MARK.sub(lambda match: match[0].strip(), text)
        return normalize_text(_SPLIT_PUNCTUATION.sub(lambda match: match[0].strip(), text))


def mask_spans(text: str) -> tuple[str, list[str]]:
    """Replace addresses, markup and dates in `text` with <ID1>, <ID2>..., which the model copies.

    Returns the masked text and the spans in order.
    """
    # Text that already looks like a placeholder is masked too, so that it is not taken for one.
    ranges = [match.span() for match in INDICTRANS_PLACEHOLDER.finditer(text)]
    ranges += [
        (span.start, span.end)
        for span in find_protected_spans(text)
        if span.kind in _MASKED_SPAN_KINDS or _DATE.fullmatch(span.text)
    ]
    parts = []
    spans = []
    offset = 0
    for start, end in sorted(ranges):
        if start >= offset:
            spans.append(text[start:end])
            parts += [text[offset:start], f"<ID{len(spans)}>"]
            offset = end
    return "".join([*parts, text[offset:]]), spans


def unmask_spans(translation: str, spans: Sequence[str]) -> str:
    """Return `translation` with `spans` for its placeholders, without repeated or invented ones.

    A span whose placeholder the model dropped is not restored.
    """
    unused_spans = dict(enumerate(spans, 1))
    translation = INDICTRANS_PLACEHOLDER.sub(
        lambda match: unused_spans.pop(int(match["index"]), ""), translation
    )
    return " ".join(translation.split())
