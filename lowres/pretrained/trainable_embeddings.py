"""Training selected rows of frozen embedding matrices: new tags, characters and tokens."""

from collections import defaultdict
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import PreTrainedModel

from lowres.pretrained.base_model import list_embedding_modules


class TrainableEmbeddingRows(nn.Module):
    """Adds a trained delta to the rows `token_ids` of the matrix that `modules` share.

    peft's trainable tokens copy the whole matrix at each step, and treat Flan-T5's as tied.
    """

    def __init__(
        self, modules: Sequence[nn.Embedding | nn.Linear], token_ids: Sequence[int]
    ) -> None:
        super().__init__()
        vocabulary_size, hidden_size = modules[0].weight.shape
        # The delta, (tokens, hidden). Its name is part of a stored state-dict key.
        self.change = nn.Parameter(torch.zeros(len(token_ids), hidden_size))
        self.token_ids = nn.Buffer(torch.tensor(token_ids), persistent=False)
        # For each token id: 1 + its index in `change`, or 0 if its row is frozen.
        delta_indices = torch.zeros(vocabulary_size, dtype=torch.int64)
        delta_indices[self.token_ids] = torch.arange(1, len(token_ids) + 1)
        self.delta_indices = nn.Buffer(delta_indices, persistent=False)
        # A tuple, so that nn.Module does not register them as submodules.
        self._hooked_modules = tuple(modules)
        self._hooks = [module.register_forward_hook(self._add_delta) for module in modules]

    def _add_delta(self, module: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
        if isinstance(module, nn.Linear):
            logit_delta = F.linear(inputs[0], self.change.to(inputs[0].dtype))  # (..., tokens)
            return output.index_add(-1, self.token_ids, logit_delta.to(output.dtype))
        padded_delta = F.pad(self.change, (0, 0, 1, 0))  # (1 + tokens, hidden)
        delta = F.embedding(self.delta_indices[inputs[0]], padded_delta)  # (..., hidden)
        return output + (delta * getattr(module, "embed_scale", 1)).to(output.dtype)

    @torch.no_grad()
    def merge_delta(self) -> None:
        """Add the delta to the matrix itself, and remove the forward hooks."""
        matrix = self._hooked_modules[0].weight
        matrix.data = matrix.index_add(0, self.token_ids, self.change.to(matrix.dtype))
        for hook in self._hooks:
            hook.remove()


def build_trainable_rows(
    model: PreTrainedModel, token_ids: Sequence[Sequence[int]]
) -> nn.ModuleList:
    """Return a `TrainableEmbeddingRows` for each frozen embedding matrix of `model` that needs it.

    `token_ids` lists the rows to train for each side.
    """
    modules_by_matrix: dict[Tensor, list[nn.Embedding | nn.Linear]] = defaultdict(list)
    ids_by_matrix: dict[Tensor, set[int]] = defaultdict(set)
    for module, side in list_embedding_modules(model):
        if module not in modules_by_matrix[module.weight]:
            modules_by_matrix[module.weight].append(module)
        ids_by_matrix[module.weight].update(token_ids[side])
    return nn.ModuleList(
        TrainableEmbeddingRows(modules, sorted(ids_by_matrix[matrix]))
        for matrix, modules in modules_by_matrix.items()
        if ids_by_matrix[matrix] and not matrix.requires_grad
    )
