"""What lies around a field of view: banners, a mount, or another retina."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from funduscope.system.arrays import Floats, Pixels

Mask = NDArray[np.uint8]

_SAME = 12  # grey levels between pixels of one colour
_NEUTRAL = 16  # grey levels between the channels of black, grey or white
_SHORTEST_RUN = 0.04  # of the picture's border
_COOL = 25  # grey levels by which blue or green passes red
_DARKEST_RETINA = 30
_SMALLEST_RETINA = 4.5  # its radius in the thumbnail, so 4% of the picture across
_SQUARE = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class Ground:
    """The even colours at a picture's border. No retina is so even."""

    colours: list[Floats]
    cool: bool  # a side is blue or green from corner to corner, evenly or not

    @property
    def is_coloured(self) -> bool:
        return self.cool or any(np.ptp(colour) >= _NEUTRAL for colour in self.colours)

    @property
    def is_varied(self) -> bool:
        """Whether it is more than one plain surround."""
        levels = [colour.max() for colour in self.colours]
        return self.is_coloured or (len(levels) > 1 and max(levels) > 2 * _DARKEST_RETINA)

    def mask(self, pixels: Pixels) -> Mask:
        found = _cool(pixels) if self.cool else np.zeros(pixels.shape[:2], np.uint8)
        for colour in self.colours:
            found |= cv2.inRange(pixels, colour - _SAME, colour + _SAME) > 0
        return found

    def painted_black(self, pixels: Pixels) -> Pixels:
        lit = Ground([colour for colour in self.colours if colour.max() > _SAME], self.cool)
        # Widened, for the fringe that compression leaves.
        painted = cv2.dilate(lit.mask(pixels), _SQUARE, iterations=2)
        return np.where(painted[..., None] > 0, 0, pixels).astype(np.uint8)


def ground_of(thumbnail: Pixels) -> Ground:
    sides = [thumbnail[0], thumbnail[-1], thumbnail[:, 0], thumbnail[:, -1]]
    border = np.concatenate(sides)
    values, counts = np.unique(border.astype(np.int32) @ (65536, 256, 1), return_counts=True)
    colours: list[Floats] = []
    for value in values[counts > _SHORTEST_RUN * len(border)]:
        colour = np.array([value >> 16, value >> 8 & 255, value & 255], np.float64)
        if all(np.abs(colour - other).max() > _SAME for other in colours):
            colours.append(colour)
    return Ground(colours, any(c[0] and c[-1] and c.mean() > 0.7 for c in map(_cool, sides)))


def is_alone(thumbnail: Pixels, ground: Ground, ellipse: Floats, rim_visible: bool) -> bool:
    """Whether there is one retina only. Grading one of two would leave the other unseen."""
    red, green, blue = (thumbnail[..., channel].astype(np.int16) for channel in range(3))
    lit = (np.maximum(np.maximum(red, green), blue) > _DARKEST_RETINA) & (
        ground.mask(thumbnail) == 0
    )
    warm = lit & (red >= 0.9 * green) & (red > 1.15 * blue + 6)
    x, y, radius_x, radius_y = ellipse
    # Two that touch can pass for one stretched field.
    if (not rim_visible or not 0.83 < radius_x / radius_y < 1.2) and _has_waist(warm):
        return False
    if not rim_visible:
        return cv2.connectedComponents((_depth(warm) >= _SMALLEST_RETINA).astype(np.uint8))[0] < 3
    rows, columns = (np.arange(length) + 0.5 for length in red.shape)
    reach = ((columns - x) / radius_x) ** 2 + ((rows[:, None] - y) / radius_y) ** 2
    outside, radius = reach > 1.06**2, min(radius_x, radius_y)
    if (lit & outside).sum() < 3 * _SMALLEST_RETINA**2:
        return True
    shaded = cv2.morphologyEx(thumbnail, cv2.MORPH_GRADIENT, _SQUARE).max(axis=2) > 1
    level = 0.3 * np.median(red[reach < 1]) if (reach < 1).any() else 0
    beyond = _opened(warm & (red > level) & (reach > 1.15**2)) > 0
    if (beyond & shaded).sum() > 0.2 * (warm & ~outside).sum() and _depth(
        beyond
    ).max() > radius / 5:
        return False  # one that touches or overlaps it
    return not (
        _has_disc(warm & outside, shaded, _SMALLEST_RETINA)
        or _has_disc(lit & outside, shaded, max(_SMALLEST_RETINA, radius / 4))  # in any colour
    )


def _cool(pixels: Pixels) -> Mask:
    return np.asarray(pixels[..., 1:].max(axis=-1) > pixels[..., 0] + np.int16(_COOL), np.uint8)


def _opened(mask: NDArray[np.bool_]) -> Mask:
    """Without text and lines."""
    opened = cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_OPEN, _SQUARE, iterations=2)
    return np.asarray(opened, np.uint8)


def _depth(mask: NDArray[np.bool_]) -> Floats:
    """How far each pixel lies inside its area, whose holes count as filled."""
    padded = np.pad(_opened(mask), 1)
    outlines, _ = cv2.findContours(padded, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    cv2.drawContours(padded, outlines, -1, 1, cv2.FILLED)
    return np.asarray(cv2.distanceTransform(padded, cv2.DIST_L2, 3), np.float32)[1:-1, 1:-1]


def _has_disc(mask: NDArray[np.bool_], shaded: NDArray[np.bool_], radius: float) -> bool:
    """A compact area, unlike a flare's crescent, that is shaded within, unlike a logo."""
    depth = _depth(mask)
    count, numbered, boxes, _ = cv2.connectedComponentsWithStats((depth > 0).astype(np.uint8))
    for number in range(1, count):
        own = numbered == number
        deepest, area = depth[own].max(), boxes[number, cv2.CC_STAT_AREA]
        core = own & (depth > deepest / 2)
        if deepest >= radius and area < 6.5 * deepest**2 and (shaded & mask)[core].mean() > 0.5:
            return True
    return False


def _has_waist(warm: NDArray[np.bool_]) -> bool:
    """Whether an area has two lobes, each nearly as thick as the thickest part of it."""
    depth = _depth(warm)
    if (deepest := float(depth.max())) < _SMALLEST_RETINA:
        return False
    cores = ((depth >= share * deepest).astype(np.uint8) for share in (0.5, 0.7, 0.9))
    return any(cv2.connectedComponents(core)[0] > 2 for core in cores)
