"""Wall-clock time by stage."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager


class Stopwatch:
    def __init__(self) -> None:
        self.milliseconds: dict[str, float] = defaultdict(float)

    def add(self, other: "Stopwatch") -> None:
        for stage, taken in other.milliseconds.items():
            self.milliseconds[stage] += taken

    @contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        finally:
            self.milliseconds[stage] += (time.perf_counter() - started) * 1000
