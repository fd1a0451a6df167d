"""Plain measurements of a field crop. They back up the network and name the cause of a refusal."""

from dataclasses import dataclass

import cv2
import numpy as np

from funduscope.system.arrays import Floats, Pixels

MEASURED_SIZE = 224
"""The size of crop that these measurements, and the limits on them, are defined for."""

_CELLS = 14
_EDGES = (0.5, 0.9)  # bands between two Gaussians' sigmas, in pixels
_VESSELS = (0.9, 2.7)
_SCATTERED = 0.65  # the red that comes with each level of scattered blue


@dataclass(frozen=True)
class Measurements:
    brightness: float  # median of the strongest channel, in grey levels
    green: float  # median of the channel in which vessels show
    shadow: float  # share of the field that is far darker than its bright parts
    chroma: float  # mean spread between the channels, as a share of the brightness
    red: float  # mean of the red channel, as a share of the strongest
    green_to_red: float  # of the channels' means, as is the next
    blue_to_green: float
    detail: float  # contrast of green at the scale of vessels, as a share of its level
    sharpness: float  # contrast at the finest scale, as a share of that
    lighting: Floats  # the strongest channel, averaged over cells about a disc radius wide

    def brightness_at(self, x: float, y: float) -> float:
        """The lighting around a position that is measured from the centre in radii."""
        centre = [(value + 1) * _CELLS / 2 - 0.5 for value in (x, y)]
        return float(cv2.getRectSubPix(self.lighting, (2, 2), centre).mean())


def measure(crop: Pixels, mask: Pixels) -> Measurements:
    inside = _interior(mask)
    cells = cv2.resize(crop, (_CELLS, _CELLS), interpolation=cv2.INTER_AREA)
    lighting = cells.max(axis=2).astype(np.float32)
    if not inside.any():
        return Measurements(0, 0, 1, 0, 0, 0, 0, 0, 0, lighting)
    red, green, blue = (crop[..., channel][inside].astype(np.float32) for channel in range(3))
    strongest = np.maximum(np.maximum(red, green), blue)
    weakest = np.minimum(np.minimum(red, green), blue)
    median, bright = np.percentile(strongest, (50, 90)).tolist()
    vessels, edges = (np.abs(_band(crop, *sigmas)[inside]) for sigmas in (_VESSELS, _EDGES))
    detail, strong_vessels = np.percentile(vessels, (90, 97)).tolist()
    return Measurements(
        brightness=median,
        green=float(np.median(green)),
        shadow=float((strongest < 0.3 * bright).mean()),
        chroma=float((strongest - weakest).mean() / (strongest.mean() + 1)),
        red=float(red.mean() / (strongest.mean() + 1)),
        green_to_red=float(green.mean() / (red.mean() + 1)),
        blue_to_green=float(blue.mean() / (green.mean() + 1)),
        lighting=lighting,
        detail=float(detail / (green.mean() + 10)),
        sharpness=float(np.percentile(edges, 97)) / (strong_vessels + 1e-6),
    )


@dataclass(frozen=True)
class DiscMeasurements:
    brightness: float  # as for the field
    green: float
    contrast: float  # the range of green, as a share of its level


def measure_disc(crop: Pixels, x: float, y: float, radius: float) -> DiscMeasurements:
    """The circle is measured from the crop's centre in radii, and must lie in the crop."""
    pixels = crop[_circle(len(crop), x, y, radius)].astype(np.float32)
    low, green, high = np.percentile(pixels[:, 1], (5, 50, 95)).tolist()
    # The offset keeps a dim disc's noise from passing for contrast.
    return DiscMeasurements(
        float(np.median(pixels.max(axis=1))), green, (high - low) / (green + 60)
    )


def measure_light(crop: Pixels, mask: Pixels, x: float, y: float, radius: float) -> float:
    """The retina's own light in a circle, as a share of that in the field's well-lit parts.

    Light that scatters before the retina is grey or blue, and can make a shadow look lit.
    """
    inside = _interior(mask)
    own = crop[..., 0].astype(np.float32) - _SCATTERED * crop[..., 2].astype(np.float32)
    if not (circle := inside & _circle(len(crop), x, y, radius)).any():
        return 0
    return float(np.median(own[circle]) / max(1, np.percentile(own[inside], 75)))


def fingerprint(crop: Pixels, mask: Pixels) -> Floats:
    """The vessel pattern as a unit vector, which survives saving again and resizing."""
    band = _band(crop, *_VESSELS) * _interior(mask)
    # Squashed, so that a bright disc, which every eye has, does not outweigh the vessels.
    pattern = np.tanh(band / (2 * np.abs(band).mean() + 1e-6))
    small = np.asarray(cv2.resize(pattern, (96, 96), interpolation=cv2.INTER_AREA)).ravel()
    return np.asarray(small / (np.linalg.norm(small) + 1e-9))


def _circle(size: int, x: float, y: float, radius: float) -> np.typing.NDArray[np.bool_]:
    unit = (np.arange(size) + 0.5) * 2 / size - 1
    return np.asarray((unit - x) ** 2 + (unit[:, None] - y) ** 2 < max(radius, 4 / size) ** 2)


def _interior(mask: Pixels) -> np.typing.NDArray[np.bool_]:
    """The field without its edge, where any filter responds."""
    margin = np.ones((len(mask) // 14 | 1,) * 2, np.uint8)
    return np.asarray(cv2.erode(mask, margin, borderValue=(0,)) == 255)


def _band(crop: Pixels, finest: float, coarsest: float) -> Floats:
    green = crop[..., 1].astype(np.float32)
    fine, coarse = (cv2.GaussianBlur(green, (0, 0), sigma) for sigma in (finest, coarsest))
    return np.asarray(fine - coarse)
