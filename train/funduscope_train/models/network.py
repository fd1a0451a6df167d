"""What every exported network offers."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from funduscope.system.arrays import Floats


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

    def outputs_for(self, crops: Tensor) -> dict[str, Floats]:
        """What its graph should give for uint8 crops, shaped (n, size, size, 3)."""
        with torch.no_grad():
            outputs = self.infer(crops.permute(0, 3, 1, 2).float())
        return {name: out.cpu().numpy() for name, out in zip(self.outputs, outputs, strict=True)}
