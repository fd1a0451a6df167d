"""The referral rules, with the International Council of Ophthalmology's intervals."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from funduscope.clinical import REFERABLE, URGENT, Eye, Grade
from funduscope.findings import EyeResult


class Outcome(StrEnum):
    REFER_URGENT = "refer_urgent"
    REFER = "refer"
    INCONCLUSIVE = "inconclusive"
    NO_REFERRAL = "no_referral"

    @property
    def label(self) -> str:
        return _LABELS[self]


_LABELS = {
    Outcome.REFER_URGENT: "Refer urgently",
    Outcome.REFER: "Refer",
    Outcome.INCONCLUSIVE: "Inconclusive",
    Outcome.NO_REFERRAL: "No referral",
}
_ADVICE = {
    Grade.NONE: "Screen again in 1 to 2 years.",
    Grade.MILD: "Screen again in 6 to 12 months.",
    Grade.MODERATE: "Refer to an ophthalmologist, to be seen in 3 to 6 months.",
    Grade.SEVERE: "Refer urgently to an ophthalmologist, to be seen in under 3 months.",
    Grade.PROLIFERATIVE: "Refer urgently to an ophthalmologist, to be seen in under 1 month.",
}
_RETAKE = "Retake. If that fails, dilate and retake. If that fails too, refer."


@dataclass(frozen=True)
class Decision:
    outcome: Outcome
    advice: str


def decide(eyes: Mapping[Eye, EyeResult | None], left_out: int = 0) -> Decision:
    """The outcome and next step. `left_out` photographs were not screened, for want of an eye."""
    decision = _apply_rules(eyes)
    if not left_out:
        return decision
    note = f"{left_out} more of this patient's files had no clear eye: rename and screen again."
    return Decision(decision.outcome, f"{decision.advice} {note}")


def _apply_rules(eyes: Mapping[Eye, EyeResult | None]) -> Decision:
    """Disease in either eye refers. Only two different eyes, both judged, clear a patient."""
    findings = [result.dr for result in eyes.values() if result and result.dr]
    worst = max((finding.grade for finding in findings), default=Grade.NONE)
    doubts = _doubts(eyes)
    if worst >= REFERABLE:
        # An eye that was not judged may be the worse one, so the referral says so.
        advice = " ".join([_ADVICE[worst], *doubts])
        return Decision(Outcome.REFER_URGENT if worst >= URGENT else Outcome.REFER, advice)
    if doubts:
        return Decision(Outcome.INCONCLUSIVE, " ".join([*doubts, _RETAKE]))
    return Decision(Outcome.NO_REFERRAL, _ADVICE[worst])


def _doubts(eyes: Mapping[Eye, EyeResult | None]) -> list[str]:
    """A sentence for each reason that the patient cannot be cleared."""
    doubts = []
    sides: set[Eye | None] = set()
    for eye in Eye:
        result = eyes.get(eye)
        if result is None:
            doubts.append(f"The {eye} eye has no photograph.")
        elif result.dr is None:
            doubts.append(f"The {eye} eye could not be judged.")
        else:
            sides |= {p.side for p in result.photos if p.dr and (p.dr.referable or p.shows_macula)}
    if not doubts and not sides >= set(Eye):
        doubts.append("The photographs appear to show the same eye.")
    return doubts
