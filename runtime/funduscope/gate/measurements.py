"""Plain measurements of a field crop. They back up the network and name the cause of a refusal."""

from dataclasses import dataclass

import cv2
import numpy as np

from funduscope.arrays import Floats, Pixels


@dataclass(frozen=True)
class Measurements:
    brightness: float  # median of the strongest channel, in grey levels
    green: float  # median of the channel in which vessels show
    shadow: float  # share of the field that is far darker than its bright parts
    chroma: float  # mean spread between the channels, as a share of the brightness
    detail: float  # contrast of green at the scale of vessels, as a share of its level


def measure(crop: Pixels, mask: Pixels) -> Measurements:
    inside = _interior(mask)
    if not inside.any():
        return Measurements(0, 0, 1, 0, 0)
    red, green, blue = (crop[..., channel][inside].astype(np.float32) for channel in range(3))
    strongest = np.maximum(np.maximum(red, green), blue)
    weakest = np.minimum(np.minimum(red, green), blue)
    median, bright = np.percentile(strongest, (50, 90))
    return Measurements(
        brightness=float(median),
        green=float(np.median(green)),
        shadow=float((strongest < 0.3 * bright).mean()),
        chroma=float((strongest - weakest).mean() / (strongest.mean() + 1)),
        detail=float(np.percentile(np.abs(_vessel_band(crop)[inside]), 90) / (green.mean() + 10)),
    )


def fingerprint(crop: Pixels, mask: Pixels) -> Floats:
    """The vessel pattern as a unit vector, which survives saving again and resizing."""
    band = _vessel_band(crop) * _interior(mask)
    # Squashed, so that a bright disc, which every eye has, does not outweigh the vessels.
    pattern = np.tanh(band / (2 * np.abs(band).mean() + 1e-6))
    small = np.asarray(cv2.resize(pattern, (96, 96), interpolation=cv2.INTER_AREA)).ravel()
    return np.asarray(small / (np.linalg.norm(small) + 1e-9))


def _interior(mask: Pixels) -> np.typing.NDArray[np.bool_]:
    """The field without its edge, where any filter responds."""
    margin = np.ones((len(mask) // 14 | 1,) * 2, np.uint8)
    return np.asarray(cv2.erode(mask, margin, borderValue=(0,)) == 255)


def _vessel_band(crop: Pixels) -> Floats:
    green = crop[..., 1].astype(np.float32)
    fine, coarse = (cv2.GaussianBlur(green, (0, 0), len(crop) * s) for s in (0.004, 0.012))
    return np.asarray(fine - coarse)
