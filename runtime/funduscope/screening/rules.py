"""What refers a patient, and how soon: one table, which docs/screening.md repeats."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date

from funduscope.clinical import Eye, Outcome, Unphotographed
from funduscope.conditions import Condition
from funduscope.conditions.base import Value
from funduscope.intervals import SAME_DAY, STANDARD, Interval, Intervals
from funduscope.result.answer import Answer, Answers
from funduscope.result.known import Known
from funduscope.result.reasons import Circumstance, Reason
from funduscope.vision import (
    EMERGENCY_PRESSURE,
    HIGH_PRESSURE,
    POOR_ABOVE,
    REDUCED_FROM,
    UNMEASURED,
    Symptoms,
    Vision,
)

_A_MONTH, _IN_PREGNANCY = Interval(latest=1), Interval(latest=3)


@dataclass(frozen=True)
class Case:
    """All that an outcome follows from."""

    answers: Answers
    conditions: tuple[Condition, ...] = (Condition.DR,)  # that were asked for
    intervals: Intervals = STANDARD
    vision: Vision = UNMEASURED
    known: tuple[Known, ...] = ()
    day: date = field(default_factory=date.today)  # of the photographs
    child: bool = False
    one_side: bool = False  # both eyes' photographs appear to show the same one
    side_in_doubt: Collection[Eye] = ()
    burnt_out: Collection[Eye] = ()  # where a photograph's disc is
    unseen: tuple[Reason, ...] = ()  # files that may be this patient's, and were not judged
    refer_anyway: bool = False  # a clinician's own referral
    urgently: bool = False

    @property
    def eyes(self) -> list[Eye]:
        """Those that the patient has."""
        return [eye for eye in Eye if self.answers.get(eye) is not Unphotographed.ABSENT]

    def values(self, eye: Eye) -> Mapping[Condition, Value]:
        return answer.values if isinstance(answer := self.answers.get(eye), Answer) else {}

    def soonest(self, *waits: Interval) -> Interval:
        return min(waits, key=lambda wait: (wait.deadline(self.day), wait.span[0]))


Found = Iterator[tuple[Reason, Interval]]


@dataclass(frozen=True)
class Rule:
    when: str
    outcome: Outcome
    find: Callable[[Case], Found]


def _warning_signs(case: Case) -> Found:
    if case.vision.symptoms is Symptoms.SUDDEN_LOSS:
        yield Reason(Circumstance.SUDDEN_LOSS), SAME_DAY
    for sign in case.vision.signs:
        yield Reason(Circumstance[sign.name]), SAME_DAY


def _pressure(case: Case, emergency: bool) -> Found:
    for eye in case.eyes:
        level = case.vision.pressure.get(eye, 0)
        if level >= HIGH_PRESSURE and (level >= EMERGENCY_PRESSURE) == emergency:
            reason = Reason(Circumstance.PRESSURE, eye, measured=f"{level:g} mmHg", level=level)
            yield reason, SAME_DAY if emergency else case.intervals.vision


def _findings(case: Case, wanted: Callable[[Condition, Value], bool]) -> Found:
    for condition in Condition:
        for eye in Eye:
            value = case.values(eye).get(condition)
            if value is None or not wanted(condition, value):
                continue
            if wait := condition.definition.interval(value, case.intervals):
                yield Reason(condition, eye, int(value), (), eye in case.side_in_doubt), wait


def _is_routine(condition: Condition, value: Value) -> bool:
    return condition.definition.refers(value) and not condition.definition.is_urgent(value)


def _acuity(case: Case, code: Circumstance, least: float, beside: str = "") -> Iterator[Reason]:
    """Where it is worse than `least`, in an eye that also shows the condition `beside`, if any.

    A photograph may have been given for the wrong eye, and then a finding in either counts.
    """
    for eye in case.eyes:
        sides = [eye, *[eye.fellow] * (eye.fellow in case.side_in_doubt)]
        shown = any(c == beside and v for side in sides for c, v in case.values(side).items())
        if (level := case.vision.logmar(eye) or 0) > least and (shown or not beside):
            yield Reason(code, eye, measured=case.vision.acuity[eye].written, level=level)


def _oedema_with_poor_vision(case: Case) -> Found:
    for reason in _acuity(case, Circumstance.OEDEMA_WITH_POOR_VISION, POOR_ABOVE, "oedema"):
        yield reason, case.soonest(_A_MONTH, case.intervals.proliferative)


def _retinopathy_with_reduced_vision(case: Case) -> Found:
    """Worse vision than 6/12 refers by itself."""
    for reason in _acuity(case, Circumstance.DR_WITH_REDUCED_VISION, REDUCED_FROM, Condition.DR):
        if reason.level <= POOR_ABOVE:
            yield reason, case.intervals.vision


def _poor_vision(case: Case) -> Found:
    for reason in _acuity(case, Circumstance.POOR_VISION, POOR_ABOVE):
        yield reason, case.intervals.vision
    for eye in case.eyes:
        if eye in case.vision.acuity and case.vision.logmar(eye) is None:
            yield Reason(Circumstance.VISION_NOT_MEASURABLE, eye), case.intervals.vision


def _symptoms(case: Case) -> Found:
    if case.vision.symptoms is Symptoms.NEW:
        yield Reason(Circumstance.SYMPTOMS), case.intervals.vision


def _impossible(case: Case) -> Found:
    for eye in Eye:
        if case.answers.get(eye) is Unphotographed.IMPOSSIBLE:
            yield Reason(Circumstance.IMPOSSIBLE, eye), case.intervals.other_referral


def _clinician(case: Case, urgently: bool) -> Found:
    if (case.refer_anyway or case.urgently) and case.urgently == urgently:
        waits = [case.intervals.other_referral, *[case.intervals.proliferative] * urgently]
        yield Reason(Circumstance.CLINICIAN), case.soonest(*waits)


def _pregnant(case: Case) -> Found:
    if case.vision.pregnant:
        yield Reason(Circumstance.PREGNANT), _IN_PREGNANCY


RULES = (
    Rule(
        "Sudden loss of vision, flashes or new floaters, a curtain or shadow, or a painful red eye",
        Outcome.REFER_URGENT,
        _warning_signs,
    ),
    Rule("Pressure of 40 mmHg or more", Outcome.REFER_URGENT, lambda case: _pressure(case, True)),
    Rule(
        "Grade 3 (severe) or 4 (proliferative)",
        Outcome.REFER_URGENT,
        lambda case: _findings(case, lambda c, value: c.definition.is_urgent(value)),
    ),
    Rule(
        "An oedema suspect with acuity worse than 6/12 in that eye",
        Outcome.REFER_URGENT,
        _oedema_with_poor_vision,
    ),
    Rule(
        "A clinician's urgent referral", Outcome.REFER_URGENT, lambda case: _clinician(case, True)
    ),
    Rule(
        "Grade 2 (moderate)",
        Outcome.REFER,
        lambda case: _findings(case, lambda c, value: c is Condition.DR and _is_routine(c, value)),
    ),
    Rule(
        "A suspect for another condition",
        Outcome.REFER,
        lambda case: _findings(case, lambda c, v: c is not Condition.DR and _is_routine(c, v)),
    ),
    Rule("An eye that cannot be photographed", Outcome.REFER, _impossible),
    Rule("A clinician's own referral", Outcome.REFER, lambda case: _clinician(case, False)),
    Rule("Acuity worse than 6/12, or tried and not measurable", Outcome.REFER, _poor_vision),
    Rule("Any retinopathy in an eye with 6/12", Outcome.REFER, _retinopathy_with_reduced_vision),
    Rule("Pressure of 24 mmHg or more", Outcome.REFER, lambda case: _pressure(case, False)),
    Rule("Other new symptoms", Outcome.REFER, _symptoms),
    Rule("Pregnant", Outcome.NO_REFERRAL, _pregnant),
    Rule(
        "Grade 1 (mild)",
        Outcome.NO_REFERRAL,
        lambda case: _findings(
            case, lambda c, value: bool(value) and not c.definition.refers(value)
        ),
    ),
)
