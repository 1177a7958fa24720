"""Which members of an ensemble decode together."""

from collections.abc import Hashable, Sequence

from lowres.run.run import Run
from lowres.text.vocabulary import Vocabulary


def group_by_vocabulary(members: Sequence[Run]) -> list[list[Run]]:
    """Return `members` in groups that share a vocabulary, in order of first occurrence.

    A pretrained model has a tokenizer instead of a vocabulary, and is always alone in its group.
    """
    if len(members) == 1:
        return [list(members)]
    groups: dict[Hashable, list[Run]] = {}
    for index, member in enumerate(members):
        key: Hashable = index
        if member.summary.vocabulary_size:
            member.verify_translation_files()
            key = tuple(Vocabulary(member.data).pieces)
        groups.setdefault(key, []).append(member)
    return list(groups.values())


def describe_combination(members: Sequence[Run]) -> str:
    """Return a phrase on how an ensemble combines its `members`."""
    group_count = len(group_by_vocabulary(members))
    averaging = "probabilities averaged at each decoding step"
    selection = "minimum Bayes risk selection among their outputs, by chrF"
    if group_count == 1:
        method = averaging
    elif group_count == len(members):
        method = selection
    else:
        method = f"{averaging} where they share a vocabulary, then {selection}"
    return f"ensemble of {len(members)} runs, with {method}"
