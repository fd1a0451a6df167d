import numpy as np
import pytest

from funduscope.bundle.manifest import RiskCalibration
from funduscope.conditions import Condition
from funduscope.conditions.glaucoma import GlaucomaFinding
from funduscope.conditions.other_disease import OtherDiseaseFinding
from funduscope.gate.reading import Landmark, Reading
from funduscope.screening.abnormal_disc import OTHER, with_abnormal_disc

SHIPPED = RiskCalibration(temperature=1.7, bias=-2, threshold=0.2)
READING = Reading(1, 1, 1, 1, 1, Landmark(0.55, -0.2, 1), Landmark(0, 0, 1), 0.13)


def other_disease(by_field, by_disc, used=SHIPPED):
    found = {
        OTHER: OtherDiseaseFinding(by_field, by_field >= 0.2),
        Condition.GLAUCOMA: GlaucomaFinding(0.01, False, abnormal_disc=by_disc),
    }
    return with_abnormal_disc(found, READING, SHIPPED, used)[OTHER]


def test_a_swollen_disc_is_other_disease_and_the_evidence_is_on_it():
    found = other_disease(0.01, 0.6)
    assert (found.probability, found.suspect) == (pytest.approx(0.6), True)
    assert np.unravel_index(found.evidence.argmax(), found.evidence.shape) == (6, 12)


@pytest.mark.parametrize("by_disc", [0, 1e-9, 0.3])
def test_the_disc_never_lowers_what_the_field_shows(by_disc):
    assert other_disease(0.5, by_disc).probability == 0.5


def test_a_cameras_calibration_moves_the_discs_answer_too():
    assert not other_disease(0.01, 0.3, SHIPPED.model_copy(update={"bias": -4})).suspect
    assert other_disease(0.01, 1).suspect


def test_a_field_that_was_not_judged_stays_so():
    found = {Condition.GLAUCOMA: GlaucomaFinding(0.01, False, abnormal_disc=0.9)}
    assert with_abnormal_disc(found, READING, SHIPPED, SHIPPED) == found
