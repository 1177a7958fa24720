"""Resolving the settings that a recipe leaves as `auto`, from the corpus and the budget."""

from collections import Counter
from collections.abc import Iterable, Sequence

from lowres.config.sections import TransformerConfig
from lowres.languages import Language

# With fewer epochs than these, dropout is 0, 0.1 and 0.2; with more, 0.3.
_DROPOUT_EPOCHS = (3, 15, 40)
# Outside this range of training tokens per parameter, another width makes better use of the time.
_MIN_TOKENS_PER_PARAMETER = 1.2
_MAX_TOKENS_PER_PARAMETER = 12
_MIN_HIDDEN_SIZE = 128
# A wider model would only overfit a smaller corpus.
_LARGE_CORPUS_TOKENS = 1_000_000
_BATCH_TOKENS_PER_HIDDEN_UNIT = 8
_FEED_FORWARD_RATIO = 4
_FREQUENT_WORD_COUNT = 10
# The range that has been measured, for one language.
_MIN_VOCABULARY_SIZE = 4000
_MAX_VOCABULARY_SIZE = 8000
# Languages in one script share most short pieces, but another script shares none.
_PIECES_PER_ADDED_LANGUAGE = 500
_PIECES_PER_ADDED_SCRIPT = 1000
# From this many languages on, the feed-forward layers are doubled if the budget can train them.
_MIN_LANGUAGES_FOR_WIDE_FFN = 4


def choose_vocabulary_size(words: Iterable[str], languages: Sequence[Language] = ()) -> int:
    """Return one piece per frequent type of `words`, so rich morphology gets more.

    The limits rise with the number and the scripts of `languages`, which exclude English.
    """
    frequent_count = sum(count >= _FREQUENT_WORD_COUNT for count in Counter(words).values())
    scripts = {language.script for language in languages if language.has_own_script}
    added_size = _PIECES_PER_ADDED_LANGUAGE * max(len(languages) - 1, 0)
    if len(languages) > 1:
        added_size += _PIECES_PER_ADDED_SCRIPT * len(scripts)
    size = round(frequent_count / 500) * 500
    return min(max(size, _MIN_VOCABULARY_SIZE + added_size), _MAX_VOCABULARY_SIZE + added_size)


def choose_dropout(epochs: float) -> float:
    """Return the dropout rate for a model that trains for `epochs` over the pairs."""
    return len([limit for limit in _DROPOUT_EPOCHS if epochs >= limit]) / 10


def choose_batch_tokens(hidden_size: int) -> int:
    """Return the batch size for `hidden_size`. A narrow model gains more from frequent updates."""
    return _BATCH_TOKENS_PER_HIDDEN_UNIT * hidden_size


def count_weights(model: TransformerConfig, *, decoder_only: bool = False) -> int:
    """Return the number of weights in the matrices of `model`, or of a language model as large."""
    attention = 4 * model.width**2
    feed_forward = 2 * model.width * model.ffn
    per_layer = attention + feed_forward if decoder_only else 3 * attention + 2 * feed_forward
    return model.layers * per_layer + model.pieces * model.width


def choose_model_size(
    model: TransformerConfig, training_tokens: float, corpus_tokens: int, language_count: int = 1
) -> TransformerConfig:
    """Return `model`, with its width halved or doubled if that suits the budget better.

    `training_tokens` is what the budget buys at the size of `model`. A model for a
    `language_count` of four or more that keeps its width may get wider feed-forward layers.
    """
    tokens_per_parameter = training_tokens / count_weights(model)
    can_halve = model.width >= 2 * _MIN_HIDDEN_SIZE and model.width % (4 * model.heads) == 0
    if tokens_per_parameter < _MIN_TOKENS_PER_PARAMETER and can_halve:
        return model.model_copy(update={"width": model.width // 2, "ffn": model.ffn // 2})
    if tokens_per_parameter > _MAX_TOKENS_PER_PARAMETER and corpus_tokens > _LARGE_CORPUS_TOKENS:
        return model.model_copy(update={"width": 2 * model.width, "ffn": 2 * model.ffn})
    return widen_feed_forward(model, training_tokens, language_count)


def choose_feed_forward_size(hidden_size: int) -> int:
    """Return the inner size of the feed-forward layers for `hidden_size` and one language."""
    return _FEED_FORWARD_RATIO * hidden_size


def widen_feed_forward(
    model: TransformerConfig, training_tokens: float, language_count: int
) -> TransformerConfig:
    """Return `model`, with twice its feed-forward size if `language_count` calls for that.

    `training_tokens`, which the budget buys at the size of `model`, must suffice to train it.
    """
    if language_count < _MIN_LANGUAGES_FOR_WIDE_FFN:
        return model
    widened = model.model_copy(update={"ffn": 2 * model.ffn})
    # The same time buys fewer tokens, in proportion to the weights.
    affordable_tokens = training_tokens * count_weights(model) / count_weights(widened)
    is_affordable = affordable_tokens >= _MIN_TOKENS_PER_PARAMETER * count_weights(widened)
    return widened if is_affordable else model
