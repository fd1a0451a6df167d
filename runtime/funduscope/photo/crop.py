"""Resample the field of view into the square that the networks take."""

import cv2
import numpy as np

from funduscope.photo.field import FieldOfView
from funduscope.photo.resample import resample
from funduscope.system.arrays import Pixels

PREPROCESSING_VERSION = 1
"""Raise this when decoding, field finding or cropping changes a crop by more than rounding."""

# The outermost rim carries glare and the surround's colour, which differ between cameras.
_TRIM = 0.025  # in radii


def crop_field(
    pixels: Pixels,
    field: FieldOfView,
    size: int,
    centre: tuple[float, float] = (0, 0),
    half_width: float = 1,
) -> Pixels:
    """The field as a circle that fills `size` x `size`, on black. Resamples once, antialiased.

    `centre` and `half_width`, in the field's radii, select a part of it.
    """
    exact = (
        field.x + (centre[0] - half_width) * field.radius_x,
        field.y + (centre[1] - half_width) * field.radius_y,
        field.x + (centre[0] + half_width) * field.radius_x,
        field.y + (centre[1] + half_width) * field.radius_y,
    )
    mask = cv2.cvtColor(field_mask(field, size, centre, half_width), cv2.COLOR_GRAY2RGB)
    return np.asarray(cv2.multiply(resample(pixels, exact, size), mask, scale=1 / 255), np.uint8)


def field_mask(
    field: FieldOfView, size: int, centre: tuple[float, float] = (0, 0), half_width: float = 1
) -> Pixels:
    """255 where a crop shows retina and 0 elsewhere, with an antialiased edge."""
    unit = (np.arange(size, dtype=np.float32) + 0.5) * (2 / size) - 1
    x, y = (middle + half_width * unit for middle in centre)
    left, top = field.to_unit(*field.box[:2])
    right, bottom = field.to_unit(*field.box[2:])
    depth = 1 - np.sqrt(x**2 + y[:, None] ** 2)
    depth = np.minimum(depth, np.minimum(x - left, right - x))
    depth = np.minimum(depth, np.minimum(y - top, bottom - y)[:, None])
    return np.asarray(
        np.clip((depth - _TRIM) * size / (2 * half_width) + 0.5, 0, 1) * 255, np.uint8
    )
