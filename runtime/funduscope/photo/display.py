"""A photograph as a grader sees it: every pixel of the file, placed against its field's crop."""

import sys
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from funduscope.photo.files.decode import decode
from funduscope.photo.files.source import PhotoFile
from funduscope.photo.retina import load_retina
from funduscope.system.arrays import Pixels

_ROUND_ENOUGH = 0.01  # radii that differ by less are taken for a circle's
_CONTRAST_LIMIT = 2.5  # CLAHE's; more turns a sensor's noise into what looks like microaneurysms
_CONTRAST_TILES = (8, 8)


@dataclass(frozen=True)
class Display:
    """Its left edge, top and width are measured from the field's centre, in the field's radii."""

    pixels: Pixels
    left: float
    top: float
    width: float

    @classmethod
    def of(cls, file: PhotoFile, crop_size: int) -> Self:
        """The field is found as it was for a crop of `crop_size`, so that the two coincide."""
        retina = load_retina(file, crop_size)
        picture, field = retina.picture, retina.field
        pixels = picture.pixels if picture.reduction == 1 else decode(file, sys.maxsize).pixels
        height, width = pixels.shape[:2]
        (left, top), (right, _) = retina.to_unit(0, 0), retina.to_unit(width, height)
        # A file that was stretched is made round again, as its crop was, by adding pixels only.
        if abs((stretch := field.radius_x / field.radius_y) - 1) > _ROUND_ENOUGH:
            size = round(width * max(1, 1 / stretch)), round(height * max(1, stretch))
            pixels = np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_CUBIC), np.uint8)
        return cls(pixels, left, top, right - left)

    def enhanced(self) -> Self:
        """With more local contrast, by CLAHE. Only the lightness changes, so colours stay true."""
        lab = cv2.cvtColor(self.pixels, cv2.COLOR_RGB2LAB)
        lab[..., 0] = cv2.createCLAHE(_CONTRAST_LIMIT, _CONTRAST_TILES).apply(lab[..., 0])
        return replace(self, pixels=np.asarray(cv2.cvtColor(lab, cv2.COLOR_LAB2RGB), np.uint8))

    def pyramid(self, smallest: int) -> list[Pixels]:
        """Smallest first: the pixels, halved for as long as they stay `smallest` across."""
        levels = [self.pixels]
        while min(levels[0].shape[:2]) >= 2 * smallest:
            half = cv2.resize(levels[0], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            levels.insert(0, np.asarray(half, np.uint8))
        return levels
