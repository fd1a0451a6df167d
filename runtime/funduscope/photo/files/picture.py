"""Decoded pixels, and the steps that bring every format to the same 8-bit RGB."""

from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from funduscope.system.arrays import Pixels


@dataclass(frozen=True)
class Picture:
    """Upright pixels, each of which spans `reduction` of the file's own in both directions."""

    pixels: Pixels
    reduction: float
    taken: date | None = None  # by the file's own account
    of_child: bool = False  # by the patient's age in its DICOM tags


def reduction_for(width: int, height: int, short_side: int) -> int:
    """The largest of JPEG's scales that leaves `short_side`. All formats use the same one."""
    return next((n for n in (8, 4, 2) if min(width, height) // n >= short_side), 1)


def reduced(picture: Picture, short_side: int) -> Picture:
    """As if it had been decoded for `short_side`, but for rounding: each scale is a mean."""
    pixels, reduction = picture.pixels, picture.reduction
    while reduction < 8 and min(pixels.shape[:2]) // 2 >= short_side:
        rows, columns = (length % 2 for length in pixels.shape[:2])
        if rows or columns:
            pixels = np.pad(pixels, ((0, rows), (0, columns), (0, 0)), "edge")
        half = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        pixels, reduction = np.asarray(half, np.uint8), 2 * reduction
    return replace(picture, pixels=pixels, reduction=reduction)


def from_samples(samples: NDArray[Any], short_side: int) -> Picture:
    """A picture from 8- or 16-bit grey, grey and alpha, RGB or RGBA samples."""
    if samples.dtype.kind != "u" or samples.itemsize > 2 or samples.ndim not in (2, 3):
        raise ValueError(f"unsupported samples: {samples.dtype} {samples.shape}")
    height, width = samples.shape[:2]
    samples = samples.reshape(height, width, -1)
    channels = samples.shape[2]
    if channels > 4:
        raise ValueError(f"unsupported number of channels: {channels}")
    colour = slice(3 if channels >= 3 else 1)
    white = _white(samples[..., colour])

    reduction = reduction_for(width, height, short_side)
    if reduction > 1:
        whole = samples[: height - height % reduction, : width - width % reduction]
        size = (width // reduction, height // reduction)
        samples = np.atleast_3d(cv2.resize(whole, size, interpolation=cv2.INTER_AREA))
    scaled = np.minimum(samples[..., colour] * np.float32(255 / white), 255)
    if channels in (2, 4):  # what is transparent becomes black surround
        scaled *= samples[..., -1:] / np.float32(max(samples[..., -1].max(), 1))
    rgb = np.broadcast_to(scaled.round().astype(np.uint8), (*scaled.shape[:2], 3))
    return Picture(np.ascontiguousarray(rgb), reduction)


def _white(samples: NDArray[Any]) -> int:
    """Sensors fill 10, 12 or 14 of the 16 bits, and files seldom say which.

    Burnt-in text may lie far above that range. Unlike a picture, it leaves a gap below itself.
    """
    peak, some = int(samples.max()), samples[::4, ::4]

    def count(low: float, high: float) -> int:
        return int(np.count_nonzero((some >= low) & (some < high)))

    def fits(top: int) -> bool:
        return peak < top or (
            peak >= 2 * top
            and count(top, 2 * top) <= count(top, peak + 1) / 4
            and count(top, 0.95 * peak) < count(top / 16, top) / 20
        )

    return next(2**bits - 1 for bits in (8, 10, 12, 14, 16) if fits(2**bits))


def upright(picture: Picture, orientation: object) -> Picture:
    """Undo an EXIF orientation from 1 to 8. Any other value means upright already."""
    pixels = picture.pixels
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return Picture(np.ascontiguousarray(pixels), picture.reduction)
