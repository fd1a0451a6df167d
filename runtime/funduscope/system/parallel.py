"""Work through a list on several threads."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def map_on_two_threads(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """As `map`. A helper takes every other item, in the caller's language."""
    with ThreadPoolExecutor(1) as helper:
        theirs = [helper.submit(copy_context().run, work, item) for item in items[1::2]]
        ours = [work(item) for item in items[::2]]
        return [theirs[i // 2].result() if i % 2 else ours[i // 2] for i in range(len(items))]


def ordered_map(
    work: Callable[[T], R], items: Iterable[T], threads: int
) -> Generator[R, None, None]:
    """As `map`, but a few items ahead of the caller. `Executor.map` would queue them all."""
    pending: deque[Future[R]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
