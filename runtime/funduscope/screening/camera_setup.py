"""How the photographs of one camera are to be judged."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace

from funduscope.bundle.manifest import Calibration
from funduscope.result.camera import TakenWith


@dataclass(frozen=True)
class CameraSetup:
    camera: TakenWith
    calibrations: Mapping[str, Calibration] = field(default_factory=dict)
    """By condition, in place of the bundle's."""

    def as_used_for(self, conditions: Collection[str]) -> TakenWith:
        """A calibration that covers none of these had no part in the result."""
        if self.calibrations.keys().isdisjoint(conditions):
            return replace(self.camera, calibration=None, calibrated_on=None)
        return self.camera


Setups = Callable[[str], CameraSetup]
"""From a photograph's signature."""


def as_shipped(signature: str) -> CameraSetup:
    return CameraSetup(TakenWith(signature))
