"""Outline where an evidence map is strong. Nothing is filled in, so a lesion stays visible."""

import cv2
import numpy as np
from skimage import measure

from funduscope.system.arrays import Floats, Pixels

_HIGHLIGHT = np.array([0, 229, 255])  # cyan occurs in no retina, so it cannot pass for a lesion
_LEVEL = 0.35  # of the peak; low enough that a line clears the cell which it is drawn round
_GRID = 192  # points across, for a smooth line
_LINE = 1 / 256  # of the crop's width
_SUBPIXEL_BITS = 4


def outlines(evidence: Floats) -> list[Floats]:
    """Closed lines, each an array of x and y from -1 to 1 across the map's crop."""
    if not evidence.max() > 0:
        return []
    spread = cv2.resize(evidence.astype(np.float32), (_GRID, _GRID), interpolation=cv2.INTER_CUBIC)
    # The border of zeros closes a line that meets the crop's edge.
    lines = measure.find_contours(np.pad(spread / evidence.max(), 1), _LEVEL)
    return [np.clip((line[:, ::-1] - 0.5) * 2 / _GRID - 1, -1, 1) for line in lines]


def overlay(crop: Pixels, evidence: Floats, probability: float) -> Pixels:
    """The crop with its outlines. A healthy eye's map has a peak too, so it is drawn faint."""
    height, width = crop.shape[:2]
    lines = [
        np.round(((line + 1) * (width, height) - 1) / 2 * 2**_SUBPIXEL_BITS).astype(np.int32)
        for line in outlines(evidence)
    ]
    ink, thickness = np.zeros((height, width), np.uint8), max(1, round(_LINE * width))
    cv2.polylines(ink, lines, True, (255,), thickness, cv2.LINE_AA, _SUBPIXEL_BITS)
    alpha = (ink / 255 * min(1, 0.4 + 2 * probability) * crop.any(axis=2))[..., None]
    return np.asarray(crop * (1 - alpha) + _HIGHLIGHT * alpha, np.uint8)
