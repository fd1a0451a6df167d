"""Carry out a plan on the CPU, with torchvision and OpenCV."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torchvision.transforms.v2 import functional as transforms

from funduscope.system.arrays import Floats
from funduscope_train.data.sampler import BLUR_WINDOW, BatchPlan, PlannedImage
from funduscope_train.data.transfer import send


def load(
    plans: Sequence[BatchPlan], size: int, device: torch.device, to_host: bool = False
) -> Iterator[tuple[Tensor, list[int]]]:
    def start(plan: BatchPlan) -> Iterator[Tensor]:
        return pool.map(lambda planned: _render(planned, size), plan.images)

    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        pending = start(plans[0])
        for position, plan in enumerate(plans, start=1):
            images = torch.stack(list(pending))
            if position < len(plans):
                pending = start(plans[position])  # made while the caller trains on this batch
            yield (
                images if to_host else send(images, device),
                [planned.index for planned in plan.images],
            )


def _render(planned: PlannedImage, size: int) -> Tensor:
    """OpenCV warps and blurs, because on a CPU torch takes several times as long."""
    with Image.open(planned.crop) as file:
        pixels = np.asarray(file, np.float32) / 255
    warp, flags = (
        _in_pixels(planned.warp, len(pixels), size),
        cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
    )
    warped = cv2.warpAffine(pixels, warp, (size, size), flags=flags)
    blurred = cv2.GaussianBlur(warped, (BLUR_WINDOW, BLUR_WINDOW), planned.blur)
    toned = np.clip(cv2.transform(blurred, planned.colour), 0, 1) ** planned.gamma
    image = torch.from_numpy(cv2.convertScaleAbs(toned, alpha=255))
    if planned.jpeg_quality < 100:
        image = transforms.jpeg(image.permute(2, 0, 1), planned.jpeg_quality).permute(1, 2, 0)
    return image


def _in_pixels(warp: Floats, source: int, size: int) -> Floats:
    linear, shift = warp[:, :2], warp[:, 2]
    origin = (linear @ np.full(2, 1 / size - 1) + shift + 1) * source / 2 - 0.5
    return np.column_stack([linear * source / size, origin])
