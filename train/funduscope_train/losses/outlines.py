"""Learning to outline lesions."""

import torch
from torch import Tensor
from torch.nn import functional as F

_WITHIN = 3  # cells across the patch of lesion that is compared, so that its rim goes with it
_AROUND = 9  # cells across the patch of retina that a lesion is compared with


def by_colour(images: Tensor, outlines: Tensor, cells: int) -> Tensor:
    """(n, 2, cells, cells): the cells that hold a red lesion, and those that hold a bright one.

    A mask (n, 1, size, size) does not say which is which. Blood absorbs green, so a lesion that
    is darker in green than the retina around it is red.
    """
    step, green = images.shape[-1] // cells, images[:, 1:2]

    def mean_green(weights: Tensor, window: int) -> Tensor:
        sums = F.avg_pool2d(torch.cat([green * weights, weights], dim=1), step)
        sums = F.avg_pool2d(sums, window, 1, window // 2)
        return sums[:, :1] / sums[:, 1:].clamp_min(1e-6)

    red = mean_green(outlines, _WITHIN) < mean_green((1 - outlines) * (green > 3), _AROUND)
    present = F.max_pool2d(outlines, step) > 0.4
    return torch.cat([present & red, present & ~red], dim=1).to(images.dtype)


def cell_losses(log_odds: Tensor, targets: Tensor) -> Tensor:
    """(n,): the mean cross-entropy of maps (n, kinds, h, w)."""
    return F.binary_cross_entropy_with_logits(log_odds, targets, reduction="none").mean((1, 2, 3))


def dice_losses(log_odds: Tensor, targets: Tensor) -> Tensor:
    """(n,). Lesions fill too few cells for cross-entropy alone to care about them."""
    found = log_odds.sigmoid()
    overlap = (2 * (found * targets).sum((2, 3)) + 1) / ((found + targets).sum((2, 3)) + 1)
    return 1 - overlap.mean(dim=1)
