"""Beam search and sampling on CTranslate2, and the choice of a search for a GPU."""

import ctypes
import logging
import sys
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path

import ctranslate2

from lowres.decoding.search import (
    SAMPLING_TOP_K,
    UNCONSTRAINED,
    Hypothesis,
    Search,
    SearchConstraints,
    TargetVocabulary,
    group_by_length_limits,
)
from lowres.utils.errors import LowresError, make_corrupted_file_error
from lowres.utils.hardware import get_cpu_count, has_gpu

logger = logging.getLogger(__name__)

# A CPU translates fewer segments than this in less time than a GPU needs to initialize.
GPU_SEGMENTS = 256
_HYPOTHESES_PER_BATCH = {"cpu": 160, "cuda": 2560}
_SCORING_BATCH_SIZE = 32


def _load_translator(directory: Path, device: str, worker_count: int) -> ctranslate2.Translator:
    # CTranslate2 sets OpenMP to one thread, which would slow torch down in the same process.
    torch = sys.modules.get("torch")
    thread_count = torch.get_num_threads() if torch else None
    try:
        return ctranslate2.Translator(
            str(directory), device, inter_threads=worker_count, intra_threads=1
        )
    except RuntimeError as error:
        raise make_corrupted_file_error(directory / "model.bin", str(error)) from None
    finally:
        if torch:
            torch.set_num_threads(thread_count)


class CTranslate2Search:
    """Searches with the CTranslate2 model in `model_directory`.

    With a `seed` it uses one thread, and its samples are reproducible if no other search runs.
    """

    def __init__(
        self,
        model_directory: Path,
        vocabulary: TargetVocabulary,
        device: str = "cpu",
        seed: int | None = None,
        constraints: SearchConstraints = UNCONSTRAINED,
    ) -> None:
        # Single-threaded workers on separate batches are faster than several threads on one.
        worker_count = get_cpu_count() if device == "cpu" and seed is None else 1
        self._model = _load_translator(model_directory, device, worker_count)
        self._vocabulary = vocabulary
        self._prefix = list(vocabulary.forced_start)
        self._constraints = constraints
        self._suppressed_sequences = [[piece] for piece in vocabulary.get_suppressed_tokens()]
        if seed is not None:
            ctranslate2.set_random_seed(seed)

    def generate(
        self, sources: Sequence[list[str]], beam: int, sample: bool = False, no_repeat: int = 0
    ) -> list[list[Hypothesis]]:
        """Return `beam` hypotheses for each of `sources`, with no `no_repeat`-gram repeated."""
        constraints = self._constraints.select_for_beam(beam)
        groups = group_by_length_limits(sources, self._vocabulary, constraints.min_length_ratio)
        futures: dict[int, ctranslate2.AsyncTranslationResult] = {}
        for limits, indices in groups:
            group_futures = self._model.translate_batch(
                [sources[index] for index in indices],
                target_prefix=[self._prefix] * len(indices) if self._prefix else None,
                asynchronous=True,
                max_batch_size=max(_HYPOTHESES_PER_BATCH[self._model.device] // beam, 1),
                beam_size=beam,
                num_hypotheses=beam,
                repetition_penalty=constraints.repetition_penalty,
                no_repeat_ngram_size=no_repeat,
                sampling_topk=SAMPLING_TOP_K if sample else 1,
                min_decoding_length=limits.min_length,
                max_decoding_length=limits.max_length,
                suppress_sequences=self._suppressed_sequences,
                disable_unk=True,
                return_scores=True,
                return_end_token=True,
            )
            futures.update(zip(indices, group_futures, strict=True))
        return [self._get_hypotheses(futures[index].result()) for index in range(len(sources))]

    def _get_hypotheses(self, result: ctranslate2.TranslationResult) -> list[Hypothesis]:
        # CTranslate2 divides each score by its length, which includes the end token.
        return [
            Hypothesis(
                pieces[len(self._prefix) :], score * len(pieces), pieces[-1] == self._vocabulary.end
            )
            for pieces, score in zip(result.hypotheses, result.scores, strict=True)
        ]

    def score_pairs(self, pairs: Sequence[tuple[list[str], list[str]]]) -> list[float]:
        """Return log P(target, end token | source) for each of the (source, target) `pairs`."""
        sources = [source for source, _ in pairs]
        targets = [target for _, target in pairs]
        results = self._model.score_batch(sources, targets, max_batch_size=_SCORING_BATCH_SIZE)
        return [sum(result.log_probs) for result in results]


def run_smoke_test(search: Search, vocabulary: TargetVocabulary) -> Hypothesis:
    """Run `search`'s model once. CTranslate2 skips it for a source that is only an end token."""
    return search.generate([["a", vocabulary.end]], 1, False)[0][0]


def has_cuda_device() -> bool:
    """Return whether the driver reports a GPU. It does not import torch."""
    return bool(ctranslate2.get_cuda_device_count())


def build_gpu_search[Fallback: Search](
    model_directory: Path,
    vocabulary: TargetVocabulary,
    build_torch_search: Callable[[], Fallback],
    constraints: SearchConstraints = UNCONSTRAINED,
    seed: int | None = None,
) -> CTranslate2Search | Fallback | None:
    """Return a search on the GPU, or None if only the CPU can search.

    CTranslate2 needs cuBLAS 12. Beside torch's CUDA 13 build, `build_torch_search` is used.
    """
    if not has_cuda_device():
        return None
    if _has_cublas():
        try:
            search = CTranslate2Search(model_directory, vocabulary, "cuda", seed, constraints)
            run_smoke_test(search, vocabulary)
            return search
        except (LowresError, RuntimeError, ValueError) as error:
            logger.debug(f"CTranslate2 cannot use the GPU: {error}")
    if not (find_spec("torch") and has_gpu()):
        return None
    try:
        return build_torch_search()
    except LowresError as error:
        logger.warning(f"Translating on the CPU. The GPU needs the checkpoint: {error}")
        return None


def _has_cublas() -> bool:
    """Return whether CTranslate2's cuBLAS loads. It fails only after copying a model to the GPU."""
    try:
        ctypes.CDLL("cublas64_12.dll" if sys.platform == "win32" else "libcublas.so.12")
    except OSError:
        return False
    return True
