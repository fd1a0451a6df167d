"""Carry out a plan with NVIDIA DALI: on the GPU if there is one, else the same graph on the CPU."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from nvidia.dali import Pipeline, fn, math, types
from torch import Tensor
from torch.utils.dlpack import from_dlpack

from funduscope.system.arrays import Floats
from funduscope_train.data.sampler import BLUR_WINDOW, BatchPlan, PlannedImage


def load(
    plans: Sequence[BatchPlan], size: int, device: torch.device, to_host: bool = False
) -> Iterator[tuple[Tensor, list[int]]]:
    on_gpu = device.type == "cuda"
    pipeline = Pipeline(
        batch_size=max(len(plan.images) for plan in plans),
        num_threads=min(8, os.cpu_count() or 1),
        device_id=(device.index or 0) if on_gpu else None,
    )
    # One source feeds the files and their parameters together. Separate readers can fall out of
    # step without any error, which pairs one patient's left eye with another's right.
    feed = (
        [
            list(column)
            for column in zip(*(_inputs(planned, size) for planned in plan.images), strict=True)
        ]
        for plan in plans
    )
    with pipeline:
        index, jpeg, warp, blur, colour, gamma, quality, compress = fn.external_source(
            source=feed, num_outputs=8
        )
        image = fn.decoders.image(jpeg, device="mixed" if on_gpu else "cpu")
        image = fn.warp_affine(image, matrix=warp, fill_value=0, dtype=types.DALIDataType.FLOAT)
        image = fn.gaussian_blur(image, sigma=blur, window_size=BLUR_WINDOW)
        image = fn.coord_transform(image, M=colour)
        image = 255 * math.pow(math.clamp(image / 255, 0.0, 1.0), gamma)
        image = fn.reshape(fn.cast(image, dtype=types.DALIDataType.UINT8), layout="HWC")
        compressed = fn.jpeg_compression_distortion(image, quality=quality)
        pipeline.set_outputs(compress * compressed + (compress ^ True) * image, index)
    pipeline.build()
    for _ in plans:
        images, indices = pipeline.run()
        if to_host:  # on DALI's own stream, so it does not wait for the training step
            images = images.as_cpu()
        yield from_dlpack(images.as_tensor()).clone(), indices.as_array().tolist()


def _inputs(planned: PlannedImage, size: int) -> tuple[NDArray[Any], ...]:
    return (
        np.array(planned.index),
        np.fromfile(planned.crop, np.uint8),
        _in_pixels(planned.warp, size),
        np.array(planned.blur, np.float32),
        planned.colour,
        np.array(planned.gamma, np.float32),
        np.array(planned.jpeg_quality, np.int32),
        np.array(planned.jpeg_quality < 100),
    )


def _in_pixels(warp: Floats, size: int) -> Floats:
    linear, shift = warp[:, :2], warp[:, 2]
    return np.column_stack([linear, (shift + 1 - linear.sum(axis=1)) * size / 2]).astype(np.float32)
