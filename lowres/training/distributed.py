"""The process group that trains one model. Only rank 0 validates and writes files."""

import os
from collections.abc import Callable
from datetime import timedelta
from typing import cast

import torch
import torch.distributed as dist

from lowres.utils.hardware import has_gpu

# Long enough for the workers to wait while rank 0 validates.
_PROCESS_GROUP_TIMEOUT = timedelta(hours=2)


class DistributedContext:
    """Joins the process group of `job_name`, through `rendezvous_file` or torchrun's variables."""

    def __init__(self, job_name: str, rendezvous_file: str | None) -> None:
        self.rank = int(os.environ["RANK"])
        self.world_size = int(os.environ["WORLD_SIZE"])
        self.collective_callbacks: list[Callable[[], object]] = []
        if self.world_size == 1:
            return
        if has_gpu():
            torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
        url = f"file://{rendezvous_file}" if rendezvous_file else "env://"
        rendezvous = dist.rendezvous(
            url, self.rank, self.world_size, timeout=_PROCESS_GROUP_TIMEOUT
        )
        store, _, _ = next(rendezvous)
        # torchrun's store outlives a job, and a restart of that job.
        restart_count = os.environ.get("TORCHELASTIC_RESTART_COUNT")
        dist.init_process_group(
            "nccl" if has_gpu() else "gloo",
            store=dist.PrefixStore(f"{job_name} {restart_count}", store),
            rank=self.rank,
            world_size=self.world_size,
            timeout=_PROCESS_GROUP_TIMEOUT,
        )
        cpu_group = dist.new_group(backend="gloo", timeout=_PROCESS_GROUP_TIMEOUT)
        self._cpu_group = cast(dist.ProcessGroup, cpu_group)

    def all_reduce_any(self, flag: bool) -> bool:
        """Return whether `flag` is true on any rank. All ranks must call this together."""
        if self.world_size == 1:
            return flag
        while True:
            flag_count, callback_number = self._all_reduce_sum(flag, 0)
            if not callback_number:
                return bool(flag_count)
            self.collective_callbacks[callback_number - 1]()

    def run_collective[Result](self, callback: Callable[[], Result]) -> Result:
        """Return `callback()`.

        If it is in `collective_callbacks`, the ranks that wait in `all_reduce_any` call it too.
        """
        if callback in self.collective_callbacks:
            self._all_reduce_sum(False, self.collective_callbacks.index(callback) + 1)
        return callback()

    def _all_reduce_sum(self, *values: int) -> list[int]:
        totals = torch.tensor(values, dtype=torch.int64)
        dist.all_reduce(totals, group=self._cpu_group)
        return totals.tolist()

    def shutdown(self) -> None:
        """Leave the group after rank 0's last write, which the next job depends on."""
        if self.world_size > 1:
            self.all_reduce_any(False)
            dist.destroy_process_group()
