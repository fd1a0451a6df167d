"""How well the gate's readings match the labels. Shared by training and `bench`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from funduscope.datasets.labels import Framing, Row
from funduscope.evaluation.metrics import Metrics, auc, share
from funduscope.gate.reading import DISC_TO_FOVEA, Reading

_TYPICAL_DISC_RADIUS = 0.155  # of the field's radius; used where no fovea is marked


@dataclass(frozen=True)
class GateCase:
    """A reading beside its labels, with marked positions in the reading's coordinates."""

    row: Row
    reading: Reading
    disc: tuple[float, float] | None
    fovea: tuple[float, float] | None

    @property
    def disc_radius(self) -> float:
        if self.disc and self.fovea:
            return math.dist(self.disc, self.fovea) / DISC_TO_FOVEA
        return _TYPICAL_DISC_RADIUS


def gate_metrics(cases: Sequence[GateCase]) -> Metrics:
    rated = [case for case in cases if case.row.good_quality is not None]
    wide = [case.row.framing is Framing.WIDE for case in cases]
    return {
        "wide_field_auc": auc(wide, [case.reading.wide_field for case in cases]),
        "disc_within_radius": share(
            [c.reading.disc.distance_to(*c.disc) <= c.disc_radius for c in cases if c.disc]
        ),
        "fovea_within_radius": share(
            [c.reading.fovea.distance_to(*c.fovea) <= c.disc_radius for c in cases if c.fovea]
        ),
        "eye_accuracy": share([c.reading.side is c.row.eye for c in cases if c.row.eye]),
        "quality_auc": auc(
            [bool(c.row.good_quality) for c in rated], [c.reading.good_quality for c in rated]
        ),
    }
