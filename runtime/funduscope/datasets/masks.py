"""Attention maps and lesion masks, which cover a whole photograph at any resolution."""

from pathlib import Path

import numpy as np
from PIL import Image

from funduscope.errors import DataError, UnreadablePhotoError
from funduscope.photo.crop import crop_field
from funduscope.photo.files.decode import decode
from funduscope.photo.files.source import PhotoFile, read
from funduscope.photo.retina import Retina
from funduscope.system.arrays import Pixels


def read_mask(path: Path) -> PhotoFile:
    """Checked here, or the fault would be reported against the photograph."""
    try:
        file = read(path)
        decode(file, 1)
    except UnreadablePhotoError as error:
        raise DataError(f"{path}: {error.cause}") from error
    return file


def crop_mask(
    path: Path,
    retina: Retina,
    size: int,
    centre: tuple[float, float] = (0, 0),
    half_width: float = 1,
) -> Pixels:
    """(size, size), in register with the same `crop_field` of the photograph."""
    height, width = retina.picture.pixels.shape[:2]
    marks = Image.fromarray(decode(read_mask(path), min(height, width)).pixels)
    pixels = np.asarray(marks.resize((width, height), Image.Resampling.BILINEAR))
    return np.asarray(crop_field(pixels, retina.field, size, centre, half_width).max(axis=2))
