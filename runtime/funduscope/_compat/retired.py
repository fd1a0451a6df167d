"""Released helpers that Funduscope no longer needs, in terms of what replaced them."""

from collections.abc import Sequence
from pathlib import Path

from funduscope.backends.session import Session
from funduscope.bundle.manifest import Calibration, GradeCalibration, Head, RiskCalibration
from funduscope.clinical import Grade
from funduscope.conditions import Condition
from funduscope.conditions.base import Finding
from funduscope.records.audit import system_user
from funduscope.records.store import Store
from funduscope.records.visit import EyeRecord, FindingRecord
from funduscope.screening.networks import find
from funduscope.system.arrays import Floats, Pixels

HEADINGS = {condition: condition.definition.heading for condition in Condition}
PROBABILITY_OF = {condition: condition.definition.probability_label for condition in Condition}


def _find(
    condition: Condition, session: Session, crops: Sequence[Pixels], calibration: Calibration
) -> list[Finding]:
    heads = {condition.value: Head(session.task, "", calibration)}
    return [findings[condition] for findings in find(session, crops, heads)]


def grade_crops(
    session: Session, crops: Sequence[Pixels], calibration: GradeCalibration
) -> list[Finding]:
    return _find(Condition.DR, session, crops, calibration)


def judge_discs(
    session: Session, crops: Sequence[Pixels], calibration: RiskCalibration
) -> list[Finding]:
    return _find(Condition.GLAUCOMA, session, crops, calibration)


def glaucoma_finding(raw: Floats, evidence: Floats, calibration: RiskCalibration) -> Finding:
    return Condition.GLAUCOMA.definition.finding(raw, evidence, calibration)


def suspect_label(suspect: bool) -> str:
    return suspect_text(suspect)


def suspect_text(suspect: bool | None) -> str:
    return Condition.GLAUCOMA.definition.text(suspect)


def grade_text(grade: Grade | None) -> str:
    return Condition.DR.definition.text(grade)


def finding_of(eye: EyeRecord, condition: Condition) -> FindingRecord | None:
    return eye.findings.get(condition)


def open_store(data_dir: Path | None, create: bool = False) -> tuple[Store, str]:
    return Store(data_dir, create), system_user()
