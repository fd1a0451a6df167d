import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from funduscope.bundle.manifest import GradeCalibration, RiskCalibration
from funduscope.conditions.retinopathy import calibrate, dr_finding


@pytest.mark.parametrize(
    ("probabilities", "grade"),
    [
        ([0.5, 0.4, 0.1, 0, 0], 0),
        ([0.3, 0.6, 0.1, 0, 0], 1),
        ([0.7, 0.05, 0.1, 0.15, 0], 2),
        ([0.1, 0, 0.55, 0.15, 0.2], 4),
    ],
)
def test_thresholds_pick_the_band(probabilities, grade):
    calibration = GradeCalibration(referable_threshold=0.2, urgent_threshold=0.3)
    assert dr_finding(np.array(probabilities), None, calibration).grade == grade


def test_calibration_by_hand():
    calibration = GradeCalibration(temperature=2, bias=(np.log(2), 0, 0, 0, 0))
    found = calibrate(np.array([0.16, 0.64, 0.16, 0.04, 0]), calibration)
    assert found == pytest.approx(np.array([0.8, 0.8, 0.4, 0.2, 0]) / 2.2, abs=1e-9)


def test_mild_disease_has_its_own_fit_which_never_moves_a_referral():
    raw, mild = np.array([0.64, 0.16, 0.2, 0, 0]), RiskCalibration(temperature=2, threshold=0.3)
    found = dr_finding(raw, None, GradeCalibration(mild=mild))
    assert found.probabilities == pytest.approx([0.8 * 2 / 3, 0.8 / 3, 0.2, 0, 0], abs=1e-9)
    assert (found.grade, dr_finding(raw, None, GradeCalibration()).grade) == (1, 0)


@settings(derandomize=True)
@given(st.lists(st.floats(0, 1), min_size=5, max_size=5), st.floats(0, 1), st.floats(0, 1))
def test_referable_follows_its_threshold_alone(raw, referable, urgent):
    calibration = GradeCalibration(referable_threshold=referable, urgent_threshold=urgent)
    finding = dr_finding(np.array(raw), None, calibration)
    assert sum(finding.probabilities) == pytest.approx(1)
    assert finding.referable == (finding.referable_probability >= referable)
