"""A from-scratch Transformer in NumPy, read from its CTranslate2 file and decoded step by step.

CTranslate2's `Translator` exposes no single decoding step, which an ensemble needs.
"""

import io
import struct
from pathlib import Path

import numpy as np

from lowres.text.special_tokens import PAD
from lowres.utils.errors import make_corrupted_file_error

_BINARY_VERSION = 6
# In the order of CTranslate2's `DataType`.
_DTYPES = ("float32", "int8", "int16", "int32", "float16")
_LAYER_NORM_EPSILON = 1e-5


def read_ct2_variables(path: Path) -> dict[str, np.ndarray]:
    """Return the variables of the CTranslate2 `model.bin` at `path`, with fp32 weights."""
    stream = io.BytesIO(path.read_bytes())

    def read_integer(code: str) -> int:
        return int(struct.unpack(code, stream.read(struct.calcsize(code)))[0])

    def read_string() -> str:
        return stream.read(read_integer("H"))[:-1].decode()

    variables = {}
    try:
        if (version := read_integer("I")) != _BINARY_VERSION:
            raise ValueError(f"binary version {version}, expected {_BINARY_VERSION}")
        read_string()  # The specification's name.
        read_integer("I")  # Its revision.
        for _ in range(read_integer("I")):
            name = read_string()
            shape = [read_integer("I") for _ in range(read_integer("B"))]
            dtype = _DTYPES[read_integer("B")]
            variables[name] = np.frombuffer(stream.read(read_integer("I")), dtype).reshape(shape)
        for name, scale in list(variables.items()):
            if name.endswith("/weight_scale"):
                weight_name = name.removesuffix("_scale")
                variables[weight_name] = variables[weight_name] / scale[:, None]
        for _ in range(read_integer("I")):
            alias = read_string()
            variables[alias] = variables[read_string()]
    except (struct.error, ValueError, LookupError) as error:
        raise make_corrupted_file_error(path, str(error)) from None
    return variables


def apply_softmax(scores: np.ndarray) -> np.ndarray:
    """Replace `scores` by their softmax over the last axis, and return them."""
    scores -= scores.max(-1, keepdims=True)
    np.exp(scores, out=scores)
    scores /= scores.sum(-1, keepdims=True)
    return scores


