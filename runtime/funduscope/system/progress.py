"""Progress: a bar on standard error if that is a terminal, or else a logged line each minute."""

import logging
import time
from collections.abc import Iterable
from typing import TypeVar

from rich import progress
from rich.console import Console

T = TypeVar("T")

log = logging.getLogger("funduscope.system.progress")

_LOG_EVERY = 60  # seconds


def track(items: Iterable[T], description: str, total: int) -> Iterable[T]:
    console = Console(stderr=True)
    if not console.is_terminal:
        return _logged(items, description, total)
    return _track(items, description, total, console)


def _logged(items: Iterable[T], description: str, total: int) -> Iterable[T]:
    started = last = time.monotonic()
    for done, item in enumerate(items, start=1):
        yield item
        if (now := time.monotonic()) - last >= _LOG_EVERY:
            last, left = now, (now - started) * (total - done) / done
            log.info("%s: %d of %d, about %.0f min left", description, done, total, left / 60)


def _track(items: Iterable[T], description: str, total: int, console: Console) -> Iterable[T]:
    columns = (*progress.Progress.get_default_columns(), progress.MofNCompleteColumn())
    # Results printed while the bar runs must stay on standard output.
    with progress.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        yield from bar.track(items, total, description=description)
