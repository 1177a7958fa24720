"""Building a masker from hand-written word tables."""

from support import write_text_lines

from lowres.languages import Direction, find_language
from lowres.placeholders.masking import PlaceholderMasker
from lowres.run.layout import DataLayout
from lowres.text.marked_text import mark_spans
from lowres.utils.files import write_json


def build_masker(directory, source_code, target_code, training_words, **tables):
    """Write `training_words` and each JSON table in `tables`, by its kind, and load them."""
    layout = DataLayout(directory)
    direction = Direction(find_language(source_code), find_language(target_code))
    write_text_lines(layout.get_known_words_path(source_code), training_words)
    for kind, table in tables.items():
        write_json(layout.get_lexicon_path(kind, direction), table)
    return PlaceholderMasker(layout, direction)


def list_replacements(masker, line, rare_word_threshold=0):
    """Return the text that each placeholder of `line` becomes."""
    masked = masker.mask_source(mark_spans(line), rare_word_threshold)
    return [replacement.fill_spans() for replacement in masked.replacements.values()]
