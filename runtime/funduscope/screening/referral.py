"""The referral rules."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from funduscope.clinical import Eye, Outcome, Unphotographed
from funduscope.conditions import Condition
from funduscope.errors import FunduscopeError
from funduscope.gate.problems import Caution
from funduscope.intervals import FRESH_FOR, SAME_DAY, STANDARD, Interval, Intervals
from funduscope.result.answer import Answer, Answers
from funduscope.result.eyes import EyeResult
from funduscope.result.known import Known
from funduscope.result.reasons import Circumstance, Reason, word_advice
from funduscope.vision import HIGH_PRESSURE, POOR_ABOVE, UNMEASURED, Symptoms, Vision


@dataclass(frozen=True)
class Decision:
    outcome: Outcome
    advice: str
    interval: Interval | None = None  # until the next screening or the appointment
    reasons: tuple[Reason, ...] = ()  # for the outcome; the first sets the deadline
    notes: tuple[Reason, ...] = ()  # what else the advice says


def _decision(
    outcome: Outcome, interval: Interval | None, reasons: Sequence[Reason], notes: Sequence[Reason]
) -> Decision:
    advice = word_advice(outcome, interval, reasons, notes)
    return Decision(outcome, advice, interval, tuple(reasons), tuple(notes))


def decide(
    eyes: Mapping[Eye, EyeResult | None],
    left_out: int | Sequence[str] = 0,
    *,
    conditions: Sequence[Condition] = (Condition.DR,),
    unphotographed: Mapping[Eye, Unphotographed] | None = None,
    intervals: Intervals = STANDARD,
    side_in_doubt: Collection[Eye] = (),
    vision: Vision = UNMEASURED,
    known: Sequence[Known] = (),
) -> Decision:
    """The outcome and next step. `left_out` names, or counts, files that may be this patient's."""
    exchanged = {
        eye
        for eye, found in eyes.items()
        if found and any(Caution.WRONG_EYE in photo.warnings for photo in found.photos)
    }
    return conclude(
        answers_of(eyes, unphotographed),
        conditions,
        intervals,
        shows_one_side(eyes, conditions),
        side_in_doubt={*exchanged, *side_in_doubt},
        unseen=unseen_files(eyes, left_out),
        vision=vision,
        known=known,
    )


def unseen_files(
    eyes: Mapping[Eye, EyeResult | None], left_out: int | Sequence[str] = 0
) -> list[Reason]:
    """What could hide disease. An eye with no result at all says so by itself."""
    judged = [found for found in eyes.values() if found and found.findings]
    files = [photo.name for found in judged for photo in found.photos if photo.unseen]
    named = (*files, *(() if isinstance(left_out, int) else left_out))
    reasons = [Reason(Circumstance.LEFT_OUT, value=len(named), files=named)] if named else []
    counted = isinstance(left_out, int) and left_out
    return [*reasons, Reason(Circumstance.LEFT_OUT, value=counted)] if counted else reasons


def dated(decision: Decision, photographed: date | None, today: date) -> Decision:
    """An interval runs from the day of the photographs, which the advice names if long past."""
    if not (photographed and decision.interval) or today - photographed <= FRESH_FOR:
        return decision
    if decision.interval == SAME_DAY:
        return decision
    late = decision.interval.deadline(photographed) < today
    note = Reason(Circumstance.OVERDUE if late else Circumstance.TAKEN_EARLIER, day=photographed)
    return _decision(decision.outcome, decision.interval, decision.reasons, (*decision.notes, note))


def answers_of(
    eyes: Mapping[Eye, EyeResult | None], unphotographed: Mapping[Eye, Unphotographed] | None
) -> Answers:
    return {**(unphotographed or {}), **{eye: found.answer for eye, found in eyes.items() if found}}


def shows_one_side(eyes: Mapping[Eye, EyeResult | None], conditions: Sequence[Condition]) -> bool:
    """Whether both eyes were judged for a condition, but on photographs of the same side."""
    for condition in conditions:
        sides = [result.sides(condition) for eye in Eye if (result := eyes.get(eye))]
        if len(sides) == len(Eye) and all(sides) and len(set().union(*sides)) < len(Eye):
            return True
    return False


