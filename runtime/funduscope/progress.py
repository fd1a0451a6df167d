"""Progress bars. They go to standard error, and only when it is a terminal."""

from collections.abc import Iterable
from typing import TypeVar

from rich import progress
from rich.console import Console

T = TypeVar("T")


def track(items: Iterable[T], description: str, total: int) -> Iterable[T]:
    console = Console(stderr=True)
    if not console.is_terminal:
        return items
    return _track(items, description, total, console)


def _track(items: Iterable[T], description: str, total: int, console: Console) -> Iterable[T]:
    columns = (*progress.Progress.get_default_columns(), progress.MofNCompleteColumn())
    # Results printed while the bar runs must stay on standard output.
    with progress.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        yield from bar.track(items, total, description=description)
