"""Notice text that a camera has burnt in over the retina itself, where cropping leaves it."""

import cv2
import numpy as np

from funduscope.system.arrays import Pixels

_SIZE = 768
_STROKE = 13  # pixels at that size; anything wider is not taken for a letter's stroke
_SMALLEST_LETTER = 10  # pixels of area
_LETTERS = 3


def has_lettering(crop: Pixels) -> bool:
    """Whether a field crop has a row of thin marks in a colour that no retina has."""
    pixels = np.asarray(cv2.resize(crop, (_SIZE, _SIZE), interpolation=cv2.INTER_AREA))
    red, green, blue = (np.ascontiguousarray(pixels[..., channel]) for channel in range(3))
    kernel = np.ones((_STROKE, _STROKE), np.uint8)
    light = [cv2.morphologyEx(plane, cv2.MORPH_TOPHAT, kernel) for plane in (green, blue)]
    dark = cv2.morphologyEx(red, cv2.MORPH_BLACKHAT, kernel)
    white = (light[1] > 80) & (blue > 160)
    greenish = (light[0] > 70) & (green > 0.8 * red)
    strokes = white | greenish | ((dark > 70) & (dark > 0.8 * red))
    _, _, boxes, centres = cv2.connectedComponentsWithStats(strokes.astype(np.uint8))
    large = boxes[1:, cv2.CC_STAT_AREA] >= _SMALLEST_LETTER
    apart = np.abs(centres[1:][large][:, None] - centres[1:][large][None])
    neighbours = (apart[..., 0] < 3 * _STROKE) & (apart[..., 1] < _STROKE / 3)
    return bool((neighbours.sum(axis=1) >= _LETTERS).any())
