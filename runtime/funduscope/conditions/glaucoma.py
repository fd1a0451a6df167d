"""Glaucoma, suspected from the look of the optic disc."""

from dataclasses import dataclass, field

from funduscope.bundle.manifest import RiskCalibration
from funduscope.conditions.base import ICD_11, NO_DETAILS, Crop, Details, Macula, Suspicion, YesNo
from funduscope.locale import L_, N_
from funduscope.system.arrays import Floats


@dataclass(frozen=True)
class GlaucomaFinding(Suspicion):
    abnormal_disc: float = field(default=0, compare=False)  # counts towards other disease

    @property
    def label(self) -> str:
        return CONDITION.text(self.suspect)


class Glaucoma(YesNo):
    def finding(
        self,
        raw: Floats,
        evidence: Floats,
        calibration: RiskCalibration,
        details: Details = NO_DETAILS,
    ) -> GlaucomaFinding:
        found = super().finding(raw, evidence, calibration)
        return GlaucomaFinding(found.probability, found.suspect, evidence, details.abnormal_disc)


CONDITION = Glaucoma(
    name="glaucoma",
    position=2,
    label=N_("glaucoma"),
    heading=N_("Glaucoma"),
    probability_label=N_("Glaucoma risk"),
    plain_name=L_("Glaucoma (damage to the nerve of the eye)"),
    plain_findings={True: L_("Possible signs of glaucoma, which damages the nerve of the eye.")},
    suspect_text=N_("Glaucoma suspect"),
    clear_text=N_("Not a glaucoma suspect"),
    reason_text=N_("The {eye} eye is a glaucoma suspect."),
    crop=Crop.DISC,
    macula=Macula.NOT_NEEDED,
    suspect_codes={ICD_11: "9C60"},  # SNOMED CT's code for glaucoma is a diagnosis
    label_words={
        **dict.fromkeys(("gon-", "non glaucoma", "no glaucoma"), 0),
        **dict.fromkeys(("gon+", "glaucoma", "glaucomatous"), 1),
        **dict.fromkeys(("glaucoma suspect", "suspicious glaucoma"), 1),
    },
)
