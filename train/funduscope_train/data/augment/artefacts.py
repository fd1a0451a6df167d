"""What cameras add to a photograph, and a retinopathy network must learn to ignore.

Each function takes and gives one crop, (3, size, size) from 0 to 255.
"""

import math

import torch
from torch import Tensor

from funduscope_train.data.gate.faults import grid, normal, uniform


def _spot(image: Tensor, reach: float, radius: float, softness: float) -> Tensor:
    x, y = grid(image)
    distance = torch.hypot(x - uniform(-reach, reach), y - uniform(-reach, reach))
    return torch.sigmoid((1 - distance / radius) / softness)


def dust(image: Tensor) -> Tensor:
    """Specks inside the camera. Unlike blood, they are soft and dim every colour alike."""
    for _ in range(int(uniform(1, 5))):
        speck = _spot(image, 0.7, uniform(0.012, 0.04), uniform(0.2, 0.4))
        image = image * (1 - uniform(0.05, 0.22) * speck)
    return image


def specks(image: Tensor) -> Tensor:
    """Dirt in focus, or pigment, as small as a microaneurysm but grey or brown, and never red."""
    for _ in range(int(uniform(1, 6))):
        speck = _spot(image, 0.75, math.exp(uniform(-6, -4.4)), uniform(0.15, 0.35))
        if uniform(0, 1) < 0.8:
            brown = max(0, uniform(-0.4, 0.6))  # melanin dims blue most, where blood dims green
            tint = image.new_tensor([1 - brown, 1, 1 + brown]).view(3, 1, 1)
            image = image * (1 - uniform(0.08, 0.35) * tint * speck)
        else:
            image = image + uniform(10, 35) * speck
    return image


def reflections(image: Tensor) -> Tensor:
    """The flash, thrown back by the lens as round, white or bluish patches."""
    for _ in range(int(uniform(1, 4))):
        patch = _spot(image, 0.55, math.exp(uniform(-4.2, -2.2)), uniform(0.06, 0.4))
        tint = image.new_tensor([uniform(0.6, 1), uniform(0.7, 1), 1]).view(3, 1, 1)
        image = image + uniform(8, 45) * tint * patch
    return image


def glare(image: Tensor) -> Tensor:
    """A bright crescent at the field's edge, from a camera held too close or too far."""
    x, y = grid(image)
    distance = torch.hypot(x - uniform(-0.15, 0.15), y - uniform(-0.15, 0.15))
    crescent = torch.sigmoid((distance - uniform(0.92, 1.05)) / uniform(0.02, 0.1))
    tint = image.new_tensor([uniform(40, 180) for _ in range(3)]).view(3, 1, 1)
    return image + crescent * tint.lerp(tint.mean(), 0.5)


def veil(image: Tensor) -> Tensor:
    """Scattered light, which lowers contrast and greys the colours."""
    return image.lerp(image.new_full((), uniform(70, 190)), uniform(0.05, 0.4))


def noise(image: Tensor) -> Tensor:
    return image + uniform(0.5, 3) * normal(image[:1])


def tight_frame(image: Tensor) -> Tensor:
    x, y = grid(image)
    return image * (y.abs() < uniform(0.75, 0.95)) * (x.abs() < uniform(0.8, 1.1))


def add_artefacts(image: Tensor, chance: float) -> Tensor:
    """Add each kind with this chance, and specks, which mislead most, twice."""
    lit = image.amax(0) > 3
    for artefact in (dust, specks, specks, reflections, glare, veil, noise, tight_frame):
        if uniform(0, 1) < chance:
            image = artefact(image)
    return image.clamp(0, 255) * lit  # the surround stays black
