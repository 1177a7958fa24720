"""sacreBLEU's TER, with the same result in a fraction of the time.

sacreBLEU spends nearly all of its time on a Python edit distance for each candidate shift. Here
RapidFuzz ranks the candidates. sacreBLEU's distance is banded, so it is an upper bound on
RapidFuzz's: where the two agree on the best candidate, sacreBLEU would have selected it too.
"""

from typing import cast

from rapidfuzz.distance import Levenshtein
from sacrebleu.metrics import lib_ter


def count_edits(hypothesis: list[str], reference: list[str]) -> int:
    """Return the number of shifts and edits that turn the words `hypothesis` into `reference`."""
    if not reference:
        return len(hypothesis)
    # RapidFuzz compares integers exactly, but strings by hash. sacreBLEU annotates its parameters
    # as lists of strings, and only compares their elements.
    word_ids = {word: index for index, word in enumerate(dict.fromkeys(reference + hypothesis))}
    words = cast(list[str], [word_ids[word] for word in hypothesis])
    reference_words = cast(list[str], [word_ids[word] for word in reference])
    banded_distance = lib_ter.BeamEditDistance(reference_words)

    def compute_fast_distance(candidate: list[str]) -> tuple[int, str]:
        if candidate is words:  # Only the unshifted words need the alignment trace.
            return banded_distance(words)
        return Levenshtein.distance(candidate, reference_words), ""

    shift_count = 0
    candidate_count = 0
    while True:
        gain, shifted, new_candidate_count = lib_ter._shift(
            words, reference_words, compute_fast_distance, candidate_count
        )
        if gain > 0 and banded_distance(shifted)[0] != compute_fast_distance(shifted)[0]:
            gain, shifted, new_candidate_count = lib_ter._shift(
                words, reference_words, banded_distance, candidate_count
            )
        if gain <= 0 or new_candidate_count >= lib_ter._MAX_SHIFT_CANDIDATES:
            return shift_count + banded_distance(words)[0]
        words = shifted
        shift_count += 1
        candidate_count = new_candidate_count
