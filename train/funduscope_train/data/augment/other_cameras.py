"""The quirks of other cameras, added to a whole batch on its own device.

Each takes and gives (n, 3, size, size) from 0 to 255. The loaders have varied colour already.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from funduscope_train.data.gate.faults import grid
from funduscope_train.data.transfer import send


def _each(images: Tensor, low: float, high: float, channels: int = 1) -> Tensor:
    return images.new_empty(len(images), channels, 1, 1).uniform_(low, high)


def _clouds(images: Tensor, cells: int, channels: int = 1) -> Tensor:
    coarse = images.new_empty(len(images), channels, cells, cells).normal_()
    return F.interpolate(coarse, images.shape[-1], mode="bilinear")


def _distance(images: Tensor, reach: float) -> Tensor:
    """From a point that lies within `reach` of the centre."""
    x, y = grid(images)
    return torch.hypot(x - _each(images, -reach, reach), y - _each(images, -reach, reach))


def few_pixels(images: Tensor) -> Tensor:
    factor = 0.55 + 0.3 * float(torch.rand(()))
    small = F.interpolate(images, scale_factor=factor, mode="bilinear", antialias=True)
    return F.interpolate(small, images.shape[-1], mode="bicubic")


def sharpening(images: Tensor) -> Tensor:
    return images + _each(images, 0, 1.5) * (images - F.avg_pool2d(images, 3, 1, 1))


def uneven_light(images: Tensor) -> Tensor:
    return images * (_each(images, 0, 0.35) * _clouds(images, 4)).exp()


def haze(images: Tensor) -> Tensor:
    veil = _each(images, 65, 180) + _each(images, -25, 25, 3)
    return images.lerp(veil, _each(images, 0, 0.45) * (_clouds(images, 3) / 2 + 0.5).clamp(0, 1))


def glare(images: Tensor) -> Tensor:
    return images + _each(images, 0, 100, 3) * (5 * _distance(images, 0.15) - 4).clamp(0, 1) ** 2


def dust(images: Tensor) -> Tensor:
    """Grey and out of focus, where a lesion is coloured and sharp."""
    for _ in range(2):
        spot = (-((_distance(images, 0.7) / _each(images, 0.012, 0.07)) ** 2)).exp()
        strength = _each(images, -0.25, 0.2)
        images = images * (1 + spot * strength.clamp(max=0)) + 150 * spot * strength.clamp(min=0)
    return images


def noise(images: Tensor) -> Tensor:
    return images + _each(images, 0, 3.5) * _clouds(images, images.shape[-1] * 3 // 4, 3)


def short_sensor(images: Tensor) -> Tensor:
    return images * (grid(images)[1].abs() < _each(images, 0.75, 0.95))


def with_rims(images: Tensor, chance: float) -> Tensor:
    """Cut one side off some disc crops, as the field's edge does beside a disc."""
    (x, y), angle, radius = grid(images), _each(images, 0, 2 * math.pi), _each(images, 3, 4.5)
    reach = radius - _each(images, 0.4, 0.9)
    depth = radius - torch.hypot(x - reach * angle.cos(), y - reach * angle.sin())
    mask = (depth * images.shape[-1] / 2).clamp(0, 1)
    return images * torch.where(_each(images, 0, 1) < chance, mask, 1)


QUIRKS = (few_pixels, sharpening, uneven_light, haze, glare, dust, noise, short_sensor)


def as_other_cameras(images: Tensor, chance: float) -> Tensor:
    """The host chooses which images get each quirk, so that only those cost anything."""
    if not chance:
        return images
    lit, images = images.amax(dim=1, keepdim=True) > 3, images.clone()
    for quirk in QUIRKS:
        if len(chosen := (torch.rand(len(images)) < chance).nonzero()[:, 0]):
            chosen = send(chosen, images.device)
            images[chosen] = quirk(images[chosen])
    return (images.clamp(0, 255) * lit).round()
