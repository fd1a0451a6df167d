"""Make random examples on several threads, with the same result whichever finishes first."""

import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

import torch

T = TypeVar("T")

_own: ContextVar[torch.Generator | None] = ContextVar("generator", default=None)


def generator() -> torch.Generator | None:
    """That of the example being made. None stands for torch's own, which the loop seeds."""
    return _own.get()


def start_each(make: Callable[[int], T], count: int) -> list[Future[T]]:
    """Begin `make(i)` for each i, with a generator of its own that is seeded from torch's."""

    def seeded(position: int, seed: int) -> T:
        _own.set(torch.Generator().manual_seed(seed))
        return make(position)

    seeds = torch.randint(2**31, (count,)).tolist()
    return [_pool().submit(seeded, position, seed) for position, seed in enumerate(seeds)]


@cache
def _pool() -> ThreadPoolExecutor:
    """Each thread works alone, or each would start as many more as there are cores."""
    return ThreadPoolExecutor(os.cpu_count(), "examples", torch.set_num_threads, (1,))
