"""Pool a feature map for a linear head, and spread that head's weights back over it."""

import torch
from torch import Tensor


def average_and_peak(feature_map: Tensor) -> Tensor:
    """(n, 2c). A single haemorrhage all but vanishes from an average over the whole field."""
    return torch.cat([feature_map.mean((2, 3)), feature_map.amax((2, 3))], dim=1)


def both_weights(weights: Tensor) -> Tensor:
    """(n, c): the sum of each channel's weights on its average and on its peak."""
    half = weights.shape[1] // 2
    return weights[:, :half] + weights[:, half:]


def weighted_map(weights: Tensor, feature_map: Tensor) -> Tensor:
    """(n, h, w): Grad-CAM for these channel weights, not yet rectified."""
    return (weights[:, :, None, None] * feature_map).sum(dim=1)