class NumpyTransformer:
    """The layers of the model in `model_directory`, by their CTranslate2 names."""

    def __init__(self, model_directory: Path) -> None:
        self._variables = read_ct2_variables(model_directory / "model.bin")
        self.head_count = int(self._variables["decoder/num_heads"])
        self._embeddings = self._variables["decoder/embeddings/weight"]  # (vocabulary, hidden)

    def list_layers(self, stack: str) -> list[str]:
        """Return the names of the layers of the `stack` "encoder" or "decoder"."""
        count = sum(
            name.startswith(stack) and name.endswith("ffn/linear_0/weight")
            for name in self._variables
        )
        return [f"{stack}/layer_{index}" for index in range(count)]

    def embed_tokens(self, tokens: np.ndarray, positions: int | slice) -> np.ndarray:
        """Return the input states (..., hidden) of `tokens` at `positions`."""
        sinusoids = self._variables["decoder/position_encodings/encodings"][positions]
        return self._embeddings[tokens] * self._embeddings.shape[1] ** 0.5 + sinusoids

    def apply_linear(self, name: str, states: np.ndarray) -> np.ndarray:
        """Return the linear layer `name` applied to `states` (rows, inputs)."""
        outputs = states @ self._variables[f"{name}/weight"].T
        outputs += self._variables[f"{name}/bias"]
        return outputs

    def apply_layer_norm(self, scope: str, states: np.ndarray) -> np.ndarray:
        """Return `states` (rows, hidden) after the layer normalization of `scope`."""
        centered = states - states.mean(-1, keepdims=True)
        variance = np.vecdot(centered, centered)[:, None] / states.shape[1]
        centered /= np.sqrt(variance + _LAYER_NORM_EPSILON)
        centered *= self._variables[f"{scope}/layer_norm/gamma"]
        centered += self._variables[f"{scope}/layer_norm/beta"]
        return centered

    def apply_input_projection(self, scope: str, states: np.ndarray) -> np.ndarray:
        """Return `states` after the normalization and the first linear layer of `scope`."""
        return self.apply_linear(f"{scope}/linear_0", self.apply_layer_norm(scope, states))

    def apply_feed_forward(self, layer: str, states: np.ndarray) -> np.ndarray:
        """Return `states` (rows, hidden) after the feed-forward block of `layer`."""
        activations = np.maximum(self.apply_input_projection(f"{layer}/ffn", states), 0)
        return states + self.apply_linear(f"{layer}/ffn/linear_1", activations)

    def compute_logits(self, states: np.ndarray) -> np.ndarray:
        """Return the logits (rows, vocabulary) of the last decoder layer's `states`."""
        return self.apply_layer_norm("decoder", states) @ self._embeddings.T

    def split_heads(self, states: np.ndarray, batch_size: int, part_count: int) -> np.ndarray:
        """Return `states` (rows, parts * hidden) as (parts, batch, heads, length, head_size)."""
        shape = (batch_size, len(states) // batch_size, part_count, self.head_count, -1)
        return states.reshape(shape).transpose(2, 0, 3, 1, 4)


def _compute_attention(
    query: np.ndarray, key: np.ndarray, value: np.ndarray, mask: np.ndarray | None = None
) -> np.ndarray:
    """Return the context (rows, hidden) for (batch, heads, length, head_size) inputs."""
    scores = (query * query.shape[-1] ** -0.5) @ key.mT
    if mask is not None:
        scores += mask
    context = (apply_softmax(scores) @ value).transpose(0, 2, 1, 3)
    return context.reshape(-1, query.shape[1] * query.shape[3])


class NumpyDecoder:
    """Decodes `source` (sentences, length), padded on the right, one token at a time.

    The hypotheses of a sentence are adjacent, and share one copy of its cross-attention cache.
    """

    def __init__(self, model: NumpyTransformer, source: np.ndarray) -> None:
        self._model = model
        self._layers = model.list_layers("decoder")
        self._position = 0
        # (sentences, 1, 1, source_length)
        self._source_mask = np.where(source == PAD, np.float32("-inf"), 0)[:, None, None]
        memory = self._encode(source)
        # (2, sentences, heads, source_length, head_size)
        self._cross_attention_cache = {
            layer: model.split_heads(
                model.apply_linear(f"{layer}/attention/linear_1", memory), len(source), 2
            ).copy()
            for layer in self._layers
        }
        # (position, hypotheses, 2 * hidden)
        self._self_attention_cache: dict[str, np.ndarray] = {}
        self._parent_indices: np.ndarray | None = None

    def _encode(self, source: np.ndarray) -> np.ndarray:
        model = self._model
        states = model.embed_tokens(source, slice(source.shape[1])).reshape(source.size, -1)
        for layer in model.list_layers("encoder"):
            scope = f"{layer}/self_attention"
            projections = model.apply_input_projection(scope, states)
            query, key, value = model.split_heads(projections, len(source), 3)
            context = _compute_attention(query, key, value, self._source_mask)
            states += model.apply_linear(f"{scope}/linear_1", context)
            states = model.apply_feed_forward(layer, states)
        return model.apply_layer_norm("encoder", states)

    def compute_logits(self, last_tokens: np.ndarray) -> np.ndarray:
        """Return the logits (hypotheses, vocabulary) that follow each hypothesis's last token."""
        states = self._model.embed_tokens(last_tokens, self._position)
        for layer in self._layers:
            states += self._apply_self_attention(layer, states)
            states += self._apply_cross_attention(layer, states)
            states = self._model.apply_feed_forward(layer, states)
        self._position += 1
        return self._model.compute_logits(states)

    def reorder_cache(self, sentence_indices: np.ndarray, parent_indices: np.ndarray) -> None:
        """Continue with only `sentence_indices`, from the hypotheses at `parent_indices`.

        Call it once between any two calls of `compute_logits`.
        """
        self._parent_indices = parent_indices
        if len(sentence_indices) < len(self._source_mask):
            self._source_mask = self._source_mask[sentence_indices]
            for layer, cache in self._cross_attention_cache.items():
                self._cross_attention_cache[layer] = cache[:, sentence_indices]

    def _apply_self_attention(self, layer: str, states: np.ndarray) -> np.ndarray:
        model = self._model
        row_count, hidden_size = states.shape
        projections = model.apply_input_projection(f"{layer}/self_attention", states)
        cache = np.empty((self._position + 1, row_count, 2 * hidden_size), np.float32)
        cache[-1] = projections[:, hidden_size:]
        if self._parent_indices is not None:
            # With the default mode, `take` would write to a buffer first.
            self._self_attention_cache[layer].take(self._parent_indices, 1, cache[:-1], "clip")
        self._self_attention_cache[layer] = cache
        shape = (len(cache), row_count, 2, model.head_count, -1)
        key, value = cache.reshape(shape).transpose(2, 1, 3, 0, 4)
        (query,) = model.split_heads(projections[:, :hidden_size], row_count, 1)
        context = _compute_attention(query, key, value)
        return model.apply_linear(f"{layer}/self_attention/linear_1", context)

    def _apply_cross_attention(self, layer: str, states: np.ndarray) -> np.ndarray:
        model = self._model
        projections = model.apply_input_projection(f"{layer}/attention", states)
        (query,) = model.split_heads(projections, len(self._source_mask), 1)
        key, value = self._cross_attention_cache[layer]
        context = _compute_attention(query, key, value, self._source_mask)
        return model.apply_linear(f"{layer}/attention/linear_2", context)
