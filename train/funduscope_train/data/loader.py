"""Choose a loader, and join the images it makes to their labels."""

import importlib.util
import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from funduscope.errors import FunduscopeError
from funduscope_train.data import torchvision_loader
from funduscope_train.data.cache import Sample
from funduscope_train.data.sampler import BatchPlan

log = logging.getLogger("funduscope.train")


class Loader(Protocol):
    def __call__(
        self, plans: Sequence[BatchPlan], size: int, device: torch.device, to_host: bool = False
    ) -> Iterator[tuple[Tensor, list[int]]]:
        """Yields uint8 (n, size, size, 3), on the device unless `to_host`, and sample indices."""


@dataclass(frozen=True)
class Batch:
    """Only the images are ever on a GPU: the rest steers the step, so the host needs it."""

    images: Tensor  # (n, 3, size, size), float from 0 to 255, channels-last
    samples: list[Sample]
    pairs: Tensor  # (pairs, 2), positions of one patient's left and right eye
    warps: Tensor  # (n, 2, 3), as in `PlannedImage.warp`
    examples: Sequence[Future[Any]] = ()  # each image's, if the task has begun to make them


def choose_loader(name: str) -> Loader:
    """With "auto", DALI serves only beside a GPU: on a CPU it is the slower of the two."""
    has_dali = bool(importlib.util.find_spec("nvidia") and importlib.util.find_spec("nvidia.dali"))
    if name == "dali" and not has_dali:
        raise FunduscopeError("NVIDIA DALI is not installed: it needs Linux and the train extra")
    if name == "torchvision" or not has_dali or (name == "auto" and not torch.cuda.is_available()):
        log.info("Loading with torchvision")
        return torchvision_loader.load
    from funduscope_train.data import dali_loader

    log.info("Loading with DALI")
    return dali_loader.load


def batches(
    loader: Loader,
    samples: Sequence[Sample],
    plans: Sequence[BatchPlan],
    size: int,
    device: torch.device,
    to_host: bool = False,
) -> Iterator[Batch]:
    if not plans:
        return
    loaded = loader(plans, size, device, True) if to_host else loader(plans, size, device)
    for plan, (images, indices) in zip(plans, loaded, strict=True):
        if indices != [planned.index for planned in plan.images]:
            raise RuntimeError("the loader returned images out of step with their labels")
        yield Batch(
            images=images.permute(0, 3, 1, 2).float(),
            samples=[samples[index] for index in indices],
            pairs=torch.tensor(plan.pairs, dtype=torch.long).reshape(-1, 2),
            warps=torch.from_numpy(np.stack([planned.warp for planned in plan.images])),
        )
