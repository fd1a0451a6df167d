"""Neither retinopathy nor glaucoma, but something that an ophthalmologist should see.

It covers macular degeneration, vessel occlusion, detachment, a macular hole or membrane, a swollen
or pale disc, and pathological myopia. A model may name the likely one, as a hint.
"""

from dataclasses import dataclass

from funduscope.bundle.manifest import RiskCalibration
from funduscope.conditions.base import NO_DETAILS, Details, Suspicion, YesNo
from funduscope.locale import L_, N_, _
from funduscope.system.arrays import Floats

_HINTS = {
    "degeneration": N_("To the model, it looks most like macular degeneration."),
    "occlusion": N_("To the model, it looks most like a vein occlusion."),
    "myopia": N_("To the model, it looks most like pathological myopia."),
    "laser": N_("To the model, it looks most like laser scars."),
}


def hint(likely: str | None) -> str:
    """A sentence for the clinician, or nothing."""
    return _(_HINTS[likely]) if likely in _HINTS else ""


@dataclass(frozen=True)
class OtherDiseaseFinding(Suspicion):
    likely: str | None = None  # only of a suspect

    def to_dict(self) -> dict[str, object]:
        return {**super().to_dict(), "likely": self.likely}


class OtherDisease(YesNo):
    def finding(
        self,
        raw: Floats,
        evidence: Floats,
        calibration: RiskCalibration,
        details: Details = NO_DETAILS,
    ) -> OtherDiseaseFinding:
        found = super().finding(raw, evidence, calibration)
        likely = details.likely if found.suspect else None
        return OtherDiseaseFinding(found.probability, found.suspect, evidence, likely)


CONDITION = OtherDisease(
    name="other_disease",
    position=4,
    label=N_("other eye disease"),
    heading=N_("Other eye disease"),
    probability_label=N_("Chance of other disease"),
    plain_name=L_("Some other diseases at the back of the eye"),
    plain_findings={True: L_("A possible change at the back of the eye.")},
    suspect_text=N_("Other disease suspected"),
    clear_text=N_("No other disease suspected"),
    reason_text=N_("Other eye disease is suspected in the {eye} eye."),
)
