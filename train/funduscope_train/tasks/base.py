"""What the training loop asks of a task."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import Any, ClassVar, Protocol

import torch
from torch import Tensor, nn

from funduscope.datasets.labels import Row
from funduscope.evaluation.metrics import Metrics
from funduscope.system.arrays import Floats
from funduscope_train.data.cache import Cropper, Sample
from funduscope_train.data.loader import Batch, Loader, batches
from funduscope_train.data.sampler import BatchPlan
from funduscope_train.models.network import Network
from funduscope_train.recipe import RecipeError

Predictor = Callable[[Sequence[Sample]], Mapping[str, Tensor]]


class Labeller(Protocol):
    """A teacher."""

    @property
    def channels(self) -> int:
        """Of its last feature map."""

    def __call__(self, samples: Sequence[Sample], mirrored: bool = False) -> dict[str, Tensor]:
        """Its outputs for some samples' crops, or for their mirror images, on the host."""

    def read(self, images: Tensor) -> tuple[dict[str, Tensor], Tensor]:
        """Its outputs for a batch, and its last feature map, on the batch's device."""


@dataclass(frozen=True)
class Step:
    loss: Tensor
    logged: Mapping[str, Tensor]  # each is averaged over all its elements in an epoch


class Task(nn.Module, ABC):
    """A network, whatever else trains beside it, and how both are scored."""

    labels: tuple[str, ...]
    """The label columns that it learns from."""

    pair_eyes: ClassVar[bool] = False
    network: Network

    @abstractmethod
    def wants(self, row: Row) -> bool: ...

    @abstractmethod
    def cropper(self) -> Cropper: ...

    def prepare(self, samples: Sequence[Sample]) -> None:
        """Take what the loss needs from the training set, before the first step."""

    def learn_from(self, teachers: Sequence[Labeller]) -> None:
        """Take what it needs from the recipe's teachers, after `prepare`."""
        raise RecipeError('teachers: a grader learns from them only with head = "ordinal"')

    def begin_epoch(self, epoch: int, predict: Predictor) -> None:
        """A chance to look at the network's own outputs before an epoch."""

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    @property
    def makes_examples(self) -> bool:
        """Whether it alters images one by one. The host does that, as each choice needs pixels."""
        return False

    def start_examples(self, batch: Batch) -> Sequence[Future[Any]]:
        return ()

    def feed(
        self, loader: Loader, samples: Sequence[Sample], plans: Sequence[BatchPlan], size: int
    ) -> Iterator[Batch]:
        """Batches for `step`. The next one's examples are made while this one is trained on."""
        loaded = batches(loader, samples, plans, size, self.device, self.makes_examples)
        begun = (replace(batch, examples=self.start_examples(batch)) for batch in loaded)
        return (batch for batch, _ in pairwise(chain(begun, [None])) if batch)

    @abstractmethod
    def step(self, batch: Batch, progress: float) -> Step:
        """The loss. `progress` runs from 0 to 1 over the whole training.

        It must never wait for a GPU: see `data.transfer`.
        """

    @abstractmethod
    def measure(self, samples: Sequence[Sample], outputs: Mapping[str, Floats]) -> Metrics:
        """Figures for the network's outputs. The best epoch is the one with the highest `score`."""


def with_score(figures: Metrics, *names: str) -> Metrics:
    """Add `score`, the mean of the named figures: one alone is noisy on a few hundred images."""
    defined = [value for name in names if (value := figures[name]) is not None]
    return figures | {"score": sum(defined) / len(defined) if defined else None}
