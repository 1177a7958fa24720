"""Loading a Hugging Face tokenizer, and extending the vocabulary of its subword model."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from transformers import AutoTokenizer, PreTrainedTokenizerBase

from lowres.pretrained.hub import summarize_error
from lowres.utils.errors import LowresError
from lowres.utils.files import read_json, write_json

Merge = tuple[str, str]
# In a Unigram model, a merged token's log-probability exceeds that of its two parts by this.
_MERGE_SCORE_MARGIN = 0.01


def load_tokenizer(directory: Path) -> PreTrainedTokenizerBase:
    """Load the tokenizer in `directory`, without running remote code."""
    try:
        return AutoTokenizer.from_pretrained(directory, trust_remote_code=False)
    except Exception as error:  # The tokenizers library raises plain Exception.
        raise LowresError(
            f"Cannot load the tokenizer in {directory} ({summarize_error(error)}). Restore its "
            "files, and install the whole extra with: pip install '.[pretrained]'"
        ) from None


def extend_vocabulary(
    tokenizer: PreTrainedTokenizerBase, tokens: Sequence[str] = (), merges: Sequence[Merge] = ()
) -> PreTrainedTokenizerBase:
    """Return a copy of the fast `tokenizer` with `tokens` appended, then the results of `merges`.

    `add_tokens` is not used, because an added token splits the word that contains it.
    """
    new_tokens = [*tokens, *map("".join, merges)]
    vocabulary = tokenizer.get_vocab()
    with tempfile.TemporaryDirectory() as temporary_directory:
        tokenizer.save_pretrained(temporary_directory)
        path = Path(temporary_directory, "tokenizer.json")
        description = read_json(path)
        model = description["model"]
        # Added tokens are numbered from the end of the model's vocabulary, so they move into it.
        if model["type"] == "Unigram":
            min_score = min(score for _, score in model["vocab"])
            added_tokens = sorted(vocabulary, key=vocabulary.__getitem__)[len(model["vocab"]) :]
            model["vocab"] += [[token, min_score] for token in (*added_tokens, *tokens)]
            scores = dict(model["vocab"])
            for left, right in merges:
                scores[left + right] = scores[left] + scores[right] + _MERGE_SCORE_MARGIN
                model["vocab"].append([left + right, scores[left + right]])
        else:
            first_id = max(vocabulary.values()) + 1
            new_ids = {token: index for index, token in enumerate(new_tokens, first_id)}
            model["vocab"] = vocabulary | new_ids
            if merges:
                model["merges"] += map(list, merges)
        write_json(path, description)
        extended = load_tokenizer(Path(temporary_directory))
    assert vocabulary.items() <= extended.get_vocab().items(), "existing token ids changed"
    return extended
