"""Translation prompts for a causal language model."""

from collections.abc import Sequence
from itertools import takewhile

from transformers import PreTrainedConfig, PreTrainedTokenizerBase

from lowres.languages import Direction
from lowres.pretrained.dataset import Example
from lowres.text.normalization import normalize_text

# Tran et al. (2024) prompt in Irish. Any further language gets the same prompt in English.
_IRISH_INSTRUCTION = "Aistrigh {} go {}:"
_IRISH_LANGUAGE_NAMES = {"en": "Béarla", "ga": "Gaeilge"}
_ENGLISH_INSTRUCTION = "Translate {} to {}:"
_DEFAULT_CONTEXT_LENGTH = 2048


def get_context_length(config: PreTrainedConfig) -> int:
    """Return the maximum sequence length of a model of `config`."""
    return getattr(config.get_text_config(), "max_position_embeddings", _DEFAULT_CONTEXT_LENGTH)


def encode_text(tokenizer: PreTrainedTokenizerBase, text: str) -> list[int]:
    """Return the ids of `text`, with any BOS and no EOS. A special token's name stays text."""
    ids = tokenizer(text, split_special_tokens=True)["input_ids"]
    return ids[:-1] if ids[-1:] == [tokenizer.eos_token_id] else ids


def find_common_prefix(sequences: Sequence[Sequence[int]]) -> list[int]:
    """Return the longest prefix that all `sequences` share."""
    columns = zip(*sequences, strict=False)
    return [column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns)]


def build_completion_example(
    tokenizer: PreTrainedTokenizerBase, prompt: str, completion: str
) -> Example:
    """Return `prompt` and `completion` as one sequence, with loss on `completion` only."""
    ids = encode_text(tokenizer, prompt + completion)
    prompt_length = len(find_common_prefix([ids, encode_text(tokenizer, prompt)]))
    return Example((), ids, max(prompt_length, 1))


class PromptTemplate:
    """The prompt for `direction`. `examples` are normalized (source, target) pairs.

    A prompt is `prefix`, the source sentence and `suffix`.
    """

    def __init__(
        self,
        tokenizer: PreTrainedTokenizerBase,
        direction: Direction,
        examples: Sequence[tuple[str, str]] = (),
    ) -> None:
        self._tokenizer = tokenizer
        languages = (direction.source, direction.target)
        is_irish = any(language.code == "ga" for language in languages)
        instruction = _IRISH_INSTRUCTION if is_irish else _ENGLISH_INSTRUCTION
        source_name, target_name = (
            _IRISH_LANGUAGE_NAMES[language.code] if is_irish else language.name
            for language in languages
        )
        self.suffix = f"\n{target_name}:"
        example_text = "".join(
            f"{source_name}: {source}{self.suffix} {target}\n" for source, target in examples
        )
        heading = instruction.format(source_name, target_name)
        self.prefix = f"{heading}\n\n{example_text}{source_name}: "

    def format_prompt(self, source: str) -> str:
        """Return the prompt for the sentence `source`."""
        return self.prefix + source + self.suffix

    def encode_prompt(self, source: str) -> list[int]:
        """Return the token ids of the prompt for the sentence `source`."""
        return encode_text(self._tokenizer, self.format_prompt(source))

    def build_example(self, source: str, target: str) -> Example:
        """Return the training example for the raw sentences `source` and `target`."""
        prompt = self.format_prompt(normalize_text(source))
        return build_completion_example(self._tokenizer, prompt, f" {normalize_text(target)}\n")
