"""Where a training crop's macula is, so that grafted exudates can be labelled as oedema or not."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from funduscope.backends.cpu import CpuSession
from funduscope.bundle import open_bundle
from funduscope.gate.reading import DISC_TO_FOVEA, read_outputs
from funduscope_train.data.cache import Sample
from funduscope_train.data.gate.faults import grid

_SURE = 0.3  # a heatmap peak of the gate's
_BORDERLINE = 1.5  # disc diameters; graders disagree about exudates between one and this


@dataclass(frozen=True)
class Macula:
    """The circle of one disc diameter around the fovea, in a crop that spans -1 to 1."""

    x: float
    y: float
    radius: float

    def holds(self, exudates: Tensor) -> bool | None:
        """Whether any of a mask (size, size) lies inside. None if some lies just outside."""
        x, y = grid(exudates)
        distances = torch.hypot(x - self.x, y - self.y)[exudates] / self.radius
        if (distances < 1).any():
            return True
        return None if (distances < _BORDERLINE).any() else False


def find_macula(sample: Sample, warp: Tensor) -> Macula | None:
    """In the warped crop. Where the row marks no landmarks, they are model-labelled."""
    points = sample.points if len(sample.points) == 2 else _landmarks(sample.crop)
    if not points:
        return None
    source = warp.new_tensor([points["disc"], points["fovea"]])
    disc, fovea = (source - warp[:, 2]) @ warp[:, :2].inverse().T
    x, y = fovea.tolist()
    return Macula(x, y, 2 * float((disc - fovea).norm()) / DISC_TO_FOVEA)


@cache
def _gate() -> tuple[CpuSession, int]:
    graph = open_bundle().graph("gate")
    return CpuSession(graph), graph.model.input_size


@cache
def _landmarks(crop: Path) -> dict[str, tuple[float, float]]:
    session, size = _gate()
    with Image.open(crop) as image:
        (reading,) = read_outputs(session.run([np.asarray(image.resize((size, size)))]))
    disc, fovea = reading.disc, reading.fovea
    apart = disc.distance_to(fovea.x, fovea.y) / (DISC_TO_FOVEA * reading.disc_radius)
    if min(disc.confidence, fovea.confidence) < _SURE or not 0.7 < apart < 1.3:
        return {}
    return {"disc": (disc.x, disc.y), "fovea": (fovea.x, fovea.y)}
