"""The hybrid loss of Qian et al., "Two Eyes Are Better Than One" (EMBC 2021)."""

import torch
from torch import Tensor
from torch.nn import functional as F

_RARITY = 3.0  # log-odds against a cell holding a lesion, so that a new head starts near the truth


def pair_distance(left: Tensor, right: Tensor) -> Tensor:
    """Euclidean distance between rows of (pairs, d). Its gradient at zero is zero, not NaN."""
    return (left - right).square().sum(dim=1).clamp_min(1e-12).sqrt()


def contrastive_grading_loss(distance: Tensor, grade_gap: Tensor, margin: float) -> Tensor:
    """Eq. 1, averaged over pairs: [gap = 0] d^2 + |gap| max(margin - d, 0)^2. Both are (pairs,)."""
    losses = (grade_gap == 0) * distance**2 + grade_gap.abs() * (margin - distance).relu() ** 2
    return losses.sum() / max(len(losses), 1)


def class_weights(grades: Tensor, classes: int, power: float = 1.0) -> Tensor:
    """The inverse of each class's share of `grades`; zero for a class that is absent."""
    return weights_of_counts(torch.bincount(grades, minlength=classes), power)


def weights_of_counts(counts: Tensor, power: float = 1.0) -> Tensor:
    shares = counts / counts.sum()
    return torch.where(shares > 0, shares**-power, 0.0)


def grading_weights(logits: Tensor, grades: Tensor) -> Tensor:
    """BiRA-Net's factor for each image: |predicted - true| + 1, over its sum for all grades."""
    misses = (torch.arange(logits.shape[1], device=logits.device) - grades[:, None]).abs() + 1
    return ((logits.argmax(dim=1) - grades).abs() + 1) / misses.sum(dim=1)


def weighted_cross_entropy(
    logits: Tensor, grades: Tensor, weights: Tensor, scale: Tensor | None = None
) -> Tensor:
    """Eq. 2 for logits (n, 5) and grades (n,), as a plain mean.

    PyTorch's own weighted mean divides by the summed weights. That is about five times smaller,
    and would change the balance that lambda sets in Eq. 3.
    """
    losses = weights[grades] * F.cross_entropy(logits, grades, reduction="none")
    return (losses if scale is None else scale * losses).mean()


def expected_grade_error(logits: Tensor, grades: Tensor) -> Tensor:
    """Mean squared error of the expected grade, which makes far misses cost more than near ones."""
    scale = torch.arange(logits.shape[1], device=logits.device, dtype=logits.dtype)
    return F.mse_loss(logits.softmax(dim=1) @ scale, grades.to(logits.dtype))


def lesion_losses(found: Tensor, outlines: Tensor) -> Tensor:
    """(n,): how badly logits (n, 1, h, w) tell which cells hold a lesion. It is not the paper's."""
    present = F.adaptive_max_pool2d(outlines, found.shape[2:])
    losses = F.binary_cross_entropy_with_logits(found - _RARITY, present, reduction="none")
    return losses.mean((1, 2, 3))
