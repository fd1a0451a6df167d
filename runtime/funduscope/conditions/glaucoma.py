"""Glaucoma, suspected from the look of the optic disc."""

from funduscope.conditions.base import ICD_11, Crop, Macula, Suspicion, YesNo
from funduscope.locale import L_, N_


class GlaucomaFinding(Suspicion):
    @property
    def label(self) -> str:
        return CONDITION.text(self.suspect)


CONDITION = YesNo(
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
    int8_doubt=1.15,
    suspect_codes={ICD_11: "9C60"},  # SNOMED CT's code for glaucoma is a diagnosis
    label_words={
        **dict.fromkeys(("gon-", "non glaucoma", "no glaucoma"), 0),
        **dict.fromkeys(("gon+", "glaucoma", "glaucomatous"), 1),
        **dict.fromkeys(("glaucoma suspect", "suspicious glaucoma"), 1),
    },
    finding_type=GlaucomaFinding,
)
