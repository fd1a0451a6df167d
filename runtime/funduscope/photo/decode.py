"""Decode a file to upright 8-bit RGB, no larger than it needs to be."""

import io
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageOps

from funduscope.arrays import Pixels
from funduscope.errors import UnreadablePhotoError, one_line
from funduscope.photo.source import PhotoFile, check_dimensions


@dataclass(frozen=True)
class Picture:
    """Decoded pixels, each of which spans `reduction` of the file's own in both directions."""

    pixels: Pixels
    reduction: float


def decode(file: PhotoFile, short_side: int) -> Picture:
    """Decode at the smallest scale whose shorter side is still `short_side` or more."""
    try:
        image = Image.open(io.BytesIO(file.data), formats=["JPEG", "PNG"])
        check_dimensions(file.name, *image.size)
        full = max(image.size)
        image.draft("RGB", (short_side, short_side))
        pixels = np.asarray(ImageOps.exif_transpose(image).convert("RGB"))
    except (OSError, ValueError) as error:
        raise UnreadablePhotoError(file.name, one_line(error)) from error
    return Picture(pixels, full / max(pixels.shape))
