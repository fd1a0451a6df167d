import numpy as np
import pytest
from scipy.special import logit

from funduscope.bundle.manifest import GradeCalibration
from funduscope.conditions.retinopathy import calibrate, choose_grade
from funduscope.evaluation.calibration import fit_grade_calibration, fit_shift, shifted
from funduscope.evaluation.metrics import grading_metrics


def test_metrics_by_hand():
    probabilities = np.zeros((4, 5))
    probabilities[:, 2] = [0.1, 0.7, 0.6, 0.9]
    probabilities[:, 0] = 1 - probabilities[:, 2]
    assert grading_metrics([0, 0, 2, 2], probabilities) == pytest.approx(
        {
            "aca": (1 / 2 + 1) / 2,
            "macro_f1": (2 / 3 + 4 / 5) / 2,
            "macro_auc": 3 / 4,
            "quadratic_kappa": 1 - (1 / 4) / (1 / 2),
            "referable_auc": 3 / 4,
            "sensitivity": 1,
            "specificity": 1 / 2,
            "urgent_sensitivity": None,
        }
    )


def test_undefined_metrics_are_empty():
    assert set(grading_metrics([], np.empty(0)).values()) == {None}
    figures = grading_metrics([0], np.eye(5)[:1])
    assert {name: v for name, v in figures.items() if v is not None} == {"specificity": 1}


def overconfident(count):
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 1.5, (count, 5))
    truth = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    return truth, np.exp(3 * logits) / np.exp(3 * logits).sum(axis=1, keepdims=True)


def test_calibration_finds_the_temperature_and_meets_the_sensitivity():
    truth, raw = overconfident(3000)
    calibration = fit_grade_calibration(truth, raw, 0.95, 0.9)
    assert calibration.temperature == pytest.approx(3, rel=0.1)
    probabilities = calibrate(raw, calibration)
    figures = grading_metrics(truth, raw, [choose_grade(p, calibration) for p in probabilities])
    assert 0.95 <= figures["sensitivity"] < 0.96


def test_too_few_cases_are_not_calibrated():
    assert not fit_grade_calibration(*overconfident(30), 0.95, 0.9).fitted


@pytest.mark.parametrize("seed", range(3))
def test_a_site_with_no_urgent_cases_cannot_make_urgency_harder_to_reach(seed):
    rng, old = np.random.default_rng(seed), GradeCalibration(urgent_threshold=0.45)
    truth = rng.choice(3, 240, p=[0.7, 0.15, 0.15])
    raw = np.array([rng.dirichlet(1 + 2 * np.eye(5)[grade]) for grade in truth])
    new = shifted(old, fit_shift(old, truth, raw))
    assert new.bias[2] == new.bias[4] < -0.5
    eyes = rng.dirichlet(np.full(5, 0.3), 2000)
    urgent = eyes[eyes[:, 3:].sum(axis=1) >= old.urgent_threshold]
    assert calibrate(urgent, new)[:, 3:].sum(axis=1).min() >= new.urgent_threshold


@pytest.mark.parametrize("shift", [0, 1.5])
def test_calibration_keeps_the_networks_order_of_referable_eyes(shift):
    rng = np.random.default_rng(0)
    raw, truth = rng.dirichlet(np.ones(5), 400), rng.choice(5, 400, p=(0.5, 0.1, 0.3, 0.08, 0.02))
    raw[np.arange(400), truth] += 0.5
    fitted = fit_grade_calibration(truth, raw / 1.5, 0.9, 0.9, prevalence=0.2)
    before, after = (calibrate(raw / 1.5, each) for each in (fitted, shifted(fitted, shift)))
    assert after.sum(axis=1) == pytest.approx(1)
    assert (after[:, 2:].sum(axis=1).argsort() == raw[:, 2:].sum(axis=1).argsort()).all()
    assert logit(after[:, 2:].sum(axis=1)) - logit(before[:, 2:].sum(axis=1)) == pytest.approx(
        shift
    )
