"""The processes that `torchrun` starts for one training run. Without it, a group of one."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar, cast

import torch
from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel

from funduscope.errors import FunduscopeError

T = TypeVar("T")

_PATIENCE = timedelta(hours=12)  # the others wait while one process crops a whole data set


@dataclass(frozen=True)
class ProcessGroup:
    device: torch.device
    rank: int = 0
    size: int = 1
    local_rank: int = 0  # among the processes on this machine

    @property
    def leads(self) -> bool:
        """Only the leader reads and writes the run's folder."""
        return self.rank == 0

    def share(self, batches: Sequence[T]) -> list[T]:
        """This process's batches. Between them, the group takes each exactly once."""
        return list(batches[self.rank :: self.size])

    def equal_share(self, batches: Sequence[T]) -> list[T]:
        """Its batches, with a few repeated so that every process takes as many steps."""
        steps = -(-len(batches) // self.size)
        return [batches[(step * self.size + self.rank) % len(batches)] for step in range(steps)]

    def gather(self, value: T) -> list[T]:
        """Every process's value, by rank."""
        values: list[Any] = [value] * self.size
        if self.size > 1:
            distributed.all_gather_object(values, value)
        return values

    def from_leader(self, make: Callable[[], T]) -> T:
        made = self._on_some(make, self.leads)
        if self.size > 1:
            made = made or [None]
            distributed.broadcast_object_list(made)
        return cast(T, made[0])

    def first_on_each_machine(self, work: Callable[[], T]) -> T:
        """One process fills a machine's cache, and then the others find it full."""
        done = self._on_some(work, self.local_rank == 0)
        return cast(T, done[0]) if done else work()

    def _on_some(self, work: Callable[[], T], chosen: bool) -> list[Any]:
        """The result, if `chosen`. All wait for it, and if it fails, all stop with its message."""
        if self.size == 1:
            return [work()]
        done, failure = [], None
        try:
            done = [work()] if chosen else []
        except (FunduscopeError, OSError) as error:
            failure = str(error)
        if failures := list(filter(None, self.gather(failure))):
            raise FunduscopeError(failures[0])
        return done

    def averaging_gradients(self, module: nn.Module) -> nn.Module:
        if self.size == 1:
            return module
        ids = [self.device] if self.device.type == "cuda" else None
        return DistributedDataParallel(module, ids, find_unused_parameters=True)

    def align_buffers(self, module: nn.Module) -> None:
        """Batch norm's statistics follow each process's own batches. All take the leader's."""
        for buffer in module.buffers() if self.size > 1 else ():
            leaders = buffer.contiguous()
            distributed.broadcast(leaders, 0)
            buffer.copy_(leaders)


def choose_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise FunduscopeError("device: PyTorch finds no CUDA GPU here; use --set device=cpu")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


@contextmanager
def join_group(device_name: str) -> Iterator[ProcessGroup]:
    device, size = choose_device(device_name), int(os.environ.get("WORLD_SIZE", "1"))
    if size == 1:
        yield ProcessGroup(device)
        return
    local_rank = int(os.environ.get("LOCAL_RANK", "0"))
    if device.type == "cuda":
        if local_rank >= (gpus := torch.cuda.device_count()):
            raise FunduscopeError(f"torchrun: this machine has {gpus} GPUs; lower --nproc-per-node")
        device = torch.device("cuda", local_rank)
        torch.cuda.set_device(device)
    ours = not distributed.is_initialized()
    if ours:
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", None, _PATIENCE)
    yield ProcessGroup(device, distributed.get_rank(), size, local_rank)
    if ours:  # not after an error: it would wait for processes that are waiting for this one
        distributed.destroy_process_group()
