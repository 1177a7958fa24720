"""Writing a run's corrections as the examples that training upsamples."""

import json
import logging
from collections.abc import Iterator, Sequence

from lowres.corpus.cleaning import SUPERSEDED, CleaningResult, SentencePair, make_source_key
from lowres.corpus.token_file import CachedTokenizer, TokenFile, write_tokens
from lowres.languages import ENGLISH, Direction, Language, get_directions
from lowres.placeholders.lexicon import MAX_RARE_COUNT
from lowres.placeholders.masking import PlaceholderMasker
from lowres.readers.corrections import CORRECTION_ORIGIN
from lowres.run.layout import DataLayout
from lowres.text.patterns import WORD
from lowres.text.sentence_splitting import split_sentences
from lowres.text.vocabulary import encode_case
from lowres.utils.files import read_json, write_json, write_lines

logger = logging.getLogger(__name__)

CORRECTIONS_SPLIT = "corrections"
# The limit on the copies of all corrections that the word alignment gets.
_MAX_REPEATED_PAIRS = 2000


def list_corrections(cleaned: CleaningResult) -> list[SentencePair]:
    """Return the corrections that are trained on, oldest first."""
    return [pair for pair in cleaned.get_retained_pairs() if pair.is_correction]


def log_dropped_corrections(cleaned: CleaningResult) -> None:
    """Warn of each correction that is dropped, unless a later one replaces it."""
    for pair in cleaned.pairs:
        if pair.is_correction and pair.drop_reason not in (None, SUPERSEDED):
            logger.warning(
                f"{pair.file}, line {pair.line}: correction not trained on ({pair.drop_reason})."
            )


def repeat_corrections(cleaned: CleaningResult) -> CleaningResult:
    """Return `cleaned` with copies of its corrections, so that the learned lexicon follows them."""
    corrections = list_corrections(cleaned)
    repeat_count = min(MAX_RARE_COUNT, _MAX_REPEATED_PAIRS // max(len(corrections), 1))
    return cleaned._replace(pairs=cleaned.pairs + corrections * repeat_count)


def write_corrections(
    data: DataLayout,
    language: Language,
    corrections: Sequence[SentencePair],
    tokenizer: CachedTokenizer,
) -> None:
    """Write the records and each direction's token files to `data`, which has its word tables."""
    write_lines(data.corrections, (_format_record(pair, language) for pair in corrections))
    for source_side, direction in enumerate(get_directions(language)):
        # For one source, a correction made in this direction has priority, and then the latest.
        ranked = sorted(corrections, key=lambda pair: pair.source_side == source_side)
        pairs_by_source = {make_source_key(pair.sides[source_side]): pair for pair in ranked}
        pairs = [
            (pair.sides[source_side], pair.sides[1 - source_side])
            for pair in pairs_by_source.values()
        ]
        _remove_rare_word_entries(data, direction, [source for source, _ in pairs])
        examples = list(_build_examples(data, direction, pairs))
        for index, side in enumerate((direction.source, direction.target)):
            lines = (tokenizer.encode_line(encode_case(example[index])) for example in examples)
            write_tokens(data.get_text_path(f"{CORRECTIONS_SPLIT}.{direction}", side.code), lines)


def get_max_source_length(data: DataLayout, code: str) -> int:
    """Return the piece count of the longest correction source in language `code`, or 0."""
    ends_paths = data.directory.glob(f"{CORRECTIONS_SPLIT}.{code}-*.{code}.ends")
    return max(
        (int(TokenFile(path.with_suffix("")).lengths.max()) for path in ends_paths), default=0
    )


def _format_record(pair: SentencePair, language: Language) -> str:
    items = [(ENGLISH.code, pair.english), (language.code, pair.foreign)]
    record = dict(reversed(items) if pair.source_side else items)
    return json.dumps(record | {"origin": CORRECTION_ORIGIN}, ensure_ascii=False)


def _remove_rare_word_entries(
    data: DataLayout, direction: Direction, sources: Sequence[str]
) -> None:
    """Leave the words of `sources` to the model: a look-up would override their correction."""
    path = data.get_lexicon_path("rare", direction)
    if path.exists():
        words = {word for source in sources for word in WORD.findall(source.lower())}
        table = read_json(path)
        write_json(path, {word: entry for word, entry in table.items() if word not in words})


def _build_examples(
    data: DataLayout, direction: Direction, pairs: Sequence[tuple[str, str]]
) -> Iterator[tuple[str, str]]:
    """Yield `pairs` as the model gets them in translation: by sentence, and masked."""
    masker = PlaceholderMasker(data, direction)
    for source, target in pairs:
        sources = split_sentences(source, direction.source)
        targets = split_sentences(target, direction.target)
        if len(sources) != len(targets):
            sources = [source]
            targets = [target]
        for sentence, translation in zip(sources, targets, strict=True):
            yield masker.mask_pair(masker.normalize_spelling(sentence), translation)
