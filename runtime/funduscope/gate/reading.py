"""Turn the gate network's raw outputs into positions and scores."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from funduscope.clinical import Eye
from funduscope.photo.disc import DiscWindow
from funduscope.system.arrays import Floats

SCORES = ("fundus", "good_quality", "field_clear", "disc_clear", "right_eye")
"""The columns of the network's `scores` output, each a probability."""

DISC_TO_FOVEA = 5.1
"""The usual distance between the two, in disc radii: 4.7 mm against a radius of 0.92 mm."""


@dataclass(frozen=True)
class Landmark:
    """A position measured from the field's centre in radii, and how sure the network is of it."""

    x: float
    y: float
    confidence: float

    def distance_to(self, x: float, y: float) -> float:
        return math.hypot(self.x - x, self.y - y)


@dataclass(frozen=True)
class Reading:
    fundus: float
    good_quality: float
    field_clear: float
    disc_clear: float
    right_eye: float
    disc: Landmark
    fovea: Landmark
    disc_radius: float  # in radii of the field
    wide_field: float = 0  # from a gate that has this output, or from a closer look

    @property
    def side(self) -> Eye:
        return Eye.RIGHT if self.right_eye >= 0.5 else Eye.LEFT

    def disc_window(self, radii: float) -> DiscWindow:
        """The square that reaches this many disc radii from the disc's centre."""
        return DiscWindow(self.disc.x, self.disc.y, radii * self.disc_radius)


def read_outputs(outputs: Mapping[str, Floats]) -> list[Reading]:
    """One reading for each image of a batch."""
    wide_fields = outputs.get("wide_field", np.zeros_like(outputs["disc_radius"]))
    return [
        Reading(
            **dict(zip(SCORES, map(float, scores), strict=True)),
            disc=_peak(heatmaps[0]),
            fovea=_peak(heatmaps[1]),
            disc_radius=float(radius[0]),
            wide_field=float(wide[0]),
        )
        for scores, heatmaps, radius, wide in zip(
            *(outputs[name] for name in ("scores", "landmarks", "disc_radius")),
            wide_fields,
            strict=True,
        )
    ]


def _peak(heatmap: Floats) -> Landmark:
    """The centre of mass around the highest cell, which is far finer than the grid."""
    row, column = np.unravel_index(heatmap.argmax(), heatmap.shape)
    rows, columns = np.indices(heatmap.shape)
    near = (np.abs(rows - row) <= 2) & (np.abs(columns - column) <= 2)
    weights = near * (heatmap.astype(float) ** 2 + 1e-12)
    x, y = ((np.average(a, weights=weights) + 0.5) * 2 / len(heatmap) - 1 for a in (columns, rows))
    return Landmark(float(x), float(y), float(heatmap[row, column]))
