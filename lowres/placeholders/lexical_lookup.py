"""Translating single source words outside the model: by copying, the lexicon, or as cognates."""

import math
from collections import defaultdict
from functools import cached_property, lru_cache

import regex
from rapidfuzz.fuzz import ratio

from lowres.languages import ENGLISH, Direction
from lowres.placeholders.bilingual_lexicon import Lexicon, make_word_key
from lowres.placeholders.phonetics import get_phonetic_key
from lowres.text.patterns import WORD
from lowres.text.special_tokens import WORD_PLACEHOLDERS

# In nats per word, of the monolingual text's unigram model against that of the pairs.
_MIN_DOMAIN_SCORE = -0.2
_UNKNOWN_WORD_LOG_RATIO = 1.5
_FREQUENCY_SMOOTHING = 1e-5
# A function word translates a content word only with a probability above this.
_MIN_FUNCTION_WORD_PROBABILITY = 0.25
# These languages borrow from English, so a copy is a better fallback from it than into it.
_MIN_PROBABILITY_FROM_ENGLISH = 0.08
_MIN_PROBABILITY_INTO_ENGLISH = 0.03
# Of the most probable translation's probability.
_MIN_RELATIVE_PROBABILITY = 0.25
# The validation set, being in the domain of the pairs, would choose a lower rare-word threshold.
_MIN_THRESHOLD_INTO_ENGLISH = 64
# Translations that share a prefix of this length, such as inflections, pool their probability.
_FAMILY_PREFIX_LENGTH = 4
_FORM_WEIGHT = 0.3
# These exponents favor words of the monolingual text's domain, and specific words to general ones.
_DOMAIN_EXPONENT = 0.4
_SPECIFICITY_EXPONENT = 0.2
_MIN_NAME_TRANSLATION_PROBABILITY = 0.3
_MIN_COGNATE_LENGTH = 6
_MIN_COGNATE_COUNT = 3
# Edit similarity, out of 100.
_MIN_COGNATE_SIMILARITY = 60


