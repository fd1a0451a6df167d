"""The referral rules."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from funduscope.clinical import REFERABLE, URGENT, Condition, Eye, Grade, Outcome, Unphotographed
from funduscope.errors import FunduscopeError
from funduscope.intervals import STANDARD, Interval, Intervals
from funduscope.result.eyes import EyeResult

_RETAKE = "Retake. If that fails, dilate and retake. If that fails too, refer."


@dataclass(frozen=True)
class Decision:
    outcome: Outcome
    advice: str
    interval: Interval | None = None  # until the next screening or the appointment


@dataclass(frozen=True)
class Answer:
    """What a model or a clinician says of one photographed eye. None means not judged."""

    grade: Grade | None = None
    suspect: bool | None = None

    def covers(self, condition: Condition) -> bool:
        return (self.grade if condition is Condition.DR else self.suspect) is not None


Answers = Mapping[Eye, Answer | Unphotographed | None]


def decide(
    eyes: Mapping[Eye, EyeResult | None],
    left_out: int = 0,
    *,
    conditions: Sequence[Condition] = (Condition.DR,),
    unphotographed: Mapping[Eye, Unphotographed] | None = None,
    intervals: Intervals = STANDARD,
) -> Decision:
    """The outcome and next step. `left_out` photographs were not screened, for want of an eye."""
    answers = answers_of(eyes, unphotographed)
    decision = conclude(answers, conditions, intervals, shows_one_side(eyes, conditions))
    if not left_out:
        return decision
    note = f"{left_out} more of this patient's files had no clear eye: rename and screen again."
    return replace(decision, advice=f"{decision.advice} {note}")


def answers_of(
    eyes: Mapping[Eye, EyeResult | None], unphotographed: Mapping[Eye, Unphotographed] | None
) -> Answers:
    answers: dict[Eye, Answer | Unphotographed] = dict(unphotographed or {})
    for eye, result in eyes.items():
        if result:
            dr, risk = result.dr, result.glaucoma
            answers[eye] = Answer(dr.grade if dr else None, risk.suspect if risk else None)
    return answers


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
) -> Decision:
    """Disease in either eye refers. A patient is cleared only if each eye they have was judged."""
    if not conditions:
        raise FunduscopeError("choose at least one condition to screen for")
    judged = {eye: answer for eye in Eye if isinstance(answer := answers.get(eye), Answer)}
    worst = max((a.grade for a in judged.values() if a.grade is not None), default=Grade.NONE)
    waits = [intervals.of_grade(worst)] if worst >= REFERABLE else []
    remarks = []
    if refer_anyway:
        waits.append(intervals.other_referral)
        remarks.append("The clinician's note gives a reason.")
    for eye in Eye:
        if eye in judged and judged[eye].suspect:
            waits.append(intervals.glaucoma_suspect)
            remarks.append(f"The {eye} eye is a glaucoma suspect.")
        elif answers.get(eye) is Unphotographed.IMPOSSIBLE:
            waits.append(intervals.other_referral)
            remarks.append(f"The {eye} eye cannot be photographed.")
        elif answers.get(eye) is Unphotographed.ABSENT and eye.fellow in judged:
            remarks.append(f"The {eye} eye is absent, so this rests on the {eye.fellow} eye alone.")
    gaps = doubts(answers, conditions, one_side)

    if waits:
        wait = min(waits, key=lambda interval: (interval.latest, interval.earliest))
        outcome = Outcome.REFER_URGENT if worst >= URGENT else Outcome.REFER
        step = f"{outcome.label} to an ophthalmologist, to be seen in {wait}."
        # An eye that was not judged may be the worse one, so the referral says so.
        return Decision(outcome, " ".join([step, *remarks, *gaps]), wait)
    if gaps:
        return Decision(Outcome.INCONCLUSIVE, " ".join([*gaps, *remarks, _RETAKE]))
    wait = intervals.of_grade(worst)
    return Decision(Outcome.NO_REFERRAL, " ".join([f"Screen again in {wait}.", *remarks]), wait)


def doubts(answers: Answers, conditions: Sequence[Condition], one_side: bool) -> list[str]:
    """A sentence for each reason that the patient cannot be cleared."""
    if all(answers.get(eye) is Unphotographed.ABSENT for eye in Eye):
        return ["Both eyes are marked absent."]
    found = []
    for eye in Eye:
        answer = answers.get(eye)
        if answer is None:
            found.append(f"The {eye} eye has no photograph.")
        elif isinstance(answer, Answer):
            missing = [condition for condition in conditions if not answer.covers(condition)]
            part = f" for {missing[0].label}" if 0 < len(missing) < len(conditions) else ""
            found += [f"The {eye} eye could not be judged{part}."] if missing else []
    return found or (["The photographs appear to show the same eye."] if one_side else [])
