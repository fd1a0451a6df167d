"""A network's lesion map as a mask, and the outlines that are drawn from it."""

from enum import StrEnum

import cv2
import numpy as np

from funduscope.locale import _
from funduscope.photo.overlay import contours, drawn
from funduscope.system.arrays import Floats, Pixels

_SURE = 0.8  # the chance from which a point is part of a lesion, as chosen on validation masks
_CLEARANCE = 1 / 128  # between a lesion and its outline, of the crop's width


class Lesion(StrEnum):
    """In the order of a map's planes and a mask's channels."""

    RED = "red"  # microaneurysms and haemorrhages
    BRIGHT = "bright"  # exudates and cotton-wool spots

    @property
    def label(self) -> str:
        return _("Red lesions") if self is Lesion.RED else _("Bright lesions")

    @property
    def ink(self) -> tuple[int, int, int]:
        """Colours that no retina has, and that differ in lightness too."""
        return (190, 255, 80) if self is Lesion.RED else (70, 130, 255)


def lesion_mask(chances: Floats, crop: Pixels) -> Pixels:
    """An RGB picture of the crop's size, with each kind of lesion at 255 in its own channel."""
    mask = np.zeros_like(crop)
    for channel, plane in enumerate(chances):
        spread = cv2.resize(plane, crop.shape[1::-1], interpolation=cv2.INTER_CUBIC)
        mask[(spread >= _SURE) & crop.any(axis=2), channel] = 255
    return mask


def lesion_outlines(mask: Pixels) -> dict[Lesion, list[Floats]]:
    """For each kind that is there, lines that stand clear of the lesions and so hide none."""
    reach = 1 + round(_CLEARANCE * len(mask))
    round_brush = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * reach + 1,) * 2)
    grown = cv2.dilate(mask, round_brush)
    lines = {kind: contours(grown[..., channel] > 0) for channel, kind in enumerate(Lesion)}
    return {kind: own for kind, own in lines.items() if own}


def with_lesions(picture: Pixels, mask: Pixels) -> Pixels:
    """`picture` shows the mask's crop, at any size."""
    for kind, lines in lesion_outlines(mask).items():
        picture = drawn(picture, lines, kind.ink)
    return picture
