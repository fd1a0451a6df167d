"""Diabetic retinopathy, graded on the International Clinical scale."""

from dataclasses import dataclass, field, replace

import numpy as np

from funduscope.bundle.manifest import GradeCalibration
from funduscope.clinical import REFERABLE, URGENT, Eye, Grade
from funduscope.conditions.base import (
    LOINC,
    NO_DETAILS,
    SNOMED,
    Codes,
    Definition,
    Details,
    Value,
    calibrate_risk,
)
from funduscope.intervals import Interval, Intervals
from funduscope.locale import L_, N_, _
from funduscope.system.arrays import Floats

_SEVERITY = {Eye.LEFT: "71490-7", Eye.RIGHT: "71491-5"}
_CODES = {
    Grade.NONE: {LOINC: "LA18643-9"},
    Grade.MILD: {LOINC: "LA18644-7", SNOMED: "312903003"},
    Grade.MODERATE: {LOINC: "LA18645-4", SNOMED: "312904009"},
    Grade.SEVERE: {LOINC: "LA18646-2", SNOMED: "312905005"},
    Grade.PROLIFERATIVE: {LOINC: "LA18648-8", SNOMED: "59276001"},
}
_SHORT_NAMES = (N_("None"), N_("Mild"), N_("Moderate"), N_("Severe"), N_("Proliferative"))
_REASONS = {
    Grade.MODERATE: N_("The {eye} eye shows moderate diabetic retinopathy (grade 2)."),
    Grade.SEVERE: N_("The {eye} eye shows severe diabetic retinopathy (grade 3)."),
    Grade.PROLIFERATIVE: N_("The {eye} eye shows proliferative diabetic retinopathy (grade 4)."),
}


@dataclass(frozen=True)
class DrFinding:
    grade: Grade
    probabilities: tuple[float, ...]
    evidence: Floats | None = field(default=None, compare=False, repr=False)
    lesions: Floats | None = field(default=None, compare=False, repr=False)  # as in `Details`

    @property
    def referable(self) -> bool:
        return self.grade >= REFERABLE

    @property
    def referable_probability(self) -> float:
        return min(1.0, sum(self.probabilities[REFERABLE:]))

    @property
    def value(self) -> Grade:
        return self.grade

    @property
    def refers(self) -> bool:
        return self.referable

    @property
    def probability(self) -> float:
        return self.referable_probability

    def to_dict(self) -> dict[str, object]:
        return {
            "grade": int(self.grade),
            "probabilities": [round(p, 6) for p in self.probabilities],
            "referable_probability": round(self.referable_probability, 6),
            "referable": self.referable,
        }


def by_referral(probabilities: Floats) -> Floats:
    """(..., 2): not referable, and referable."""
    return np.add.reduceat(probabilities, [0, REFERABLE], axis=-1)


def calibrate(probabilities: Floats, calibration: GradeCalibration) -> Floats:
    """Calibrated probabilities, for one image (5,) or many (n, 5)."""
    logits = np.log(np.maximum(probabilities.astype(float), 1e-30))
    logits = logits / calibration.temperature + calibration.bias
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    calibrated = np.asarray(weights / weights.sum(axis=-1, keepdims=True))
    if calibration.referable:
        risk = calibrate_risk(by_referral(probabilities), calibration.referable)
        shares = np.stack([1 - risk, risk], axis=-1) / by_referral(calibrated)
        calibrated *= np.repeat(shares, (REFERABLE, len(Grade) - REFERABLE), axis=-1)
    if calibration.mild:
        mild = calibrate_risk(probabilities[..., :REFERABLE], calibration.mild)
        band = calibrated[..., :REFERABLE].sum(axis=-1)
        calibrated[..., Grade.NONE], calibrated[..., Grade.MILD] = band * (1 - mild), band * mild
    return calibrated


def choose_grade(probabilities: Floats, calibration: GradeCalibration) -> Grade:
    """The likeliest in the band that two thresholds pick, unless mild disease has its own."""
    if probabilities[REFERABLE:].sum() < calibration.referable_threshold:
        share = calibration.mild.threshold if calibration.mild else 0.5
        return Grade(int(probabilities[Grade.MILD] > share * probabilities[:REFERABLE].sum()))
    if probabilities[URGENT:].sum() < calibration.urgent_threshold:
        return REFERABLE
    return Grade(URGENT + int(probabilities[URGENT:].argmax()))


def dr_finding(raw: Floats, evidence: Floats, calibration: GradeCalibration) -> DrFinding:
    probabilities = calibrate(raw, calibration)
    grade = choose_grade(probabilities, calibration)
    return DrFinding(grade, tuple(probabilities.tolist()), evidence)


class Retinopathy(Definition):
    @property
    def column(self) -> str:
        return "dr_grade"

    def finding(
        self,
        raw: Floats,
        evidence: Floats,
        calibration: GradeCalibration,
        details: Details = NO_DETAILS,
    ) -> DrFinding:
        return replace(dr_finding(raw, evidence, calibration), lesions=details.lesions)

    def refers(self, value: int) -> bool:
        return value >= REFERABLE

    def is_urgent(self, value: int) -> bool:
        return value >= URGENT

    def interval(self, value: int, intervals: Intervals) -> Interval:
        # The model often takes proliferative disease for severe, so both get the shorter wait.
        return intervals.proliferative if value >= URGENT else intervals.of_grade(Grade(value))

    def choices(self) -> dict[str, Value]:
        return {f"{int(grade)} {_(_SHORT_NAMES[grade])}": grade for grade in Grade}

    def text(self, value: int | None) -> str:
        if value is None:
            return _("Not graded")
        return _("Grade {grade}: {name}").format(grade=int(value), name=Grade(value).label.lower())

    def reason(self, value: int, eye: Eye) -> str:
        return _(_REASONS[Grade(value)]).format(eye=eye.word)

    def codes(self, eye: Eye) -> Codes:
        return {LOINC: _SEVERITY[eye]}

    def value_codes(self, value: int) -> Codes:
        return _CODES[Grade(value)]

    @property
    def export_columns(self) -> tuple[str, str]:
        return "dr_grade", "referable_probability"


CONDITION = Retinopathy(
    name="dr",
    position=1,
    label=N_("diabetic retinopathy"),
    heading=N_("Diabetic retinopathy"),
    probability_label=N_("Chance of referable disease"),
    plain_name=L_("Eye damage from diabetes"),
    plain_findings={
        Grade.MILD: L_("Signs of early damage from diabetes (mild retinopathy)."),
        Grade.MODERATE: L_("Signs of damage from diabetes (moderate retinopathy)."),
        Grade.SEVERE: L_("Signs of serious damage from diabetes (severe retinopathy)."),
        Grade.PROLIFERATIVE: L_("Signs of advanced damage from diabetes, a danger to your sight."),
    },
)
