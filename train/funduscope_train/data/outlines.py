"""Attention maps and lesion masks, warped as their photographs were."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from funduscope_train.data.loader import Batch


def warped_outlines(batch: Batch) -> tuple[list[int], Tensor]:
    """The positions in the batch that have a map, and the maps (n, 1, size, size) from 0 to 1."""
    paths: dict[int, Path] = {i: s.attention for i, s in enumerate(batch.samples) if s.attention}
    if not paths:
        return [], batch.images[:0, :1]
    stacked = np.stack([np.asarray(Image.open(path)) for path in paths.values()])
    maps, marked = torch.from_numpy(stacked)[:, None].to(batch.images) / 255, list(paths)
    grid = F.affine_grid(batch.warps[marked], list(maps.shape), align_corners=False)
    return marked, F.grid_sample(maps, grid, align_corners=False)
