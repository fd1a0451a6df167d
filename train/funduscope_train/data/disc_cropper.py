"""Crop the optic disc for training, with the gate and the code that screening uses."""

from pathlib import Path

import numpy as np

from funduscope.backends.cpu import CpuSession
from funduscope.bundle import open_bundle
from funduscope.bundle.manifest import GateModel
from funduscope.datasets.labels import Framing, Row
from funduscope.datasets.masks import crop_mask, read_mask
from funduscope.gate.measurements import MEASURED_SIZE, measure
from funduscope.gate.reading import read_outputs
from funduscope.gate.verdict import judge
from funduscope.photo.crop import field_mask
from funduscope.photo.disc import DiscWindow, crop_close_up, crop_disc
from funduscope.photo.files.source import PhotoFile
from funduscope.photo.retina import Retina, load_retina
from funduscope.system.arrays import Pixels
from funduscope.system.storage import sha256
from funduscope_train.data.cache import Points


class DiscCropper:
    """A photograph whose disc the gate finds unclear is left out, as it would be in a clinic."""

    def __init__(self, size: int, radii: float, bundle: Path | None) -> None:
        self.size, self.radii = size, radii
        graph = open_bundle(bundle).graph("gate")
        assert isinstance(graph.model, GateModel)
        self.gate, self.session = graph.model, CpuSession(graph)

    @property
    def key(self) -> str:
        limits = sha256(self.gate.limits.model_dump_json().encode())
        return f"disc-{self.size}-{self.radii:g}-{limits[:8]}-{self.gate.sha256[:16]}"

    def __call__(self, file: PhotoFile, row: Row) -> tuple[Pixels, Points] | None:
        marks = None
        if row.framing is Framing.DISC:
            crop = crop_close_up(file, self.size)
            if row.attention:
                marks = crop_close_up(read_mask(row.attention), self.size).max(axis=2)
        else:
            retina = load_retina(file, self.gate.input_size)
            if (window := self._locate(retina)) is None:
                return None
            crop = crop_disc(file, retina, window, self.size)
            if row.attention:
                centre = window.x, window.y
                marks = crop_mask(row.attention, retina, self.size, centre, window.half_width)
        return (crop if marks is None else np.dstack([crop, marks])), {}

    def _locate(self, retina: Retina) -> DiscWindow | None:
        (reading,) = read_outputs(self.session.run([retina.crop(self.gate.input_size)]))
        measured = measure(retina.crop(MEASURED_SIZE), field_mask(retina.field, MEASURED_SIZE))
        verdict = judge(reading, measured, retina.field, retina.diameter, self.gate.limits)
        return None if verdict.disc_problem else reading.disc_window(self.radii)


def gate_in_key(key: str) -> str:
    """The start of the checksum of the gate that a `DiscCropper` with this key used."""
    return key.rpartition("-")[2]
