"""What saving a photograph in a poorer form does to its crop."""

import io

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from funduscope_train.data.faults import uniform


def resaved(images: Tensor) -> Tensor:
    """Each of (n, 3, size, size) with a palette, at a lower resolution, or as lossy WebP."""
    crops = images.permute(0, 2, 3, 1).byte().cpu().numpy()
    changed = np.stack([np.asarray(_resave(Image.fromarray(crop))) for crop in crops])
    return (
        torch.from_numpy(changed * crops.any(axis=3, keepdims=True)).permute(0, 3, 1, 2).to(images)
    )


def _resave(crop: Image.Image) -> Image.Image:
    chance = uniform(0, 1)
    if chance < 0.4:
        return crop.quantize(round(uniform(128, 256))).convert("RGB")
    side = round(crop.width * uniform(0.9, 1.4))
    file = io.BytesIO()
    kind = "JPEG" if chance < 0.8 else "WEBP"
    crop.resize((side, side), Image.Resampling.BILINEAR).save(
        file, kind, quality=round(uniform(80, 98))
    )
    return Image.open(file).resize(crop.size, Image.Resampling.BICUBIC)
