"""Crop the optic disc, from a whole field or from a picture that is a close-up already."""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image

from funduscope.photo.crop import crop_field
from funduscope.photo.files.decode import decode
from funduscope.photo.files.source import PhotoFile
from funduscope.photo.retina import Retina, finer
from funduscope.system.arrays import Pixels

_OVERSAMPLING = 1.2  # source pixels for each of the crop's, below which a finer decode pays


@dataclass(frozen=True)
class DiscWindow:
    """A square around the disc, measured from the field's centre in the field's radii."""

    x: float
    y: float
    half_width: float


def crop_disc(file: PhotoFile, retina: Retina, window: DiscWindow, size: int) -> Pixels:
    """The window at `size` x `size`. Decodes `file` again if `retina` is too coarse for that."""
    picture, field = retina.picture, retina.field
    lacking = _OVERSAMPLING * size / (window.half_width * field.diameter)
    if lacking > 1 and picture.reduction > 1:
        picture = finer(file, picture, retina.finest, lacking)
        field = field.mapped((retina.picture.reduction / picture.reduction,) * 2)
    return crop_field(picture.pixels, field, size, (window.x, window.y), window.half_width)


def crop_close_up(file: PhotoFile, size: int) -> Pixels:
    """The central square of a picture that was cropped to the disc by someone else."""
    picture = Image.fromarray(decode(file, math.ceil(_OVERSAMPLING * size)).pixels)
    side = min(picture.size)
    left, top = (picture.width - side) / 2, (picture.height - side) / 2
    box = (left, top, left + side, top + side)
    return np.array(picture.resize((size, size), Image.Resampling.BICUBIC, box=box))
