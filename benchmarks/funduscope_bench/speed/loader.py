"""The training data path: how fast each loader is, and what building the crop cache costs."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from funduscope.errors import optional_imports
from funduscope.system.machine import installed_version, peak_memory_mb
from funduscope_bench.context import machine_context
from funduscope_bench.report import Report
from funduscope_bench.speed.stand_ins import small_set
from funduscope_train.data.cache import FieldCropper, cache_crops
from funduscope_train.recipe import Recipe

_ROUNDS = 3


@contextmanager
def _scratch_cache() -> Iterator[Path]:
    """A temporary folder, which also stands in for the user's cache."""
    before = os.environ.get("FUNDUSCOPE_CACHE")
    with TemporaryDirectory() as scratch:
        os.environ["FUNDUSCOPE_CACHE"] = scratch
        try:
            yield Path(scratch)
        finally:
            del os.environ["FUNDUSCOPE_CACHE"]
            os.environ.update({} if before is None else {"FUNDUSCOPE_CACHE": before})


def measure_loaders(recipe: Recipe, images: int) -> Report:
    """Decoding and augmenting as the recipe says, with the loaders taking turns."""
    with optional_imports():
        import torch

        from funduscope_train.data.loader import batches, choose_loader
        from funduscope_train.data.sampler import Sampler
        from funduscope_train.process_group import choose_device

    device = choose_device(recipe.device)
    names = ["dali", "torchvision"] if installed_version("nvidia-dali-cuda130") else ["torchvision"]
    loaders = {name: choose_loader(name) for name in names}
    rates: dict[str, list[float]] = {name: [] for name in names}
    with _scratch_cache() as scratch:
        samples = cache_crops(small_set(scratch, 1, 1024), FieldCropper(recipe.size)) * images
        for epoch in range(1 + _ROUNDS):  # the first warms up
            plans = Sampler(samples, recipe.batch_size).training(epoch, recipe.augment, False)
            for name, loader in loaders.items():
                started = time.perf_counter()
                for batch in batches(loader, samples, plans, recipe.size, device):
                    batch.images[0, 0, 0, 0].item()  # waits for the GPU
                rates[name].append(images / (time.perf_counter() - started))
    report = machine_context("torch", "torchvision", "nvidia-dali-cuda130")
    if device.type == "cuda":
        report["machine"]["gpu"] = torch.cuda.get_device_name(device)
    return report | {
        "kind": "loader",
        "recipe": recipe.name,
        "size": recipe.size,
        "device": device.type,
        "images_per_second": {name: round(median(found[1:]), 1) for name, found in rates.items()},
    }


def measure_cache(counts: Sequence[int], size: int) -> Report:
    """Build the cache for a growing set. Each step finds the last one's crops already there."""
    steps, done = {}, 0
    with _scratch_cache() as scratch:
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
