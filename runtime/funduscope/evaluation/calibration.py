"""Fit a model's calibration and thresholds on labelled cases, and score it under them."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from scipy.special import expit, logit

from funduscope.bundle.manifest import GradeCalibration, RiskCalibration
from funduscope.clinical import REFERABLE, URGENT
from funduscope.conditions import Condition
from funduscope.conditions.base import calibrate_risk
from funduscope.conditions.retinopathy import by_referral, calibrate, choose_grade
from funduscope.datasets.rows import Row
from funduscope.evaluation.metrics import Metrics, binary_metrics, grading_metrics
from funduscope.system.arrays import Floats

MIN_CASES = 20
"""On each side of a threshold. With fewer, one case moves sensitivity by over five points."""

_SHORTFALL = 0.1  # by which one data set's sensitivity may fall short of the whole's


def threshold_for(positives: Floats, sensitivity: float, sets: ArrayLike = ()) -> float:
    """The highest threshold that catches this share of `positives`, and nearly so in each set.

    It never exceeds 0.5: what is more likely diseased than not is always referred.
    """
    last = float(np.quantile(positives, 1 - sensitivity, method="lower"))
    for name, count in zip(*np.unique(sets, return_counts=True), strict=True):
        if count >= MIN_CASES:  # or an easy camera's cases would hide a hard one's
            own, missed = positives[np.equal(sets, name)], min(1, 1 - sensitivity + _SHORTFALL)
            last = min(last, float(np.quantile(own, missed, method="lower")))
    return min(0.5, last * 0.9999)  # rounding must not lose the case that set it


def fit_grade_calibration(
    truth: Sequence[int],
    raw: Floats,
    referable_sensitivity: float,
    urgent_sensitivity: float,
    prevalence: float | None = None,
    sets: Sequence[str] = (),
) -> GradeCalibration:
    """Fitted to probabilities (n, 5), or the neutral default if there are too few cases.

    With a `prevalence`, they are stated for a population with that share of referable eyes.
    `sets` names the data set of each case.
    """
    grades = np.asarray(truth, dtype=int)
    if min((grades < REFERABLE).sum(), (grades >= REFERABLE).sum()) < MIN_CASES:
        return GradeCalibration()
    fitted = fit_grade_probabilities(truth, raw)
    if prevalence is not None:
        shift = float(logit(prevalence) - logit((grades >= REFERABLE).mean()))
        fitted = shifted(fitted, shift).model_copy(update={"urgent_threshold": 0.5})
    probabilities, origins = calibrate(raw, fitted), np.asarray(sets or [""] * len(grades))
    thresholds = {
        name: threshold_for(probabilities[ill, lowest:].sum(axis=1), sensitivity, origins[ill])
        for name, lowest, sensitivity in (
            ("referable_threshold", REFERABLE, referable_sensitivity),
            ("urgent_threshold", URGENT, urgent_sensitivity),
        )
        if (ill := grades >= lowest).sum() >= MIN_CASES
    }
    return fitted.model_copy(update=thresholds)


def fit_grade_probabilities(truth: Sequence[int], raw: Floats) -> GradeCalibration:
    """A temperature and a bias for each grade. The thresholds are still to be set.

    Referable disease gets a fit of its own, or those biases would reorder the eyes by it.
    """
    grades = np.asarray(truth, dtype=int)

    def candidate(x: Floats) -> GradeCalibration:
        return GradeCalibration(fitted=True, temperature=np.exp(x[0]), bias=tuple(x[1:]))

    def cost(x: Floats) -> float:
        likelihoods = calibrate(raw, candidate(x))[np.arange(len(grades)), grades]
        # The biases undo the class weights. The prior keeps a rare grade's from running away.
        return float(-np.log(likelihoods + 1e-12).sum() + (x**2).sum())

    fitted = candidate(minimize(cost, np.zeros(6), bounds=[(-3, 3)] * 6).x)
    referable = fit_risk_probabilities((grades >= REFERABLE).tolist(), by_referral(raw))
    return fitted.model_copy(update={"referable": referable})


def shifted(calibration: GradeCalibration, shift: float) -> GradeCalibration:
    """With this much added to the log-odds of referable disease.

    The urgent threshold moves with them, so that whatever passed it before passes it still.
    """
    bias = tuple(b + shift * (grade >= REFERABLE) for grade, b in enumerate(calibration.bias))
    urgent = calibration.urgent_threshold
    urgent = min(urgent, float(expit(logit(urgent) + shift)))
    changes: dict[str, object] = {"fitted": True, "bias": bias, "urgent_threshold": urgent}
    if own := calibration.referable:
        changes["referable"] = own.model_copy(update={"bias": own.bias + shift})
    return calibration.model_copy(update=changes)


def fit_shift(old: GradeCalibration, truth: Sequence[int], raw: Floats) -> float:
    """What `shifted` should add, for these cases."""
    ill = np.asarray(truth, dtype=int) >= REFERABLE

    def cost(x: Floats) -> float:
        risk = calibrate(raw, shifted(old, x[0]))[:, REFERABLE:].sum(axis=1)
        return float(-np.log(np.where(ill, risk, 1 - risk) + 1e-12).sum() + x[0] ** 2)

    return float(minimize(cost, np.zeros(1), bounds=[(-4, 4)]).x[0])


def fit_risk_calibration(
    truth: Sequence[int], raw: Floats, specificity: float, prevalence: float | None = None
) -> RiskCalibration:
    """Fitted to probabilities (n, 2), or the neutral default if there are too few cases.

    Few of those screened have the disease, so false alarms set the clinic's load. The threshold is
    the lowest that clears this share of the healthy eyes. With a `prevalence`, the risks are for a
    population with that share of it, not for these cases' mix.
    """
    ill = np.asarray(truth, dtype=bool)
    if min(ill.sum(), (~ill).sum()) < MIN_CASES:
        return RiskCalibration()
    shift = 0.0 if prevalence is None else float(logit(prevalence) - logit(ill.mean()))
    fitted = fit_risk_probabilities(truth, raw, shift)
    cleared = np.quantile(calibrate_risk(raw[~ill], fitted), specificity, method="inverted_cdf")
    return fitted.model_copy(update={"threshold": float(np.nextafter(cleared, 1))})


def fit_risk_probabilities(truth: Sequence[int], raw: Floats, shift: float = 0) -> RiskCalibration:
    """A temperature and a bias, to which `shift` is added. The threshold is still to be set."""
    ill = np.asarray(truth, dtype=bool)

    def candidate(x: Floats) -> RiskCalibration:
        return RiskCalibration(fitted=True, temperature=np.exp(x[0]), bias=x[1])

    def cost(x: Floats) -> float:
        risk = calibrate_risk(raw, candidate(x))
        return float(-np.log(np.where(ill, risk, 1 - risk) + 1e-12).sum() + (x**2).sum())

    fitted = candidate(minimize(cost, np.zeros(2), bounds=[(-3, 3)] * 2).x)
    return fitted.model_copy(update={"bias": float(fitted.bias + shift)})


def calibrated_metrics(rows: Iterable[Row], raw: Floats, calibration: GradeCalibration) -> Metrics:
    probabilities = calibrate(raw, calibration)
    reported = [choose_grade(image, calibration) for image in probabilities]
    return grading_metrics(_grades(rows), probabilities, reported)


def risk_metrics(
    rows: Iterable[Row],
    raw: Floats,
    calibration: RiskCalibration,
    condition: Condition = Condition.GLAUCOMA,
) -> Metrics:
    risk = calibrate_risk(raw, calibration)
    return binary_metrics(
        [bool(r.ill(condition)) for r in rows], risk, risk >= calibration.threshold
    )


def _grades(rows: Iterable[Row]) -> list[int]:
    return [int(row.dr_grade) for row in rows if row.dr_grade is not None]
