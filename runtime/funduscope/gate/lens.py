"""Find dirt in a camera: retinas differ from patient to patient, and a speck stays where it is.

Nothing here has any part in judging a photograph.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from funduscope.system.arrays import Floats, Pixels

SIZE = 256
"""Of the field crops that are compared."""
PHOTOGRAPHS = 16
"""So many are compared, and no more than one for each eye of a patient."""
_SHOWN_IN = 12  # of them; the optic disc lies on one side in only half

# The blurs of a spot and of its surround, in pixels, and the least contrast between the two that
# counts. Each limit lies just above what retinas alone reach in IDRiD, DeepDRiD and HYGD. The
# larger scale needs more, because the fovea and the disc are spots of that size.
_SCALES = ((0.7, 4, 0.036), (2, 9, 0.06))
_REFLEX = 0.14  # radii from the centre, within which most cameras show a reflection by design
_BLACK = 8  # red, in grey levels
_DIM = 15  # grey levels that keep a shadow's noise from passing for contrast
_EXAGGERATION = 5  # of the contrast in the picture that is shown

_UNIT = (np.arange(SIZE) + 0.5) * 2 / SIZE - 1
_OFF_CENTRE = np.hypot(_UNIT, _UNIT[:, None]) > _REFLEX


@dataclass(frozen=True)
class Speck:
    """Measured from the field's centre in radii, as the photographs are shown."""

    x: float
    y: float
    strength: float  # from 1, it is worth cleaning off


def contrast(crop: Pixels) -> Floats:
    """How far each place stands out from its surround, at each scale, in units of its limit."""
    level, lit = _level(np.asarray(cv2.resize(crop, (SIZE, SIZE), interpolation=cv2.INTER_AREA)))
    inner = cv2.erode(lit, np.ones((13, 13)), borderValue=(0,)) * _OFF_CENTRE
    spots = [
        (_blurred(level, lit, spot) - _blurred(level, lit, surround)) / least
        for spot, surround, least in _SCALES
    ]
    return np.asarray(np.stack(spots) * inner, np.float32)


def _level(crop: Pixels) -> tuple[Floats, Pixels]:
    """The logarithm of the brightness, and 1 where the field is lit."""
    lit = cv2.erode((crop[..., 0] > _BLACK).astype(np.uint8), np.ones((5, 5)), borderValue=(0,))
    level = np.log(crop.astype(np.float32) @ np.full(3, 1 / 3, np.float32) + _DIM)
    return level, np.asarray(lit, np.uint8)


def _blurred(level: Floats, lit: Pixels, sigma: float) -> Floats:
    """Over the lit part only, so that the black surround throws no halo."""
    both = cv2.GaussianBlur(np.dstack([level * lit, lit]), (0, 0), sigma)
    return np.asarray(both[..., 0] / (both[..., 1] + 1e-6))


def find_specks(contrasts: Sequence[Floats], least: float = 1) -> list[Speck]:
    """The strongest first, from the `contrast` of as many as `PHOTOGRAPHS`. Fewer show none."""
    if len(contrasts) < PHOTOGRAPHS:
        return []
    ordered = np.sort(np.stack(contrasts[:PHOTOGRAPHS], axis=-1))
    bright, dark = ordered[..., -_SHOWN_IN], -ordered[..., _SHOWN_IN - 1]
    strength = np.maximum(bright, dark).max(axis=0)
    peaks = (strength >= least) & (strength == cv2.dilate(strength, np.ones((11, 11))))
    specks = (
        Speck(round(float(_UNIT[x]), 3), round(float(_UNIT[y]), 3), float(strength[y, x]))
        for y, x in np.argwhere(peaks)
    )
    return sorted(specks, key=lambda speck: -speck.strength)


def ringed(crops: Sequence[Pixels], specks: Sequence[Speck]) -> Pixels:
    """The photographs' average, in which each retina fades and dirt does not, with each ringed."""
    average = np.mean([cv2.resize(crop, (SIZE, SIZE)) for crop in crops], axis=0).astype(np.uint8)
    level, lit = _level(average)
    detail = np.exp(_EXAGGERATION * (level - _blurred(level, lit, 12)) * lit)
    shown = average * (detail * 170 / max(np.percentile(average, 95), 1))[..., None]
    size = 2 * SIZE
    picture = np.asarray(cv2.resize(shown.clip(0, 255).astype(np.uint8), (size, size)), np.uint8)
    for speck in specks:
        centre = [round((value + 1) * size / 2) for value in (speck.x, speck.y)]
        for colour, width in (((0, 0, 0), 8), ((255, 255, 255), 4)):
            cv2.circle(picture, centre, size // 20, colour, width, cv2.LINE_AA)
    return picture
