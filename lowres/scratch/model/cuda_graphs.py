"""The training pass and the optimizer step as CUDA graphs, which replay kernels without Python.

A graph has fixed shapes, so batches are padded to a few sizes, with one graph for each.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from lowres.scratch.model.packing import ROW_MULTIPLE
from lowres.text.special_tokens import MAX_POSITIONS, PAD
from lowres.training.torch_utils import get_gradients

# Takes the packed row count and the batch, adds to the gradients, and returns the losses.
TrainingPass = Callable[[int, Sequence[Tensor]], Tensor]
# torch's fused attention copies a mask whose length is not a multiple of this.
_MASK_ALIGNMENT = 16
# Other threads, such as NCCL's, may use the GPU during a capture.
_CAPTURE_ERROR_MODE = "thread_local"


def round_up(count: int, bits: int, multiple: int = 1) -> int:
    """Round `count` up to at most `bits` significant bits, and to `multiple`, a power of two."""
    step = max(1 << max(count.bit_length() - bits, 0), multiple)
    return -(-count // step) * step


class _CapturedGraph(NamedTuple):
    graph: torch.cuda.CUDAGraph
    static_batch: list[Tensor]
    losses: Tensor


class CUDAGraphCache:
    """Captures and replays the passes that add to the gradients of `parameters`."""

    def __init__(self, parameters: Iterable[Tensor]) -> None:
        self._parameters = list(parameters)
        self._gradients = [torch.zeros_like(parameter) for parameter in self._parameters]
        self._graphs: dict[tuple[int, int, int], _CapturedGraph] = {}
        # One memory pool serves all graphs: a replay leaves nothing in it that a later one needs.
        self._pool = torch.cuda.graph_pool_handle()
        self._stream = torch.cuda.Stream()

    def replay_pass(
        self, run_pass: TrainingPass, batch: Sequence[Tensor], max_tokens: int
    ) -> Tensor:
        """Replay `run_pass` on `batch`, right-padded ids with at most `max_tokens` tokens each."""
        sentence_count = round_up(len(batch[0]), 2)
        max_length = max(ids.shape[1] for ids in batch)
        length = min(round_up(max_length, 2, _MASK_ALIGNMENT), MAX_POSITIONS)
        row_count = round_up(max_tokens + 1, 3, ROW_MULTIPLE)
        key = (sentence_count, length, row_count)
        if key not in self._graphs:
            static_batch = [ids.new_full((sentence_count, length), PAD) for ids in batch]
            self._graphs[key] = self._capture_graph(run_pass, row_count, static_batch)
        captured = self._graphs[key]
        for static_ids, ids in zip(captured.static_batch, batch, strict=True):
            static_ids.fill_(PAD)[: len(ids), : ids.shape[1]] = ids
        self._attach_gradients()
        captured.graph.replay()
        return captured.losses.clone()

    def _attach_gradients(self) -> None:
        """Zero and reattach the tensors that graphs add to, if `zero_grad` has detached them."""
        if self._parameters[0].grad is None:
            torch._foreach_zero_(self._gradients)
            self._set_gradients(self._gradients)

    def _set_gradients(self, gradients: Sequence[Tensor | None]) -> None:
        for parameter, gradient in zip(self._parameters, gradients, strict=True):
            parameter.grad = gradient

    def _capture_graph(
        self, run_pass: TrainingPass, row_count: int, static_batch: list[Tensor]
    ) -> _CapturedGraph:
        self._attach_gradients()
        # Autograd would add to an existing gradient with one kernel for each parameter.
        self._set_gradients([None] * len(self._parameters))
        if not self._graphs:
            # First-use initialization cannot be captured.
            self._stream.wait_stream(torch.cuda.current_stream())
            with (
                torch.random.fork_rng([torch.cuda.current_device()]),
                torch.cuda.stream(self._stream),
            ):
                run_pass(row_count, static_batch)
            self._set_gradients([None] * len(self._parameters))
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, self._pool, self._stream, _CAPTURE_ERROR_MODE):
            losses = run_pass(row_count, static_batch)
            torch._foreach_add_(self._gradients, get_gradients(self._parameters))
        self._set_gradients(self._gradients)
        return _CapturedGraph(graph, static_batch, losses)


class OptimizerGraph:
    """Runs `update`, which reads the gradients of `parameters`, as a graph on a GPU."""

    def __init__(self, update: Callable[[], None], parameters: Iterable[Tensor]) -> None:
        self._update = update
        self._parameters = list(parameters)
        self._gradient_addresses: list[int] = []
        self._graph: torch.cuda.CUDAGraph | None = None

    def run_update(self) -> None:
        """Replay the graph if the gradients have not moved since the last call, else run eagerly.

        So the first call, which allocates the optimizer's state, is never captured.
        """
        addresses = [gradient.data_ptr() for gradient in get_gradients(self._parameters)]
        if self._parameters[0].is_cpu or addresses != self._gradient_addresses:
            self._gradient_addresses = addresses
            self._graph = None
            self._update()
            return
        if self._graph is None:
            self._graph = torch.cuda.CUDAGraph()
            # cuBLAS has one workspace per stream, so the default one would be shared by all graphs.
            with torch.cuda.graph(self._graph, None, torch.cuda.Stream(), _CAPTURE_ERROR_MODE):
                self._update()
        self._graph.replay()
