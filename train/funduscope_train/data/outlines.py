"""Attention maps and lesion masks, warped as their photographs were."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from funduscope_train.data.loader import Batch
from funduscope_train.data.transfer import send


def warped_outlines(batch: Batch) -> tuple[list[int], Tensor]:
    """The positions in the batch that have a map, and the maps (n, 1, size, size) from 0 to 1."""
    paths: dict[int, Path] = {i: s.attention for i, s in enumerate(batch.samples) if s.attention}
    if not paths:
        return [], batch.images[:0, :1]
    stacked = np.stack([np.asarray(Image.open(path)) for path in paths.values()])
    marked = list(paths)
    return marked, warped(torch.from_numpy(stacked)[:, None], batch.warps[marked], batch.images)


def warped(maps: Tensor, warps: Tensor, like: Tensor) -> Tensor:
    """From uint8 (n, c, h, w) on the host, to values from 0 to 1 on the device of `like`."""
    maps = send(maps, like.device).to(like.dtype) / 255
    grid = F.affine_grid(send(warps, like.device), list(maps.shape), align_corners=False)
    return F.grid_sample(maps, grid, align_corners=False)
