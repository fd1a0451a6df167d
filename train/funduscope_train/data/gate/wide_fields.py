"""Make a photograph look as a wide-field camera's does, for the gate to learn to refuse.

Such a camera shows lesions too small for the grader, so its picture must never be graded.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from funduscope_train.data.gate.faults import grid, smooth, uniform

STILL_USUAL = 1.2  # times the field's width: 54 degrees from 45
WIDE = 1.45  # 65 degrees


def widened(image: Tensor, times: float) -> Tensor:
    """The crop (3, size, size) in the middle of a field so many times as wide.

    Beyond its rim lies its own periphery, mirrored, or else just its colour.
    """
    x, y = grid(image)
    away = torch.hypot(x, y) * times
    rim = uniform(0.8, 0.92)
    inner = rim * uniform(0.4, 0.6)
    folded = inner + ((away - rim) % (2 * (rim - inner)) - (rim - inner)).abs()
    reach = times * torch.where(away < rim, 1, folded / away)
    source = torch.stack([x * reach, y * reach], dim=-1)
    soft = smooth(image, 0.4 * (times - 1) / len(y))
    wide = F.grid_sample(soft[None], source[None], align_corners=False)[0]
    colour = image.flatten(1)[:, image.amax(0).flatten() >= image.amax(0).mean()].median(1).values
    plain = ((away - rim) / 0.16 + 1).clamp(0, 1) * min(1, uniform(0.2, 1.4))
    wide = wide.lerp(colour[:, None, None], plain.maximum(1 - (wide.amax(0) / 20).clamp(0, 1)))
    return wide * (1 - uniform(0, 0.5) * (away / times).clamp(max=1) ** 2)


def in_two_lasers(image: Tensor) -> Tensor:
    """A scanning camera's false colours, from a red laser and a green one."""
    gains = image.new_tensor([uniform(0.6, 1), uniform(1.1, 1.7), uniform(0, 0.12)])
    return image * gains[:, None, None]
