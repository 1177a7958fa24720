"""Lexical adequacy: penalizing and repairing hypotheses that omit source words or invent others."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import regex

from lowres.decoding.reranking import NBestLists
from lowres.decoding.search import Hypothesis, Search
from lowres.placeholders.bilingual_lexicon import make_word_key
from lowres.placeholders.lexical_lookup import LexicalLookup
from lowres.text.patterns import WORD
from lowres.text.special_tokens import PLACEHOLDERS
from lowres.text.vocabulary import Vocabulary

_TOKEN = regex.compile(f"({WORD.pattern}|[{''.join(sorted(PLACEHOLDERS))}])")
_SPACE_BEFORE_MARK = regex.compile(r" (?=[,.;:?!])")
# In nats, for each omitted or invented word, times the probability of its best translation.
_ERROR_COST = 4
# The probability above which an output word counts as a translation of a source word.
_MIN_LINK_PROBABILITY = 0.015
_MIN_FUNCTION_LINK_PROBABILITY = 0.1
# An output word also counts if it shares this many initial letters with a probable translation.
_STEM_LENGTH = 5
_MIN_STEM_PROBABILITY = 0.05
# The best translation's probability that an omitted word needs to be inserted, and that an
# invented one needs to be deleted. A word with no entry at all has the default.
_MIN_INSERTION_PROBABILITY = 0.05
_MIN_DELETION_PROBABILITY = 0.3
_UNKNOWN_WORD_PROBABILITY = 0.5


class _SourceWord(NamedTuple):
    """A word or placeholder, and the output keys and stems that would translate it."""

    translations: dict[str, float]
    stems: dict[str, float]
    # The probability of its best translation; 0 for a word whose omission is not an error.
    weight: float
    replacement: str | None

    def score_link(self, output_key: str) -> float:
        by_stem = self.stems.get(output_key[:_STEM_LENGTH], 0)
        return max(self.translations.get(output_key, 0), by_stem)


class _Errors(NamedTuple):
    """Indices are those of source words and of output words."""

    # The output word that translates each translated content word or placeholder.
    links: dict[int, int]
    omitted: list[int]
    # For each invented word, the probability of its best translation.
    invented: dict[int, float]


@dataclass
class AdequacyRepair:
    """Rescores and edits the hypotheses of `search`, by their word alignment with the source.

    The translation of an omitted content word replaces an invented word, or else is inserted
    beside that of its nearest neighbor. Remaining invented words are deleted. Placeholders stay.
    A source from the domain of the pairs keeps its hypotheses unchanged.
    """

    search: Search
    vocabulary: Vocabulary
    lookup: LexicalLookup

    def generate(self, sources: Sequence[list[str]], beam: int, sample: bool) -> NBestLists:
        """Return the repaired n-best list of each of `sources`, which start with a language tag."""
        nbest_lists = self.search.generate(sources, beam, sample)
        for source, hypotheses in zip(sources, nbest_lists, strict=True):
            text = self.vocabulary.decode_raw(source[1:])
            if not self.lookup.is_out_of_domain(text):
                continue
            tokens = _TOKEN.findall(text)
            words = [self._analyze_word(make_word_key(token)) for token in tokens]
            hypotheses[:] = [
                self._repair_hypothesis(words, hypothesis) for hypothesis in hypotheses
            ]
        return nbest_lists

    def _analyze_word(self, key: str) -> _SourceWord:
        translations = self.lookup.get_content_translations(key)
        weight = max(translations.values(), default=0)
        if key in self.lookup.lexicon.source.function_words:
            weight = 0
            translations = {
                translation: probability
                for translation, probability in translations.items()
                if probability > _MIN_FUNCTION_LINK_PROBABILITY
            }
        replacement = None
        if weight >= _MIN_INSERTION_PROBABILITY:
            replacement = self.lookup.choose_translation(key)
        translations[key] = 1
        stems = {
            translation[:_STEM_LENGTH]: probability
            for translation, probability in translations.items()
            if probability > _MIN_STEM_PROBABILITY and len(translation) >= _STEM_LENGTH
        }
        return _SourceWord(translations, stems, 1 if key in PLACEHOLDERS else weight, replacement)

    def _find_errors(self, words: Sequence[_SourceWord], output_keys: Sequence[str]) -> _Errors:
        lexicon = self.lookup.lexicon
        errors = _Errors({}, [], {})
        supported: set[int] = set()
        for index, word in enumerate(words):
            scores = list(map(word.score_link, output_keys))
            linked = [
                position for position, score in enumerate(scores) if score > _MIN_LINK_PROBABILITY
            ]
            supported.update(linked)
            if linked and word.weight:
                errors.links[index] = max(linked, key=scores.__getitem__)
            elif word.replacement and not linked:
                errors.omitted.append(index)
        for position, key in enumerate(output_keys):
            if not (
                position in supported or key in lexicon.target.function_words or key in PLACEHOLDERS
            ):
                probabilities = lexicon.reverse.get_translations(key).values()
                errors.invented[position] = max(probabilities, default=_UNKNOWN_WORD_PROBABILITY)
        return errors

    def _repair_hypothesis(
        self, words: Sequence[_SourceWord], hypothesis: Hypothesis
    ) -> Hypothesis:
        # Separators are at the even indices, and words and placeholders at the odd ones.
        parts = _TOKEN.split(self.vocabulary.detokenize(hypothesis.text_pieces))
        errors = self._find_errors(words, list(map(make_word_key, parts[1::2])))
        error_weight = sum(words[index].weight for index in errors.omitted)
        error_weight += sum(errors.invented.values())
        score = hypothesis.log_probability - _ERROR_COST * error_weight
        edited = _edit_words(parts[1::2] or [""], words, errors)
        if edited == parts[1::2] or not any(edited):
            return hypothesis._replace(log_probability=score)
        parts[1::2] = edited[: len(parts) // 2]
        text = " ".join("".join(parts).split() if len(parts) > 1 else edited)
        pieces = self.vocabulary.encode(_SPACE_BEFORE_MARK.sub("", text).lstrip(", "))
        pieces += hypothesis.pieces[len(hypothesis.text_pieces) :]
        # The score per piece is preserved, so that an edit gains nothing from length normalization.
        return Hypothesis(pieces, score * len(pieces) / len(hypothesis.pieces), hypothesis.finished)


def _edit_words(output: list[str], words: Sequence[_SourceWord], errors: _Errors) -> list[str]:
    """Return one entry per word of `output`: empty if deleted, and with any inserted neighbors."""
    output = output.copy()
    links = errors.links.copy()
    invented = errors.invented.copy()
    inserted: set[str] = set()
    for index in errors.omitted:
        replacement = words[index].replacement or ""
        if replacement in inserted:
            continue
        inserted.add(replacement)
        neighbor = min(links, key=lambda linked: (abs(linked - index), linked), default=index + 1)
        anchor = links.get(neighbor, index * len(output) // len(words))
        if invented:
            links[index] = min(invented, key=lambda position: abs(position - anchor))
            del invented[links[index]]
            output[links[index]] = replacement
        elif neighbor > index:
            output[anchor] = f"{replacement} {output[anchor]}"
        else:
            output[anchor] = f"{output[anchor]} {replacement}"
    for position, probability in invented.items():
        if probability >= _MIN_DELETION_PROBABILITY:
            output[position] = ""
    return output
