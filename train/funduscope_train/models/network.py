"""What every exported network offers."""

from abc import ABC, abstractmethod

from torch import Tensor, nn


class Network(nn.Module, ABC):
    outputs: tuple[str, ...]
    """The names of the graph's outputs, in the order that `infer` gives them."""

    backbone: nn.Module
    """The part that runs in FP16 once exported."""

    @property
    def backbones(self) -> list[nn.Module]:
        """That one, and any other that export stores in FP16 too."""
        return [self.backbone]

    @abstractmethod
    def infer(self, images: Tensor) -> tuple[Tensor, ...]:
        """The graph's outputs for RGB from 0 to 255, shaped (n, 3, size, size)."""
