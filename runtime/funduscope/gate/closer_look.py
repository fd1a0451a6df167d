"""Know a wide field by its geometry: the disc and the fovea lie close together in it.

The gate learnt from fields of about 45 degrees and misplaces landmarks in a wider one. So where
they seem close, or are not found, it looks again at the middle of the picture, enlarged.
"""

from dataclasses import replace

import cv2
import numpy as np

from funduscope.backends.session import Session
from funduscope.gate.reading import Reading, read_outputs
from funduscope.photo.crop import crop_field
from funduscope.photo.retina import Retina

# From the disc to the fovea, in the field's radii. Validation photographs measure from 0.53.
_USUAL, _WIDE = 0.62, 0.48
_FOUND = (0.5, 0.3)  # the heatmap peaks of a disc and a fovea
# By enlargement, the peaks that count. The lesser one can still show a usual field's disc.
_LOOKS = {1.6: (0.8, 0.7), 2.4: (0.6, 0.4)}


def with_closer_look(reading: Reading, retina: Retina, gate: Session) -> Reading:
    """The same reading, but sure of a wide field if the picture's middle shows one."""
    if (apart := _apart(reading, _FOUND)) is not None and apart > _USUAL:
        return reading
    size = gate.model.input_size
    circle = cv2.circle(
        np.zeros((size, size, 1), np.uint8), (size // 2,) * 2, size // 2 - 1, (1,), -1
    )
    pixels, field = retina.picture.pixels, retina.field
    whole = (crop_field(pixels, field, size, half_width=1 / times) for times in _LOOKS)
    crops = [np.asarray(crop * circle, np.uint8) for crop in whole]
    looks = zip(read_outputs(gate.run(crops)), _LOOKS.items(), strict=True)
    distances = (each / times for look, (times, peaks) in looks if (each := _apart(look, peaks)))
    return replace(reading, wide_field=1) if min(distances, default=_USUAL) < _WIDE else reading


def _apart(reading: Reading, peaks: tuple[float, float]) -> float | None:
    disc, fovea = reading.disc, reading.fovea
    found = disc.confidence > peaks[0] and fovea.confidence > peaks[1]
    return disc.distance_to(fovea.x, fovea.y) if found else None
