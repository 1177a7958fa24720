"""A data summary as text, for the terminal, the report and the checklist."""

from collections.abc import Iterator, Mapping

from lowres.run.records import DataSummary, HeldOutStatistics, SyntheticPairCounts


def format_counts(counts: Mapping[str, int]) -> str:
    """Return `counts` as `3 duplicate, 1 empty`, or `none`."""
    return ", ".join(f"{count:,} {name}" for name, count in counts.items()) or "none"


def format_summary(summary: DataSummary) -> Iterator[str]:
    """Yield the lines that describe what `prepare` read, dropped and built."""
    pairs = summary.pairs
    yield (
        f"Pairs: {pairs.kept_count:,} kept of {pairs.read_count:,}. "
        f"Dropped: {format_counts(pairs.drop_counts)}."
    )
    for code, mono in summary.monolingual.items():
        if mono.line_count:
            yield (
                f"Monolingual {code}: {mono.sentence_count:,} sentences from {mono.line_count:,} "
                f"lines. Dropped: {format_counts(mono.drop_counts)}."
            )
    if summary.correction_count:
        yield (
            f"Corrections: {summary.correction_count:,} of the pairs, "
            f"{summary.new_correction_count:,} of them new. They are upsampled."
        )
    yield from format_held_out(summary.held_out)
    if summary.ancestor_overlap_counts:
        counts = ", ".join(
            f"{count:,} of {name}" for name, count in summary.ancestor_overlap_counts.items()
        )
        yield f"Held-out lines that the parent or its ancestors trained on: {counts}."
    if summary.augmented_pair_counts:
        yield f"Extra pairs: {format_counts(summary.augmented_pair_counts)}."
    if summary.transliteration_pair_count:
        yield f"Transliteration: learnt from {summary.transliteration_pair_count:,} words."
    if summary.vocabulary_size:
        yield f"Vocabulary: {summary.vocabulary_size:,} pieces."


def format_held_out(held_out: Mapping[str, HeldOutStatistics]) -> Iterator[str]:
    """Yield a line for each set in `held_out`."""
    for name, statistics in held_out.items():
        line = (
            f"{name.capitalize()}: {statistics.line_count:,} lines, {statistics.overlap_count:,} "
            "of them also in the training pairs as given."
        )
        if statistics.suspect_counts:
            line += f" Suspect, but left as given: {format_counts(statistics.suspect_counts)}."
        yield line


def format_synthetic(round_name: str, pairs: Mapping[str, SyntheticPairCounts]) -> Iterator[str]:
    """Yield a line for each direction in `pairs`, of the back-translation round `round_name`."""
    for direction, counts in pairs.items():
        line = f"{round_name}, {direction}: {counts.kept_count:,} synthetic pairs."
        if counts.drop_counts:
            line += f" Dropped: {format_counts(counts.drop_counts)}."
        yield line
