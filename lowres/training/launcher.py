"""Starting worker processes, one for each device, and sending them requests.

A request and its response are each one line of JSON, on the worker's standard input and output.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, Self

from lowres.utils.errors import LowresError
from lowres.utils.hardware import get_cpu_count, get_gpu_count

INTERRUPTED_STATUS = 128 + signal.SIGINT
# glibc otherwise unmaps large blocks after every step, and each comes back as page faults.
# Its caches of small blocks keep freed tensors from coalescing, which costs 25% more memory.
_MALLOC_TUNABLES = {
    "mmap_threshold": 1 << 30,
    "trim_threshold": 1 << 32,
    "hugetlb": 1,
    "tcache_count": 0,
    "mxfast": 0,
}
WORKER_ENVIRONMENT = {
    "GLIBC_TUNABLES": ":".join(f"glibc.malloc.{k}={v}" for k, v in _MALLOC_TUNABLES.items()),
    # At OpenMP's default of 300,000, a spinning thread delays the thread that it waits for.
    "GOMP_SPINCOUNT": "3000",
}


def get_rank_and_world_size() -> tuple[int, int]:
    """Return this process's rank and the world size under torchrun; 0 and 1 without it."""
    if "TORCHELASTIC_RUN_ID" not in os.environ:
        return 0, 1
    return int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])


def _build_worker_environments(batches_per_update: int) -> list[dict[str, str]]:
    """Return the variables of each worker that this process starts."""
    world_size = get_rank_and_world_size()[1]
    if world_size > 1:
        if batches_per_update % world_size:
            raise LowresError(
                f"This run has {batches_per_update} batches per update, which {world_size} "
                f"processes cannot share equally. Start a number of processes that divides "
                f"{batches_per_update}, or prepare a new run with --gpus {world_size}."
            )
        return [{}]
    device_count = (get_gpu_count() or get_cpu_count()) if batches_per_update > 1 else 1
    world_size = max(n for n in range(1, device_count + 1) if batches_per_update % n == 0)
    thread_count = max(get_cpu_count() // world_size, 1)
    shared = {"WORLD_SIZE": str(world_size), "OMP_NUM_THREADS": str(thread_count)}
    return [shared | {"RANK": str(rank), "LOCAL_RANK": str(rank)} for rank in range(world_size)]


def _exchange_messages(worker: subprocess.Popen[bytes], request: Mapping[str, object]) -> Any:
    """Send `request` to `worker`, and return its response; None if it was interrupted."""
    assert worker.stdin and worker.stdout
    with suppress(BrokenPipeError):
        worker.stdin.write(json.dumps(request).encode() + b"\n")
        worker.stdin.flush()
    if line := worker.stdout.readline():
        response = json.loads(line)
        if "error" in response:
            raise LowresError(response["error"])
        return response
    status = worker.wait()
    if status == INTERRUPTED_STATUS:
        return None
    cause = " It may have run out of memory." if status == -signal.SIGKILL else ""
    raise LowresError(f"Training failed (status {status}).{cause} The same command resumes it.")


def _forward_stderr(stream: IO[bytes]) -> None:
    for line in stream:
        print(line.decode(errors="replace"), end="", file=sys.stderr, flush=True)


class WorkerPool:
    """Workers on as many devices as can share `batches_per_update`, started on first use.

    A worker saves and exits when its input closes, so it cannot outlive a killed parent.
    """

    def __init__(self, batches_per_update: int = 1) -> None:
        self._batches_per_update = batches_per_update
        self._workers: list[subprocess.Popen[bytes]] = []
        self._stderr_threads: list[threading.Thread] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop_workers()

    def run_request(self, request: Mapping[str, object]) -> Any:
        """Run `request` (see `lowres.stages.worker`) on all workers, and return rank 0's result."""
        if not self._workers:
            self._start_workers()
        with tempfile.TemporaryDirectory() as temporary_directory:
            is_torchrun = get_rank_and_world_size()[1] > 1
            rendezvous_file = None if is_torchrun else str(Path(temporary_directory, "rendezvous"))
            responses = self._broadcast_request({**request, "rendezvous_file": rendezvous_file})
            # fairseq caches its process group, so only a single process can serve another request.
            if is_torchrun or len(self._workers) > 1:
                self.stop_workers()
        if None in responses:
            raise KeyboardInterrupt
        return responses[0]["result"]

    def stop_workers(self) -> None:
        """Close the workers' inputs, and wait until they have exited."""
        self._close_inputs()
        while self._stderr_threads:
            self._stderr_threads.pop().join()
        while self._workers:
            with self._workers.pop() as worker:
                worker.wait()

    def _start_workers(self) -> None:
        for environment in _build_worker_environments(self._batches_per_update):
            worker = subprocess.Popen(
                [sys.executable, "-P", "-m", "lowres.stages.worker"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                # A notebook replaces `sys.stderr`, but not the descriptor that workers inherit.
                stderr=None if sys.stderr is sys.__stderr__ else subprocess.PIPE,
                env=WORKER_ENVIRONMENT | dict(os.environ) | environment,
            )
            self._workers.append(worker)
            if worker.stderr:
                thread = threading.Thread(target=_forward_stderr, args=[worker.stderr], daemon=True)
                thread.start()
                self._stderr_threads.append(thread)

    def _broadcast_request(self, request: Mapping[str, object]) -> list[Any]:
        with ThreadPoolExecutor(len(self._workers)) as executor:
            futures = [executor.submit(_exchange_messages, w, request) for w in self._workers]
            try:
                for future in as_completed(futures):
                    future.result()
            except LowresError:
                for worker in self._workers:
                    worker.kill()  # It would wait for the failed rank until the group's timeout.
                raise
            except BaseException:
                self._close_inputs()
                raise
        return [future.result() for future in futures]

    def _close_inputs(self) -> None:
        for worker in self._workers:
            assert worker.stdin
            with suppress(BrokenPipeError):
                worker.stdin.close()


def launch_workers(request: Mapping[str, object], batches_per_update: int = 1) -> Any:
    """Run one `request` in a new `WorkerPool(batches_per_update)`, and return its result."""
    with WorkerPool(batches_per_update) as pool:
        return pool.run_request(request)
