"""Findings that an eye clinic already knows of, and that do not refer the patient afresh."""

from dataclasses import dataclass, replace
from datetime import date

from funduscope.conditions import Condition
from funduscope.result.reasons import Circumstance, Reason
from funduscope.vision import EMERGENCY_PRESSURE

# A measurement counts as worse from one line of a chart, or from 3 mmHg.
_WORSE_BY = {
    Circumstance.POOR_VISION: 0.09,
    Circumstance.OEDEMA_WITH_POOR_VISION: 0.09,
    Circumstance.DR_WITH_REDUCED_VISION: 0.09,
    Circumstance.PRESSURE: 2.95,
}
_LASTING = {*_WORSE_BY, Circumstance.VISION_NOT_MEASURABLE, Circumstance.IMPOSSIBLE}


def can_be_known(reason: Reason, discharged: bool = False) -> bool:
    """Not an urgent grade: the model tells neither 3 from 4, nor treated disease from active."""
    if reason.code is Circumstance.PRESSURE and reason.level >= EMERGENCY_PRESSURE:
        return False
    if discharged:
        return reason.code in (Condition.GLAUCOMA, Circumstance.PRESSURE)
    if isinstance(reason.code, Condition):
        return not reason.code.definition.is_urgent(reason.value)
    return reason.code in _LASTING


@dataclass(frozen=True)
class Known:
    reason: Reason  # as it was when it was marked
    since: date
    discharged: bool = False  # after a glaucoma check; otherwise still under the eye clinic

    def covers(self, found: Reason) -> bool:
        """Whether that is the same finding in the same eye, and no worse."""
        own = self.reason
        if (found.code, found.eye) != (own.code, own.eye) or found.side_in_doubt:
            return False
        margin = _WORSE_BY.get(found.code, 0) if isinstance(found.code, Circumstance) else 0
        no_worse = found.value <= own.value and found.level <= own.level + margin
        return no_worse and can_be_known(found, self.discharged)

    def note(self, found: Reason) -> Reason:
        code = Circumstance.DISCHARGED if self.discharged else Circumstance.UNDER_CARE
        return replace(found, code=code, about=found.code)
