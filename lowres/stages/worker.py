"""The entry point of a training process, which `lowres.training.launcher` starts.

It serves two kinds of request. `{"run", "job"}` trains a job. `{"measure", "recipe", "code"}`,
with an optional "job", measures training throughput on the data directory "measure".
Imports of torch are inside functions, so that the signal handlers are installed first.
"""

import gc
import json
import logging
import multiprocessing
import os
import queue
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NoReturn

from lowres.training.launcher import INTERRUPTED_STATUS
from lowres.utils.errors import LowresError
from lowres.utils.logs import configure_logging

_MIN_TIMED_STEPS = 5
_TIMED_SECONDS = 15
# An interrupted predecessor may still be saving its checkpoint.
_LOCK_TIMEOUT_SECONDS = 120
_LOG_FORMAT = "%(asctime)s | %(levelname)s | %(name)s | %(message)s"

Request = dict[str, Any]


def _measure_throughput(request: Request) -> dict[str, float]:
    start_time = time.monotonic()
    from lowres.backends import get_backend
    from lowres.config.schema import Recipe
    from lowres.languages import Language
    from lowres.training.distributed import DistributedContext
    from lowres.training.state import StepResult

    recipe = Recipe.model_validate(request["recipe"])
    backend = get_backend(recipe)
    distributed = DistributedContext("timing", request["rendezvous_file"])
    language = Language(request["code"], "", "")
    engine = backend.build_engine(
        language, request.get("job"), Path(request["measure"]), distributed
    )
    start_seconds = time.monotonic() - start_time
    steps: list[StepResult] = []
    deadline = time.monotonic() + min(_TIMED_SECONDS, recipe.minutes or _TIMED_SECONDS)
    while distributed.all_reduce_any(len(steps) < _MIN_TIMED_STEPS or time.monotonic() < deadline):
        steps.append(engine.train_step())
    if backend.has_base_model:
        # Its batches have many shapes, so the same batches are timed again with warm kernels.
        engine.num_updates = 0  # type: ignore[attr-defined]
        steps += [engine.train_step() for _ in range(len(steps))]
    distributed.shutdown()
    # The first steps include kernel compilation and page faults.
    token_counts, _, seconds = zip(*steps[len(steps) // 2 :], strict=True)
    return {
        "start_seconds": start_seconds,
        "update_seconds": sum(seconds) / len(seconds),
        "tokens_a_second": sum(token_counts) / sum(seconds),
    }


@contextmanager
def _log_to_file(path: Path) -> Iterator[None]:
    """Append the records of fairseq, of other libraries and of lowres to `path`."""
    handler = logging.FileHandler(path, encoding="utf-8", errors="backslashreplace")
    handler.setFormatter(logging.Formatter(_LOG_FORMAT))
    loggers = (logging.getLogger(), logging.getLogger("lowres"))
    for logger in loggers:
        logger.addHandler(handler)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeHandler(handler)
        with suppress(OSError):  # A full disk is reported by the checkpoint's writer.
            handler.close()


class Worker:
    """Serves requests until its input closes. Once a job has a model, a signal saves it first."""

    def __init__(self) -> None:
        self._requests: queue.SimpleQueue[Request | None] = queue.SimpleQueue()
        self._stop_event = threading.Event()
        self._is_busy = False
        self._has_unsaved_model = False
        # A library's output must not be mistaken for a response.
        self._responses = os.fdopen(os.dup(sys.stdout.fileno()), "wb", buffering=0)
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def serve_requests(self) -> None:
        """Respond to each request on standard input."""
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(signal_number, self._handle_interrupt)
        threading.Thread(target=self._read_requests, daemon=True).start()
        while request := self._requests.get():
            result = None
            try:
                if "measure" in request:
                    result = _measure_throughput(request)
                else:
                    self._train_job(request)
            except (LowresError, OSError) as error:
                self._exit_with_error(str(error))
            except RuntimeError as error:
                if not any(library in str(error).lower() for library in ("gloo", "nccl")):
                    raise
                self._exit_with_error(
                    f"Lost another training process ({error}). The same command resumes the run."
                )
            gc.collect()  # fairseq's trainer is in reference cycles, and the next job needs memory.
            self._is_busy = False
            self._send_response({"result": result})

    def _read_requests(self) -> None:
        # Unbuffered, since a daemon thread must not hold a buffer's lock at interpreter exit.
        with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as requests:
            for line in requests:
                self._is_busy = True
                self._requests.put(json.loads(line))
        if self._is_busy:
            self._handle_interrupt()
        self._requests.put(None)

    def _handle_interrupt(self, *_: object) -> None:
        if not self._has_unsaved_model:
            _exit_immediately(INTERRUPTED_STATUS)
        self._stop_event.set()

    def _send_response(self, response: dict[str, object]) -> None:
        with suppress(BrokenPipeError):
            self._responses.write(json.dumps(response).encode() + b"\n")

    def _exit_with_error(self, message: str) -> NoReturn:
        self._send_response({"error": message})
        _exit_immediately(1)

    def _train_job(self, request: Request) -> None:
        from lowres.backends import get_backend
        from lowres.run.run import Run, lock_directory
        from lowres.training.distributed import DistributedContext
        from lowres.training.jobs import get_teacher_directory, plan_jobs
        from lowres.training.trainer import Trainer, run_worker_loop
        from lowres.translator import Translator

        run = Run(request["run"])
        backend = get_backend(run.recipe)
        jobs = plan_jobs(run.recipe, run.language, run.companions)
        job = next(job for job in jobs if job.name == request["job"])
        layout = run.layout.get_job(job.name)
        is_rank_zero = os.environ["RANK"] == "0"
        with ExitStack() as stack:
            if is_rank_zero:
                stack.enter_context(lock_directory(layout.directory, _LOCK_TIMEOUT_SECONDS))
                stack.enter_context(_log_to_file(layout.fairseq_log))
            distributed = DistributedContext(job.name, request["rendezvous_file"])
            if is_rank_zero and job.synthetic:
                teacher = get_teacher_directory(run.recipe, job)
                backend.write_synthetic_data(run, job, Translator(teacher) if teacher else None)
            if not distributed.all_reduce_any(layout.result.exists()):
                start_time = time.monotonic()
                module = backend.build_training_module(run, job, distributed)
                self._has_unsaved_model = True
                if is_rank_zero:
                    Trainer(run, job, distributed, module, start_time).train(self._stop_event)
                else:
                    run_worker_loop(module, distributed, self._stop_event)
            distributed.shutdown()
        self._has_unsaved_model = False
        if self._stop_event.is_set() or not layout.result.exists():
            sys.exit(INTERRUPTED_STATUS)


def _exit_immediately(status: int) -> NoReturn:
    """Exit without the interpreter's shutdown, which would wait for the process group."""
    for child in multiprocessing.active_children():
        child.kill()
    os._exit(status)


def main() -> None:
    configure_logging()
    # Libraries' records and warnings go to `train.log`, and with --verbose to standard error too.
    is_verbose = logging.getLogger("lowres").isEnabledFor(logging.DEBUG)
    handler = logging.StreamHandler() if is_verbose else logging.NullHandler()
    logging.basicConfig(level=logging.INFO, format=_LOG_FORMAT, handlers=[handler])
    logging.captureWarnings(True)
    logging.raiseExceptions = False
    Worker().serve_requests()


if __name__ == "__main__":
    main()
