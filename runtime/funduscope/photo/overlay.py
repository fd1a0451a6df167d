"""Outline where an evidence map is strong. Nothing is filled in, so a lesion stays visible."""

from collections.abc import Sequence

import cv2
import numpy as np

from funduscope.system.arrays import Floats, Pixels

_HIGHLIGHT = (0, 229, 255)  # cyan occurs in no retina, so it cannot pass for a lesion
_LEVEL = 0.3  # of the way to the peak; low enough that a line clears the cell that it goes round
_BLACK = 6  # the surround, after JPEG
_GRID = 384  # points across, for a smooth line
_LINE = 1 / 256  # of the crop's width
_SUBPIXEL_BITS = 4


def outlines(crop: Pixels, evidence: Floats) -> list[Floats]:
    """Closed lines within the retina, each an array of x and y from -1 to 1 across the crop."""
    floor, peak = np.median(evidence), evidence.max()  # some maps are raised everywhere
    if not peak > floor:
        return []
    grid, strength = (_GRID, _GRID), ((evidence - floor) / (peak - floor)).astype(np.float32)
    spread = cv2.resize(strength, grid, interpolation=cv2.INTER_CUBIC)
    lit = (crop.max(axis=2) > _BLACK).astype(np.float32)
    return contours(spread * cv2.resize(lit, grid, interpolation=cv2.INTER_AREA) > _LEVEL)


def contours(inside: np.typing.NDArray[np.bool_]) -> list[Floats]:
    """Closed lines round the patches of a square map, as `outlines` gives them."""
    found, _ = cv2.findContours(inside.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    # Averaging each point with its neighbours takes the pixels' steps out.
    lines = (np.mean([np.roll(line[:, 0], n, 0) for n in range(-2, 3)], 0)[::2] for line in found)
    return [
        (np.vstack([line, line[:1]]) + 0.5) * 2 / len(inside) - 1 for line in lines if len(line) > 2
    ]


def overlay(crop: Pixels, evidence: Floats, probability: float) -> Pixels:
    """The crop with its outlines. A healthy eye's map has a peak too, so it is drawn faint."""
    return drawn(crop, outlines(crop, evidence), _HIGHLIGHT, min(1, 0.4 + 2 * probability))


def drawn(
    crop: Pixels, lines: Sequence[Floats], colour: Sequence[int], opacity: float = 1
) -> Pixels:
    height, width = crop.shape[:2]
    points = [
        np.round(((line + 1) * (width, height) - 1) / 2 * 2**_SUBPIXEL_BITS).astype(np.int32)
        for line in lines
    ]
    ink, thickness = np.zeros((height, width), np.uint8), max(1, round(_LINE * width))
    cv2.polylines(ink, points, True, (255,), thickness, cv2.LINE_AA, _SUBPIXEL_BITS)
    alpha = (ink / 255 * opacity)[..., None]
    return np.asarray(crop * (1 - alpha) + np.array(colour) * alpha, np.uint8)
