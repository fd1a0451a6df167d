"""The rivals that need PyTorch: the stock pipeline, and our networks run eagerly."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torchvision.models import resnet18
from torchvision.transforms.v2 import functional as transforms

from funduscope.bundle import Graph
from funduscope.system.arrays import Pixels
from funduscope.system.timing import Stopwatch
from funduscope_train.initial import network_in

_SIZES = {"dr": 448, "glaucoma": 224}
_DARK = 10  # grey levels
_MEAN, _DEVIATION = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


class StockPipeline:
    """What one would write first: Pillow, a NumPy crop, two ResNet-18s and Grad-CAM by autograd.

    It has no gate. Its weights are random, which takes no download and changes no timing.
    """

    def __init__(self) -> None:
        self.networks = {"dr": resnet18(num_classes=5), "glaucoma": resnet18(num_classes=2)}
        for network in self.networks.values():
            network.eval().requires_grad_(False)

    def __call__(self, files: Sequence[Path]) -> dict[str, float]:
        watch = Stopwatch()
        with watch("total"):
            with watch("prepare"):
                crops = [_crop(file) for file in files]
            for task, network in self.networks.items():
                with watch(task):
                    grad_cam(network, torch.stack([_normalised(crop[task]) for crop in crops]))
        return dict(watch.milliseconds)


def _crop(file: Path) -> dict[str, Image.Image]:
    with Image.open(file) as opened:
        pixels = np.asarray(opened if opened.mode == "RGB" else opened.convert("RGB"))
    lit = pixels[..., 0] > _DARK
    rows, columns = (np.flatnonzero(lit.any(axis)) for axis in (1, 0))
    field = Image.fromarray(pixels[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1])
    whole = field.resize((_SIZES["dr"],) * 2, Image.Resampling.BILINEAR)
    return {"dr": whole, "glaucoma": whole.resize((_SIZES["glaucoma"],) * 2)}


def _normalised(crop: Image.Image) -> Tensor:
    return torch.as_tensor(transforms.normalize(transforms.to_image(crop) / 255, _MEAN, _DEVIATION))


def grad_cam(network: nn.Module, images: Tensor) -> tuple[Tensor, Tensor]:
    """Autograd goes back no further than the last feature map."""
    *trunk, pool, head = network.children()
    features = nn.Sequential(*trunk)(images).requires_grad_()
    logits = head(pool(features).flatten(1))
    (gradient,) = torch.autograd.grad(logits.amax(dim=1).sum(), features)
    evidence = (gradient.mean((2, 3), keepdim=True) * features).sum(dim=1).relu()
    return logits.detach().softmax(dim=1), evidence.detach()


def our_network(graph: Graph, device: str) -> Callable[[Pixels], list[Tensor]]:
    """A bundle's network with its backbone in FP16. Copying the outputs back waits for the GPU."""
    network, _ = network_in(graph)
    for backbone in network.eval().to(device).to(memory_format=torch.channels_last).backbones:
        backbone.half()

    @torch.inference_mode()
    def run(batch: Pixels) -> list[Tensor]:
        images = torch.from_numpy(batch).to(device).permute(0, 3, 1, 2).float()
        return [output.cpu() for output in network.infer(images)]

    return run
