"""What a calibration costs a site, in referrals and misses for each 1,000 patients."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from funduscope.evaluation.proportions import Share, exact
from funduscope.evaluation.thresholds.replay import Replay

Decision = tuple[bool | None, bool]
"""Whether a patient is referred, and whether urgently, as `Replay.under` gives it."""


@dataclass(frozen=True)
class ReferralCounts:
    sensitivity: Share
    specificity: Share
    referred: float  # this and the next four, for each 1,000 patients
    needless: float  # of the referred
    missed: float
    no_result: float
    urgently: float
    urgent_cleared: int  # this and the next, among the patients at hand
    urgent_delayed: int  # not referred urgently, the cleared ones included

    @classmethod
    def of(
        cls, patients: Sequence[Replay], decisions: Sequence[Decision], prevalence: float
    ) -> "ReferralCounts":
        pairs = list(zip(patients, decisions, strict=True))
        calls = Counter((patient.ill, call) for patient, (call, _) in pairs)
        sizes = Counter(patient.ill for patient in patients)
        weight = {
            True: 1000 * prevalence / sizes[True],
            False: 1000 * (1 - prevalence) / sizes[False],
        }

        def right(ill: bool) -> Share:
            return exact(calls[ill, ill], calls[ill, True] + calls[ill, False])

        def rate(call: bool | None, *states: bool) -> float:
            return sum(calls[ill, call] * weight[ill] for ill in states)

        return cls(
            right(True),
            right(False),
            referred=rate(True, True, False),
            needless=rate(True, False),
            missed=rate(False, True),
            no_result=rate(None, True, False),
            urgently=sum(weight[patient.ill] for patient, (_, urgently) in pairs if urgently),
            urgent_cleared=sum(patient.urgent and call is False for patient, (call, _) in pairs),
            urgent_delayed=sum(patient.urgent and not urgently for patient, (_, urgently) in pairs),
        )

    @property
    def figures(self) -> tuple[float, float]:
        return self.sensitivity.value or 0, self.specificity.value or 0
