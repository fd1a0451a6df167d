"""The disease networks' findings. INT8 never decides a close call: FP32 looks at those again."""

from collections.abc import Sequence

from funduscope.backends.session import Session
from funduscope.bundle.manifest import GradeCalibration, RiskCalibration
from funduscope.clinical import URGENT
from funduscope.conditions.glaucoma import GlaucomaFinding, glaucoma_finding
from funduscope.conditions.retinopathy import DrFinding, dr_finding
from funduscope.system.arrays import Pixels

# The factor by which INT8 may have moved a probability's odds: about three standard deviations of
# what it does near a threshold, on validation photographs.
_GRADE_DOUBT = 1.5
_RISK_DOUBT = 1.15


def grade_crops(
    session: Session, crops: Sequence[Pixels], calibration: GradeCalibration
) -> list[DrFinding]:
    outputs = session.run(crops)
    answers = zip(outputs["probabilities"], outputs["evidence"], strict=True)
    findings = [dr_finding(raw, evidence, calibration) for raw, evidence in answers]
    for i, crop in enumerate(crops):
        if session.exact and _is_close(findings[i], calibration):
            (findings[i],) = grade_crops(session.exact, [crop], calibration)
    return findings


def judge_discs(
    session: Session, crops: Sequence[Pixels], calibration: RiskCalibration
) -> list[GlaucomaFinding]:
    outputs = session.run(crops)
    answers = zip(outputs["probabilities"], outputs["evidence"], strict=True)
    findings = [glaucoma_finding(raw, evidence, calibration) for raw, evidence in answers]
    for i, crop in enumerate(crops):
        if session.exact and _near(findings[i].probability, calibration.threshold, _RISK_DOUBT):
            (findings[i],) = judge_discs(session.exact, [crop], calibration)
    return findings


def _is_close(finding: DrFinding, calibration: GradeCalibration) -> bool:
    if _near(finding.referable_probability, calibration.referable_threshold, _GRADE_DOUBT):
        return True
    urgent = sum(finding.probabilities[URGENT:])
    return finding.referable and _near(urgent, calibration.urgent_threshold, _GRADE_DOUBT)


def _near(probability: float, threshold: float, doubt: float) -> bool:
    """Whether their odds are within a factor of `doubt`."""
    low, high = sorted((probability * (1 - threshold), threshold * (1 - probability)))
    return high < doubt * low
