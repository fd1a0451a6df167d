"""From a case to its outcome: apply the rules, and see what stands in the way of clearing."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date

from funduscope.clinical import Eye, Outcome, Unphotographed
from funduscope.conditions import Condition
from funduscope.conditions.base import Crop
from funduscope.errors import FunduscopeError
from funduscope.gate.problems import Caution, Problem
from funduscope.intervals import FRESH_FOR, SAME_DAY, Interval
from funduscope.result.answer import Answer, Answers
from funduscope.result.eyes import EyeResult
from funduscope.result.reasons import Circumstance, Reason, word_advice
from funduscope.screening.rules import RULES, Case

_URGENCY = list(Outcome)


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


def case_of(
    eyes: Mapping[Eye, EyeResult | None],
    left_out: int | Sequence[str] = 0,
    conditions: Sequence[Condition] = (Condition.DR,),
    unphotographed: Mapping[Eye, Unphotographed] | None = None,
    side_in_doubt: Collection[Eye] = (),
) -> Case:
    """What the photographs say. `left_out` names, or counts, files that may be this patient's."""
    judged = {eye: found for eye, found in eyes.items() if found}
    photos = [(eye, photo) for eye, found in judged.items() for photo in found.photos]
    answers: Answers = {**(unphotographed or {}), **{e: each.answer for e, each in judged.items()}}
    exchanged = (eye for eye, photo in photos if Caution.WRONG_EYE in photo.warnings)
    return Case(
        answers,
        tuple(conditions),
        child=any(photo.of_child for _, photo in photos),
        one_side=shows_one_side(eyes, conditions),
        side_in_doubt={*exchanged, *side_in_doubt},
        burnt_out={eye for eye, photo in photos if Problem.DISC_OVEREXPOSED in photo.problems},
        unseen=tuple(unseen_files(eyes, left_out)),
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


def shows_one_side(eyes: Mapping[Eye, EyeResult | None], conditions: Sequence[Condition]) -> bool:
    """Whether both eyes were judged for a condition, but on photographs of the same side."""
    for condition in conditions:
        sides = [result.sides(condition) for eye in Eye if (result := eyes.get(eye))]
        if len(sides) == len(Eye) and all(sides) and len(set().union(*sides)) < len(Eye):
            return True
    return False


def conclude(case: Case, today: date | None = None) -> Decision:
    """Disease in either eye refers. A patient is cleared only if each eye they have was judged.

    An interval runs from the day of the photographs, which the advice names if long before `today`.
    """
    if not case.conditions:
        raise FunduscopeError("choose at least one condition to screen for")
    decision, today = _undated(case), today or case.day
    if decision.interval in (None, SAME_DAY) or today - case.day <= FRESH_FOR:
        return decision
    assert decision.interval
    late = decision.interval.deadline(case.day) < today
    note = Reason(Circumstance.OVERDUE if late else Circumstance.TAKEN_EARLIER, day=case.day)
    return _decision(decision.outcome, decision.interval, decision.reasons, (*decision.notes, note))


def _undated(case: Case) -> Decision:
    found = {reason: (rule.outcome, wait) for rule in RULES for reason, wait in rule.find(case)}
    referrals = {r: each for r, each in found.items() if each[0] is not Outcome.NO_REFERRAL}
    recalls = [case.intervals.none, *(w for r, (_, w) in found.items() if r not in referrals)]
    notes = [r for r in found if r not in referrals and isinstance(r.code, Circumstance)]
    for eye in Eye:
        if eye not in case.eyes and isinstance(case.answers.get(eye.fellow), Answer):
            notes.append(Reason(Circumstance.ABSENT, eye))
    # Anything new casts doubt on the old findings too, so then the referral names them all.
    covered = [next((k for k in case.known if k.covers(reason)), None) for reason in referrals]
    if all(covered):
        for reason, each in zip(referrals, filter(None, covered), strict=True):
            notes.append(each.note(reason))
            recalls += [] if each.discharged else [case.intervals.mild]
        referrals = {}
    missing = gaps(case)

    if referrals:

        def place(reason: Reason) -> tuple[date, int, int]:
            outcome, wait = referrals[reason]
            return wait.deadline(case.day), _URGENCY.index(outcome), -reason.value

        reasons = sorted(referrals, key=place)
        outcome = min((outcome for outcome, _ in referrals.values()), key=_URGENCY.index)
        # Nobody waits longer for a referral than they would for their next screening.
        wait = case.soonest(referrals[reasons[0]][1], *recalls).from_now
        # An eye that was not judged may be the worse one, so the referral says so.
        return _decision(outcome, wait, reasons, [*notes, *missing])
    # A camera that exposes for a dark retina burns the disc out, which must not cost the rest.
    only_discs = all(_on_the_disc(gap.conditions) for gap in missing)
    if missing and (_on_the_disc(case.conditions) or not only_discs):
        return _decision(Outcome.INCONCLUSIVE, None, missing, notes)
    notes += [replace(gap, code=Circumstance.NOT_ASSESSED) for gap in missing]
    return _decision(Outcome.NO_REFERRAL, case.soonest(*recalls), [], notes)


def gaps(case: Case) -> list[Reason]:
    """All that was asked for and is missing."""
    if not case.eyes:
        return [Reason(Circumstance.BOTH_ABSENT)]
    found = []
    for eye in Eye:
        answer = case.answers.get(eye)
        if answer is None:
            found.append(Reason(Circumstance.NO_PHOTOGRAPH, eye))
        elif isinstance(answer, Answer):
            missing = tuple(Condition(c) for c in case.conditions if not answer.covers(c))
            burnt = eye in case.burnt_out and _on_the_disc(missing)
            named = missing if burnt or len(missing) < len(case.conditions) else ()
            gap = Reason(Circumstance.NOT_JUDGED, eye, conditions=named, burnt_out=burnt)
            found += [gap] if missing else []
    if case.one_side and all(_on_the_disc(gap.conditions) for gap in found):
        found.append(Reason(Circumstance.SAME_EYE))
    return [*[Reason(Circumstance.CHILD)] * case.child, *found, *case.unseen]


def _on_the_disc(conditions: Sequence[Condition]) -> bool:
    return bool(conditions) and all(c.definition.crop is Crop.DISC for c in conditions)
