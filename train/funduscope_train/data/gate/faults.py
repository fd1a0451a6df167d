"""Simulated photographic faults, for training the gate.

Each of `FAULTS` takes one crop, (3, size, size) from 0 to 255, and a severity from 0 to 1. Up to
`MILD` a photograph is as gradable as before; from `SEVERE` its vessels are gone. Draws come from
`seeded_threads.generator`.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torchvision.transforms.v2 import functional as transforms

from funduscope_train.data.seeded_threads import generator

Fault = Callable[[Tensor, float], Tensor]

MILD = 0.25
SEVERE = 0.6


def uniform(low: float, high: float) -> float:
    return low + (high - low) * float(torch.rand((), generator=generator()))


def below(limit: int) -> int:
    return int(torch.randint(limit, (), generator=generator()))


def normal(like: Tensor) -> Tensor:
    return torch.empty_like(like).normal_(generator=generator())


def grid(like: Tensor) -> tuple[Tensor, Tensor]:
    """The x and y of each cell of a square map, from -1 to 1, shaped to broadcast."""
    size = like.shape[-1]
    axis = (torch.arange(size, device=like.device) + 0.5) * 2 / size - 1
    return axis, axis[:, None]


def smooth(image: Tensor, sigma: float) -> Tensor:
    """Gaussian blur, with sigma as a share of the width."""
    size = image.shape[-1]
    pixels = max(sigma * size, 0.05)
    window = 2 * min(round(2.5 * pixels) + 1, size // 2 - 1) + 1
    across = transforms.gaussian_blur(image, [window, 1], [pixels, pixels])
    return torch.as_tensor(transforms.gaussian_blur(across, [1, window], [pixels, pixels]))


def blur(image: Tensor, severity: float) -> Tensor:
    # At `SEVERE`, sigma is 0.7% of the field: about the width of an arcade artery.
    return smooth(image, 0.02 * severity**2)


def darken(image: Tensor, severity: float) -> Tensor:
    # At `SEVERE` the retina averages about seven grey levels.
    level = float(image.mean()) + 1
    return image * math.pow(4 / level, min(severity**2 / 0.45, 1 + severity / 4))


def overexpose(image: Tensor, severity: float) -> Tensor:
    green = float(image[1].mean()) + 1
    return (image + 60 * severity**2) * math.pow(max(1, 420 / green), (severity / SEVERE) ** 2)


def haze(image: Tensor, severity: float) -> Tensor:
    """A veil of scattered light, as from a cataract, a dirty lens or a washed-out exposure."""
    veil = smooth(image, 0.08).lerp(torch.full_like(image, uniform(140, 255)), uniform(0, 1))
    return image.lerp(veil, 1 - 0.07 ** ((severity / SEVERE) ** 2))


def shadow(image: Tensor, severity: float) -> Tensor:
    """An eyelid or a small pupil, covering more of the field as severity rises."""
    x, y = grid(image)
    angle = torch.tensor(uniform(0, 6.283))
    edge = 1.25 - 2.7 * min(severity, 0.7)
    covered = torch.sigmoid((x * angle.cos() + y * angle.sin() - edge) / uniform(0.04, 0.12))
    return image.lerp(torch.full_like(image, 0 if uniform(0, 1) < 0.7 else 235), covered)


FAULTS: tuple[Fault, ...] = (blur, blur, darken, overexpose, haze, shadow)  # blur is commonest


def hide_disc(image: Tensor, centre: Tensor, radius: float) -> Tensor:
    """Blur or bleach the disc alone, leaving the rest of the field gradable."""
    x, y = grid(image)
    distance = ((x - centre[0]) ** 2 + (y - centre[1]) ** 2).sqrt()
    covered = torch.sigmoid((uniform(1.5, 2.2) - distance / radius) * 5)
    return image.lerp(smooth(image, uniform(0.018, 0.04)) + max(0, uniform(-150, 200)), covered)


def aperture(image: Tensor, clip: bool) -> Tensor:
    """A field stop (size, size): the circle, cut top and bottom or on all sides if `clip`."""
    x, y = grid(image)
    depth = 0.975 - (x**2 + y**2).sqrt()
    if clip:
        half = uniform(0.68, 0.95)
        depth = depth.minimum(half - y.abs())
        if uniform(0, 1) < 0.5:
            depth = depth.minimum(half - x.abs())
    return (depth * image.shape[-1] / 2 + 0.5).clamp(0, 1)
