"""What the training loop asks of a task."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor, nn

from funduscope.arrays import Floats
from funduscope.evaluation.labels import Row
from funduscope.evaluation.metrics import Metrics
from funduscope_train.data.cache import Cropper, Sample
from funduscope_train.data.loader import Batch
from funduscope_train.models.network import Network


@dataclass(frozen=True)
class Step:
    loss: Tensor
    logged: Mapping[str, Tensor]  # each is averaged over all its elements in an epoch


class Task(nn.Module, ABC):
    """A network, whatever else trains beside it, and how both are scored."""

    labels: ClassVar[str]
    """The columns that it learns from, for error messages."""

    pair_eyes: ClassVar[bool] = False
    network: Network

    @abstractmethod
    def wants(self, row: Row) -> bool: ...

    @abstractmethod
    def cropper(self) -> Cropper: ...

    def prepare(self, samples: Sequence[Sample]) -> None:
        """Take what the loss needs from the training set, before the first step."""

    @abstractmethod
    def step(self, batch: Batch, progress: float) -> Step:
        """The loss. `progress` runs from 0 to 1 over the whole training."""

    @abstractmethod
    def measure(self, samples: Sequence[Sample], outputs: Mapping[str, Floats]) -> Metrics:
        """Figures for the network's outputs. The best epoch is the one with the highest `score`."""