class LexicalLookup:
    """Translates words along `direction`, with `lexicon`."""

    def __init__(self, lexicon: Lexicon, direction: Direction) -> None:
        self.lexicon = lexicon
        self._direction = direction
        self._is_from_english = direction.source == ENGLISH
        self.choose_translation = lru_cache(maxsize=1 << 16)(self._choose_translation)
        self.is_out_of_domain = lru_cache(maxsize=16)(self._is_out_of_domain)

    def _is_out_of_domain(self, sentence: str) -> bool:
        """Whether `sentence` is at least as close to the monolingual text as to the pairs.

        This is the unigram cross-entropy difference. A masked word counts as unknown.
        """
        words = self.lexicon.source
        keys = list(map(make_word_key, WORD.findall(sentence)))
        masked_count = sum(map(sentence.count, WORD_PLACEHOLDERS))
        total = _UNKNOWN_WORD_LOG_RATIO * masked_count
        for key in keys:
            if count := words.get_parallel_count(key):
                parallel_frequency = count / words.parallel_total
                total += math.log(
                    (words.get_frequency(key) + _FREQUENCY_SMOOTHING)
                    / (parallel_frequency + _FREQUENCY_SMOOTHING)
                )
            else:
                total += _UNKNOWN_WORD_LOG_RATIO
        return total >= _MIN_DOMAIN_SCORE * (len(keys) + masked_count)

    def find_replacement(self, match: "regex.Match[str]", rare_word_threshold: int) -> str | None:
        """Return what the word in `match` is masked as, or None to apply the run's other rules.

        Loanwords and names are copied. A word that occurs at most `rare_word_threshold` times in
        the pairs becomes its translation, or else a cognate, or else a copy. A sentence from the
        domain of the pairs is left to the model, which translates those better unaided.
        """
        if not self.is_out_of_domain(match.string):
            return None
        word = match[0]
        key = make_word_key(word)
        follows_digit = match.string[match.start() - 1 : match.start()].isdigit()
        if len(word) == 1 or follows_digit or key in self.lexicon.source.function_words:
            return None
        can_copy = 2 * self._direction.target.count_script_characters(word) > len(word)
        if can_copy and (self.lexicon.is_loanword(key) or self._is_name(match)):
            return word
        if not self._is_from_english:
            rare_word_threshold = max(rare_word_threshold, _MIN_THRESHOLD_INTO_ENGLISH)
        if self.lexicon.source.get_parallel_count(key) > rare_word_threshold:
            return None
        if translation := self.choose_translation(key):
            return word if make_word_key(translation) == key else translation
        if not can_copy:
            return None
        is_native_word = word.islower() and not self._is_from_english
        return (self._find_cognate(key) if is_native_word else None) or word

    def _is_name(self, match: "regex.Match[str]") -> bool:
        """Whether a capitalized word is a name.

        An English one is if it is normally lower-case, as in Bill Gates. A foreign one is if it
        has no reliable translation.
        """
        key = make_word_key(match[0])
        if not self._is_from_english:
            probability = max(self.get_content_translations(key).values(), default=0)
            is_capitalized = match.start() > 0 and not match[0].islower()
            return is_capitalized and probability < _MIN_NAME_TRANSLATION_PROBABILITY
        entry = self.lexicon.source.entries.get(key)
        if not (entry and entry.form.islower() and match[0].istitle()):
            return False
        first, *remaining = WORD.finditer(match.string)
        if match.start() == first.start():
            return False
        # In a headline, capitals do not distinguish names.
        return 2 * len([word for word in remaining if not word[0].islower()]) <= len(remaining)

    def get_content_translations(self, key: str) -> dict[str, float]:
        """Return the translations of source `key`, without the function words that it attracts."""
        function_words = self.lexicon.target.function_words
        return {
            translation: probability
            for translation, probability in self.lexicon.get_translations(key).items()
            if translation not in function_words or probability > _MIN_FUNCTION_WORD_PROBABILITY
        }

    def _choose_translation(self, key: str) -> str | None:
        """The target word for source `key` in the monolingual text's domain, if any is probable."""
        translations = self.get_content_translations(key)
        min_probability = (
            _MIN_PROBABILITY_FROM_ENGLISH
            if self._is_from_english
            else _MIN_PROBABILITY_INTO_ENGLISH
        )
        if max(translations.values(), default=0) < min_probability:
            return None
        family_probabilities: dict[str, float] = defaultdict(float)
        for translation, probability in translations.items():
            family_probabilities[translation[:_FAMILY_PREFIX_LENGTH]] += probability
        entries = self.lexicon.target.entries

        def score_translation(translation: str) -> float:
            entry = entries[translation]
            weight = family_probabilities[translation[:_FAMILY_PREFIX_LENGTH]]
            weight += _FORM_WEIGHT * translations[translation]
            domain_ratio = (entry.monolingual_count + 1) / (entry.parallel_count + 1)
            return (
                weight
                * domain_ratio**_DOMAIN_EXPONENT
                / entry.parallel_count**_SPECIFICITY_EXPONENT
            )

        cutoff = _MIN_RELATIVE_PROBABILITY * max(translations.values())
        candidates = [word for word, probability in translations.items() if probability >= cutoff]
        return entries[max(candidates, key=score_translation)].form

    @cached_property
    def _target_keys_by_consonants(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for key, entry in self.lexicon.target.entries.items():
            if entry.monolingual_count >= _MIN_COGNATE_COUNT and len(key) >= _MIN_COGNATE_LENGTH:
                index[get_phonetic_key(key)[0]].append(key)
        return index

    def _find_cognate(self, key: str) -> str | None:
        """The target word that `key` respells, such as "history" for Khasi "histori"."""
        if len(key) < _MIN_COGNATE_LENGTH:
            return None
        entries = self.lexicon.target.entries
        scored = [
            (ratio(key, candidate), entries[candidate].monolingual_count, entries[candidate].form)
            for candidate in self._target_keys_by_consonants.get(get_phonetic_key(key)[0], [])
        ]
        similarity, _, form = max(scored, default=(0, 0, ""))
        return form if similarity > _MIN_COGNATE_SIMILARITY else None
