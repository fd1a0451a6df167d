"""A run as it will be deployed: with the calibration fitted on its validation outputs."""

import numpy as np

from funduscope.bundle.manifest import GradeCalibration, RiskCalibration
from funduscope.evaluation.calibration import (
    calibrated_metrics,
    fit_grade_calibration,
    fit_risk_calibration,
    glaucoma_metrics,
)
from funduscope.evaluation.metrics import Metrics
from funduscope_train.recipe import GlaucomaRecipe, GradingRecipe
from funduscope_train.run import TrainedRun


def fit_calibration(run: TrainedRun, recipe: GradingRecipe) -> tuple[GradeCalibration, Metrics]:
    """The calibration, and the validation figures that it gives."""
    rows = run.validation_rows
    raw = run.validation_outputs["probabilities"].numpy() if rows else np.empty((0, 5))
    calibration = fit_grade_calibration(
        [int(row.dr_grade or 0) for row in rows],
        raw,
        recipe.referable_sensitivity,
        recipe.urgent_sensitivity,
    )
    if calibration.fitted:
        threshold = min(calibration.referable_threshold, recipe.highest_threshold)
        calibration = calibration.model_copy(update={"referable_threshold": threshold})
    return calibration, calibrated_metrics(rows, raw, calibration)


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
