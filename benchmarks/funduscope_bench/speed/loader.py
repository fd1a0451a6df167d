"""How fast each loader is, and whether training waits for it."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from statistics import median

import torch

from funduscope.clinical import Grade
from funduscope.system.machine import installed_version
from funduscope_bench.context import machine_context
from funduscope_bench.report import Report
from funduscope_bench.speed.crop_cache import scratch_cache
from funduscope_bench.speed.stand_ins import small_set
from funduscope_train.data.cache import FieldCropper, Sample, cache_crops
from funduscope_train.data.loader import Batch, batches, choose_loader
from funduscope_train.data.sampler import BatchPlan, Sampler
from funduscope_train.optimiser import Updater
from funduscope_train.precision import half_precision
from funduscope_train.process_group import choose_device
from funduscope_train.recipe import Recipe
from funduscope_train.tasks import create_task

_ROUNDS = 3


def measure_loaders(recipe: Recipe, images: int) -> Report:
    """Decoding and augmenting as the recipe says, and then training with its own loader."""
    device, images = choose_device(recipe.device), max(4, images)  # two batches of two, at least
    names = ["dali", "torchvision"] if installed_version("nvidia-dali-cuda130") else ["torchvision"]
    loaders = {name: choose_loader(name) for name in names}
    rates: dict[str, list[float]] = {name: [] for name in names}
    with scratch_cache() as scratch:
        (sample,) = cache_crops(small_set(scratch, 1, 1024), FieldCropper(recipe.size))
        labels = ({"dr_grade": Grade(n % len(Grade)), "glaucoma": n % 2} for n in range(images))
        samples = [replace(sample, row=sample.row.model_copy(update=own)) for own in labels]
        sampler = Sampler(samples, min(recipe.batch_size, images // 2))
        plans = sampler.training(0, recipe.augment, False)
        for _ in range(_ROUNDS):
            for name, loader in loaders.items():
                rates[name].append(_rate(batches(loader, samples, plans, recipe.size, device)))
        training = _training(recipe, samples, plans, device)
    report = machine_context("torch", "torchvision", "nvidia-dali-cuda130")
    if device.type == "cuda":
        report["machine"]["gpu"] = torch.cuda.get_device_name(device)
    return report | {
        "kind": "loader",
        "recipe": recipe.name,
        "size": recipe.size,
        "device": device.type,
        "images_per_second": {name: median(found) for name, found in rates.items()},
        "training": training,
    }


def _training(
    recipe: Recipe, samples: Sequence[Sample], plans: Sequence[BatchPlan], device: torch.device
) -> Report:
    """Steps that are fed as in training, beside steps on a batch that is ready.

    It has no teachers, which would only give the loader more time.
    """
    task = create_task(recipe, pretrained=False)
    task.prepare(samples)
    task.to(device).to(memory_format=torch.channels_last)
    updater = Updater(task, recipe.optimiser, recipe.mixed_precision and device.type == "cuda")
    half = half_precision(device) if recipe.mixed_precision else None
    loader = choose_loader(recipe.loader)

    def step(batch: Batch) -> None:
        with torch.autocast(device.type, half, enabled=half is not None):
            loss = task.step(batch, 1).loss
        updater.update(loss, 0)

    (first,) = task.feed(loader, samples, plans[:1], recipe.size)
    ready = _rate([first] * len(plans), step)
    fed = _rate(task.feed(loader, samples, plans, recipe.size), step)
    return {
        "augments_on": "the processor" if task.makes_examples else "the device",
        "images_per_second": {"fed": fed, "ready": ready},
        "share_waiting": round(max(0, 1 - fed / ready), 3),
    }


def _rate(fed: Iterable[Batch], use: Callable[[Batch], None] = lambda batch: None) -> float:
    """Images a second after the first batch, which also builds a pipeline or picks kernels."""
    started, count = None, 0
    for batch in fed:
        use(batch)
        count += len(batch.samples)
        if started is None:
            batch.images[0, 0, 0, 0].item()  # waits for the GPU
            started, count = time.perf_counter(), 0
    batch.images[0, 0, 0, 0].item()
    return round(count / (time.perf_counter() - (started or 0)), 1)
