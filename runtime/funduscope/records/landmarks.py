"""Where a stored photograph shows the optic disc and the fovea, and how two of them line up.

Positions are measured from the field's centre in its radii, x to the right and y down.
"""

from dataclasses import dataclass
from typing import Self

from funduscope.gate.reading import DISC_TO_FOVEA, Landmark
from funduscope.records.patient import Record
from funduscope.result.eyes import PhotoResult

Point = tuple[float, float]

_A_RETINA = 0.9  # the gate's score; this and the next are the shipped gate's own limits
_SURE = 0.3  # a heatmap's peak
_FAINT = 0.04  # disease can all but erase the fovea, so this will do where the disc expects it
_LEEWAY = 2  # disc radii
_MOST_MAGNIFIED = 2.5  # a 50-degree field against a 20-degree one; beyond it, a landmark is wrong


@dataclass(frozen=True)
class Alignment:
    """It takes the position z = x + iy in one photograph to `factor * z + shift` in another."""

    factor: complex
    shift: complex


class Landmarks(Record):
    """None is for one that the gate did not find."""

    disc: Point | None = None
    fovea: Point | None = None
    disc_radius: float = 0
    faint_fovea: bool = False  # so that it may be a disc's radius out

    @classmethod
    def of(cls, photo: PhotoResult) -> Self:
        if photo.reading is None or photo.reading.fundus < _A_RETINA:
            return cls()
        disc, fovea, radius = photo.reading.disc, photo.reading.fovea, photo.reading.disc_radius
        astray = abs(fovea.distance_to(disc.x, disc.y) - DISC_TO_FOVEA * radius)
        expected = disc.confidence >= _SURE and astray < _LEEWAY * radius
        return cls(
            disc=_position(disc, _SURE),
            fovea=_position(fovea, _FAINT if expected else _SURE),
            disc_radius=round(radius, 4),
            faint_fovea=fovea.confidence < _SURE,
        )

    def onto(self, other: "Landmarks") -> Alignment | None:
        """The turn, scale and shift that put this disc and fovea on the other's."""
        if not (self.disc and self.fovea and other.disc and other.fovea):
            return None
        ours, theirs = (
            (complex(*self.fovea) - complex(*self.disc)),
            (complex(*other.fovea) - complex(*other.disc)),
        )
        if not abs(ours) / _MOST_MAGNIFIED < abs(theirs) < abs(ours) * _MOST_MAGNIFIED:
            return None
        factor = theirs / ours
        return Alignment(factor, complex(*other.disc) - factor * complex(*self.disc))


def _position(landmark: Landmark, least: float) -> Point | None:
    return (round(landmark.x, 4), round(landmark.y, 4)) if landmark.confidence >= least else None
