"""A run as it will be deployed: with the calibration fitted on its validation outputs."""

from collections.abc import Iterable

import numpy as np

from funduscope.arrays import Floats
from funduscope.evaluation.calibration import fit_grade_calibration, fit_risk_calibration
from funduscope.evaluation.labels import Row
from funduscope.evaluation.metrics import Metrics, binary_metrics, grading_metrics
from funduscope.glaucoma import calibrate_risk
from funduscope.grading import calibrate, choose_grade
from funduscope.manifest import GradeCalibration, RiskCalibration
from funduscope_train.recipe import GlaucomaRecipe, GradingRecipe
from funduscope_train.run import TrainedRun


def fit_calibration(run: TrainedRun, recipe: GradingRecipe) -> tuple[GradeCalibration, Metrics]:
    """The calibration, and the validation figures that it gives."""
    rows = run.validation_rows
    raw = run.validation_outputs["probabilities"].numpy() if rows else np.empty((0, 5))
    calibration = fit_grade_calibration(
        _grades(rows), raw, recipe.referable_sensitivity, recipe.urgent_sensitivity
    )
    return calibration, calibrated_metrics(rows, raw, calibration)


def calibrated_metrics(rows: Iterable[Row], raw: Floats, calibration: GradeCalibration) -> Metrics:
    probabilities = calibrate(raw, calibration)
    reported = [choose_grade(image, calibration) for image in probabilities]
    return grading_metrics(_grades(rows), probabilities, reported)


def fit_glaucoma_calibration(
    run: TrainedRun, recipe: GlaucomaRecipe
) -> tuple[RiskCalibration, Metrics]:
    """The calibration, and the validation figures that it gives."""
    rows = run.validation_rows
    raw = run.validation_outputs["probabilities"].numpy() if rows else np.empty((0, 2))
    calibration = fit_risk_calibration(
        [row.glaucoma or 0 for row in rows], raw, recipe.specificity, recipe.prevalence
    )
    return calibration, glaucoma_metrics(rows, raw, calibration)


def glaucoma_metrics(rows: Iterable[Row], raw: Floats, calibration: RiskCalibration) -> Metrics:
    risk = calibrate_risk(raw, calibration)
    return binary_metrics([row.glaucoma == 1 for row in rows], risk, risk >= calibration.threshold)


def _grades(rows: Iterable[Row]) -> list[int]:
    return [int(row.dr_grade) for row in rows if row.dr_grade is not None]