def conclude(
    answers: Answers,
    conditions: Sequence[Condition],
    intervals: Intervals = STANDARD,
    one_side: bool = False,
    refer_anyway: bool = False,
    side_in_doubt: Collection[Eye] = (),
    unseen: Sequence[Reason] = (),
    *,
    vision: Vision = UNMEASURED,
    known: Sequence[Known] = (),
    urgently: bool = False,
) -> Decision:
    """Disease in either eye refers. A patient is cleared only if each eye they have was judged.

    `refer_anyway` is a clinician's own referral, which they may make `urgently`.
    """
    if not conditions:
        raise FunduscopeError("choose at least one condition to screen for")
    judged = {eye: answer for eye in Eye if isinstance(answer := answers.get(eye), Answer)}
    referrals: dict[Reason, Interval] = {}
    recalls, urgent = [intervals.none], False
    for condition in Condition:
        rule = condition.definition
        for eye, answer in judged.items():
            value = answer.values.get(condition)
            if value is None or (wait := rule.interval(value, intervals)) is None:
                continue
            if rule.refers(value):
                referrals[Reason(condition, eye, int(value), (), eye in side_in_doubt)] = wait
                urgent |= rule.is_urgent(value)
            else:
                recalls.append(wait)
    notes = []
    for eye in Eye:
        if answers.get(eye) is Unphotographed.IMPOSSIBLE:
            referrals[Reason(Circumstance.IMPOSSIBLE, eye)] = intervals.other_referral
        elif answers.get(eye) is Unphotographed.ABSENT and eye.fellow in judged:
            notes.append(Reason(Circumstance.ABSENT, eye))
    if refer_anyway or urgently:
        wait = intervals.other_referral
        wait = min(wait, intervals.proliferative, key=_soonest) if urgently else wait
        referrals[Reason(Circumstance.CLINICIAN)] = wait
    referrals |= dict.fromkeys(_vision_reasons(vision, answers), intervals.vision)
    if vision.symptoms is Symptoms.SUDDEN_LOSS:
        referrals[Reason(Circumstance.SUDDEN_LOSS)], urgent = SAME_DAY, True
    # Anything new casts doubt on the old findings too, so then the referral names them all.
    covered = [next((k for k in known if k.covers(reason)), None) for reason in referrals]
    if all(covered):
        for reason, each in zip(referrals, filter(None, covered), strict=True):
            notes.append(each.note(reason))
            recalls += [] if each.discharged else [intervals.mild]
        referrals = {}
    gaps = [*_gaps(answers, conditions, one_side), *unseen]

    if referrals:
        reasons = sorted(referrals, key=lambda r: (*_soonest(referrals[r]), -r.value))
        outcome = Outcome.REFER_URGENT if urgent or urgently else Outcome.REFER
        # An eye that was not judged may be the worse one, so the referral says so.
        return _decision(outcome, referrals[reasons[0]], reasons, [*notes, *gaps])
    if gaps:
        return _decision(Outcome.INCONCLUSIVE, None, gaps, notes)
    return _decision(Outcome.NO_REFERRAL, min(recalls, key=_soonest), [], notes)


def _vision_reasons(vision: Vision, answers: Answers) -> Iterator[Reason]:
    for eye in (eye for eye in Eye if answers.get(eye) is not Unphotographed.ABSENT):
        if acuity := vision.acuity.get(eye):
            if acuity.logmar is None:
                yield Reason(Circumstance.VISION_NOT_MEASURABLE, eye)
            elif acuity.logmar > POOR_ABOVE:
                yield Reason(
                    Circumstance.POOR_VISION, eye, measured=acuity.written, level=acuity.logmar
                )
        if (pressure := vision.pressure.get(eye, 0)) >= HIGH_PRESSURE:
            yield Reason(Circumstance.PRESSURE, eye, measured=f"{pressure:g} mmHg", level=pressure)
    if vision.symptoms is Symptoms.NEW:
        yield Reason(Circumstance.SYMPTOMS)


def _soonest(interval: Interval) -> tuple[int, int]:
    return interval.span[::-1]


def doubts(answers: Answers, conditions: Sequence[Condition], one_side: bool) -> list[str]:
    """A sentence for each reason that the patient cannot be cleared."""
    return [gap.text for gap in _gaps(answers, conditions, one_side)]


def _gaps(answers: Answers, conditions: Sequence[Condition], one_side: bool) -> list[Reason]:
    if all(answers.get(eye) is Unphotographed.ABSENT for eye in Eye):
        return [Reason(Circumstance.BOTH_ABSENT)]
    found = []
    for eye in Eye:
        answer = answers.get(eye)
        if answer is None:
            found.append(Reason(Circumstance.NO_PHOTOGRAPH, eye))
        elif isinstance(answer, Answer):
            missing = tuple(Condition(c) for c in conditions if not answer.covers(c))
            some = missing if len(missing) < len(conditions) else ()
            found += [Reason(Circumstance.NOT_JUDGED, eye, conditions=some)] if missing else []
    return found or ([Reason(Circumstance.SAME_EYE)] if one_side else [])
