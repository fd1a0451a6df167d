"""Neither retinopathy nor glaucoma, but something that an ophthalmologist should see.

It covers macular degeneration, vessel occlusion, detachment, a macular hole or membrane, a swollen
or pale disc, and pathological myopia. Which of them it is, the model does not say.
"""

from funduscope.conditions.base import YesNo
from funduscope.locale import L_, N_

CONDITION = YesNo(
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
