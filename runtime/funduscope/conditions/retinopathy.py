"""From the retinopathy network's probabilities to a reported grade."""

from dataclasses import dataclass, field

import numpy as np

from funduscope.bundle.manifest import GradeCalibration
from funduscope.clinical import REFERABLE, URGENT, Grade
from funduscope.system.arrays import Floats


@dataclass(frozen=True)
class DrFinding:
    grade: Grade
    probabilities: tuple[float, ...]
    evidence: Floats | None = field(default=None, compare=False, repr=False)

    @property
    def referable(self) -> bool:
        return self.grade >= REFERABLE

    @property
    def referable_probability(self) -> float:
        return min(1.0, sum(self.probabilities[REFERABLE:]))

    def to_dict(self) -> dict[str, object]:
        return {
            "grade": int(self.grade),
            "probabilities": [round(p, 6) for p in self.probabilities],
            "referable_probability": round(self.referable_probability, 6),
            "referable": self.referable,
        }


def calibrate(probabilities: Floats, calibration: GradeCalibration) -> Floats:
    """Calibrated probabilities, for one image (5,) or many (n, 5)."""
    logits = np.log(np.maximum(probabilities.astype(float), 1e-30))
    logits = logits / calibration.temperature + calibration.bias
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def choose_grade(probabilities: Floats, calibration: GradeCalibration) -> Grade:
    """The likeliest grade within the band that the two thresholds pick."""
    if probabilities[REFERABLE:].sum() < calibration.referable_threshold:
        return Grade(int(probabilities[:REFERABLE].argmax()))
    if probabilities[URGENT:].sum() < calibration.urgent_threshold:
        return REFERABLE
    return Grade(URGENT + int(probabilities[URGENT:].argmax()))


def dr_finding(raw: Floats, evidence: Floats, calibration: GradeCalibration) -> DrFinding:
    probabilities = calibrate(raw, calibration)
    grade = choose_grade(probabilities, calibration)
    return DrFinding(grade, tuple(probabilities.tolist()), evidence)
