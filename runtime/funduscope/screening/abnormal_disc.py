"""A swollen or pale disc is "other disease", and the disc's network sees it closer up."""

import math

import numpy as np

from funduscope.bundle.manifest import Calibration, RiskCalibration
from funduscope.conditions import Condition
from funduscope.conditions.glaucoma import GlaucomaFinding
from funduscope.gate.reading import Reading
from funduscope.screening.networks import Findings

OTHER = Condition("other_disease")

_CELLS = 16  # across the evidence map


def with_abnormal_disc(
    found: Findings, reading: Reading, shipped: Calibration, used: Calibration
) -> Findings:
    """Other disease is as likely as either network says.

    The disc's probability is put on the field network's own scale by undoing the `shipped`
    calibration, so that a camera's, which is `used` in its place, moves both alike.
    """
    disc = found.get(Condition.GLAUCOMA)
    if not (isinstance(disc, GlaucomaFinding) and disc.abnormal_disc and OTHER in found):
        return found
    assert isinstance(shipped, RiskCalibration)
    odds = disc.abnormal_disc / max(1 - disc.abnormal_disc, 1e-6)
    log_odds = (math.log(odds) - shipped.bias) * shipped.temperature
    raw = np.exp(-np.logaddexp(0, [log_odds, -log_odds]))
    across = (np.arange(_CELLS) + 0.5) * 2 / _CELLS - 1
    distances = np.hypot(across - reading.disc.x, across[:, None] - reading.disc.y)
    by_disc = OTHER.definition.finding(raw, np.exp(-((distances / reading.disc_radius) ** 2)), used)
    return found | {OTHER: max(found[OTHER], by_disc, key=lambda each: each.probability)}
