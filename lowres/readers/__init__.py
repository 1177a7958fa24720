"""Reading users' files: text, tables and archives."""

from lowres.readers.corpus import Corpus, MonolingualText, ParallelText
from lowres.readers.corpus_reader import read_corpus
from lowres.readers.segments import read_segments, stream_segments
from lowres.readers.test_sources import find_test_sources

__all__ = [
    "Corpus",
    "ParallelText",
    "MonolingualText",
    "find_test_sources",
    "read_corpus",
    "read_segments",
    "stream_segments",
]
