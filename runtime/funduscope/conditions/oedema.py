"""Macular oedema, suspected from hard exudates within one disc diameter of the fovea.

A photograph cannot show thickening, so it is never more than a suspicion.
"""

from funduscope.conditions.base import Macula, YesNo
from funduscope.locale import L_, N_

CONDITION = YesNo(
    name="oedema",
    position=3,
    label=N_("macular oedema"),
    heading=N_("Macular oedema"),
    probability_label=N_("Chance of oedema"),
    plain_name=L_("Swelling at the back of the eye"),
    plain_findings={True: L_("Possible swelling in the part of the eye that you use for reading.")},
    suspect_text=N_("Oedema suspect"),
    clear_text=N_("Not an oedema suspect"),
    reason_text=N_("Macular oedema is suspected in the {eye} eye."),
    macula=Macula.TO_JUDGE,
)
