"""Loading the tokenizer that `prepare` stored for a pretrained translator."""

from pathlib import Path

from lowres.languages import Direction
from lowres.pretrained.hub import INDICTRANS
from lowres.pretrained.records import SequenceTemplate
from lowres.pretrained.seq2seq.hf_tokenizer import HFTokenizer
from lowres.pretrained.seq2seq.tokenizer import TEMPLATE_FILE, Seq2SeqTokenizer
from lowres.pretrained.tokenizer_io import load_tokenizer


def load_seq2seq_tokenizer(directory: Path, direction: Direction) -> Seq2SeqTokenizer:
    """Load the tokenizer of `direction` from `directory`, a run's tokenizer directory."""
    template = SequenceTemplate.load(directory / TEMPLATE_FILE)
    if template.model_type == INDICTRANS:
        # Imports sacremoses and Indic NLP, which are slow to load.
        from lowres.pretrained.seq2seq.indictrans_tokenizer import IndicTransTokenizer

        return IndicTransTokenizer(directory, template, direction)
    return HFTokenizer(load_tokenizer(directory), template)
