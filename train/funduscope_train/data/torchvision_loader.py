"""Carry out a plan with torchvision, for systems that DALI does not support."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F
from torchvision.transforms.v2 import functional as transforms

from funduscope_train.data.sampler import BLUR_WINDOW, BatchPlan, PlannedImage


def load(
    plans: Sequence[BatchPlan], size: int, device: torch.device
) -> Iterator[tuple[Tensor, list[int]]]:
    def start(plan: BatchPlan) -> Iterator[Tensor]:
        return pool.map(lambda draw: _render(draw, size), plan.draws)

    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        pending = start(plans[0])
        for position, plan in enumerate(plans, start=1):
            images = torch.stack(list(pending))
            if position < len(plans):
                pending = start(plans[position])  # made while the caller trains on this batch
            yield images.to(device), [draw.index for draw in plan.draws]


def _render(draw: PlannedImage, size: int) -> Tensor:
    with Image.open(draw.crop) as file:
        image = torch.from_numpy(np.array(file)).permute(2, 0, 1).float()
    grid = F.affine_grid(torch.from_numpy(draw.warp)[None], [1, 3, size, size], align_corners=False)
    image = F.grid_sample(image[None], grid, align_corners=False)[0]
    image = transforms.gaussian_blur(image, [BLUR_WINDOW] * 2, [draw.blur] * 2)
    image = torch.einsum("oc,chw->ohw", torch.from_numpy(draw.colour), image)
    image = (255 * (image / 255).clamp(0, 1) ** draw.gamma).round().to(torch.uint8)
    if draw.jpeg_quality < 100:
        image = transforms.jpeg(image, draw.jpeg_quality)
    return image.permute(1, 2, 0)
