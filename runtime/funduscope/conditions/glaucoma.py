"""From the glaucoma network's output to a reported risk."""

from dataclasses import dataclass, field

import numpy as np

from funduscope.bundle.manifest import RiskCalibration
from funduscope.system.arrays import Floats


@dataclass(frozen=True)
class GlaucomaFinding:
    """A suspect disc is a reason to refer. It is never a diagnosis."""

    probability: float
    suspect: bool
    evidence: Floats | None = field(default=None, compare=False, repr=False)

    @property
    def label(self) -> str:
        return suspect_label(self.suspect)

    def to_dict(self) -> dict[str, object]:
        return {"probability": round(self.probability, 6), "suspect": self.suspect}


def suspect_label(suspect: bool) -> str:
    return "Glaucoma suspect" if suspect else "Not a glaucoma suspect"


def calibrate_risk(raw: Floats, calibration: RiskCalibration) -> Floats:
    """The calibrated probability of glaucoma, from the network's two, shaped (2,) or (n, 2)."""
    logs = np.log(np.maximum(raw.astype(float), 1e-30))
    log_odds = (logs[..., 1] - logs[..., 0]) / calibration.temperature + calibration.bias
    return np.asarray(np.exp(-np.logaddexp(0, -log_odds)))


def glaucoma_finding(
    raw: Floats, evidence: Floats, calibration: RiskCalibration
) -> GlaucomaFinding:
    probability = float(calibrate_risk(raw, calibration))
    return GlaucomaFinding(probability, probability >= calibration.threshold, evidence)
