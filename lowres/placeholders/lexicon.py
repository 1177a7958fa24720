"""Translations of rare words, from the word alignment of the training pairs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from lowres.text.patterns import WORD

# The highest training count of a word that the lexicon includes.
MAX_RARE_COUNT = 64
# A word must be aligned in this fraction of its occurrences.
_MIN_ALIGNED_FRACTION = 0.3


def learn_truecasing(lines: Iterable[str]) -> dict[str, str]:
    """Map each lower-case word of `lines`, most frequent first, to its mid-sentence casing."""
    counts = Counter(word for line in lines for word in WORD.findall(line)[1:])
    cased_forms: dict[str, str] = {}
    for word, _ in counts.most_common():
        cased_forms.setdefault(word.lower(), word)
    return cased_forms


def build_rare_word_lexicon(
    sources: Sequence[str], targets: Sequence[str], links: Iterable[tuple[str, str]]
) -> dict[str, tuple[int, str]]:
    """Map each rare word of `sources` to its count and its most frequent partner in `links`.

    The partner has the casing that it has in `targets`.
    """
    counts = Counter(word for line in sources for word in WORD.findall(line.lower()))
    cased_forms = learn_truecasing(targets)
    translations_by_word = defaultdict(list)
    for word, translation in links:
        translations_by_word[word.lower()].append(cased_forms.get(translation.lower(), translation))
    return {
        word: (counts[word], Counter(translations).most_common(1)[0][0])
        for word, translations in translations_by_word.items()
        if 0 < counts[word] <= min(MAX_RARE_COUNT, len(translations) / _MIN_ALIGNED_FRACTION)
    }
