"""What building the training crops' cache costs."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from funduscope.system.machine import peak_memory_mb
from funduscope_bench.context import machine_context
from funduscope_bench.report import Report
from funduscope_bench.speed.stand_ins import small_set
from funduscope_train.data.cache import FieldCropper, cache_crops


@contextmanager
def scratch_cache() -> Iterator[Path]:
    """A temporary folder, which also stands in for the user's cache."""
    before = os.environ.get("FUNDUSCOPE_CACHE")
    with TemporaryDirectory() as scratch:
        os.environ["FUNDUSCOPE_CACHE"] = scratch
        try:
            yield Path(scratch)
        finally:
            del os.environ["FUNDUSCOPE_CACHE"]
            os.environ.update({} if before is None else {"FUNDUSCOPE_CACHE": before})


def measure_cache(counts: Sequence[int], size: int) -> Report:
    """Build the cache for a growing set. Each step finds the last one's crops already there."""
    steps, done = {}, 0
    with scratch_cache() as scratch:
        for count in sorted(set(counts)):
            started = time.perf_counter()
            samples = cache_crops(small_set(scratch, count, size), FieldCropper(size))
            steps[str(len(samples))] = {
                "ms_per_photograph": round(
                    1000 * (time.perf_counter() - started) / (count - done), 1
                ),
                "peak_mb": peak_memory_mb(),
            }
            done = count
            del samples
    return machine_context() | {"kind": "cache", "size": size, "images": steps}
