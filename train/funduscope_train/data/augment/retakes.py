"""A crop as another camera might have taken and saved it. The eye, and so its grade, is the same.

Each function takes and gives one crop, (3, size, size) from 0 to 255.
"""

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.transforms.v2 import functional as transforms

from funduscope_train.data.augment.artefacts import add_artefacts
from funduscope_train.data.gate.faults import uniform


def rescaled(image: Tensor) -> Tensor:
    """Softened by a coarser sensor, or sharpened by as much, as some cameras' software does."""
    size = image.shape[-1]
    small = F.interpolate(image[None], round(size * uniform(0.65, 0.98)), mode="bilinear")
    soft = F.interpolate(small, size, mode="bilinear")[0]
    return image.lerp(soft, uniform(-1, 1))


def coarse(image: Tensor) -> Tensor:
    """As from a file with fewer pixels than the crop, where small lesions are only smudges."""
    size = image.shape[-1]
    small = F.interpolate(
        image[None], round(size * uniform(0.55, 0.85)), mode="bilinear", antialias=True
    )
    return F.interpolate(small, size, mode="bicubic")[0]


def recoloured(image: Tensor) -> Tensor:
    gains = image.new_tensor([uniform(0.85, 1.15) for _ in range(3)]).view(3, 1, 1)
    return image * gains


def banded(image: Tensor) -> Tensor:
    """With fewer colours, as in a dim exposure that was brightened, or in a palette."""
    if uniform(0, 1) < 0.5:
        step = uniform(1, 1 + float(image.mean()) / 12)
        return (image / step).round() * step
    picture = transforms.to_pil_image(image.round().clamp(0, 255).to("cpu", torch.uint8))
    return torch.as_tensor(transforms.pil_to_tensor(picture.quantize(256).convert("RGB"))).to(image)


def compressed(image: Tensor) -> Tensor:
    pixels = image.round().clamp(0, 255).to("cpu", torch.uint8)
    return torch.as_tensor(transforms.jpeg(pixels, int(uniform(65, 98)))).to(image)


def reframed(image: Tensor) -> Tensor:
    """Mirrored or not, and moved by part of the network's stride."""
    x, y = (int(uniform(-9, 9)) for _ in range(2))
    moved = F.pad(image, (x, -x, y, -y))
    return moved.flip(-1) if uniform(0, 1) < 0.5 else moved


def retake(image: Tensor, artefacts: float) -> Tensor:
    """With artefacts of its own, each at this chance, and half of the other changes."""
    lit = image.amax(0) > 3
    image = add_artefacts(image, artefacts)
    image = coarse(image) if uniform(0, 1) < 0.3 else image
    for change in (rescaled, recoloured, banded, compressed):
        if uniform(0, 1) < 0.5:
            image = change(image)
    return reframed(image.clamp(0, 255) * lit)
