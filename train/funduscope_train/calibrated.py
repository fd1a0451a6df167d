"""A run as it will be deployed: with the calibration fitted on its validation outputs."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from torch import Tensor

from funduscope.bundle.manifest import GradeCalibration, RiskCalibration
from funduscope.clinical import REFERABLE
from funduscope.conditions import Condition
from funduscope.datasets.labels import Row
from funduscope.evaluation.calibration import (
    MIN_CASES,
    calibrated_metrics,
    fit_grade_calibration,
    fit_risk_calibration,
    risk_metrics,
)
from funduscope.evaluation.metrics import Metrics
from funduscope.evaluation.validation.words import disease
from funduscope.system.arrays import Floats
from funduscope_train.data.diagnoses import NAMED, named
from funduscope_train.recipe import GlaucomaRecipe, GradingRecipe, Recipe
from funduscope_train.run import TrainedRun

_NAMED_RIGHTLY = 0.96  # of the eyes with another disease, the share that must not get this name


def labelled(
    rows: Sequence[Row], outputs: Mapping[str, Tensor], output: str, column: str
) -> tuple[list[Row], Floats]:
    """The rows that have a label in this column, and one of the network's outputs for them."""
    kept = [i for i, row in enumerate(rows) if row.label(column) is not None]
    empty = np.empty((0, 5 if column == "dr_grade" else 2))
    return [rows[i] for i in kept], outputs[output].numpy()[kept] if kept else empty


def fit_calibration(run: TrainedRun, recipe: GradingRecipe) -> tuple[GradeCalibration, Metrics]:
    """The grades' calibration, and the validation figures that it gives."""
    rows, raw = labelled(run.validation_rows, run.validation_outputs, "probabilities", "dr_grade")
    calibration = fit_grade_calibration(
        [int(row.dr_grade or 0) for row in rows],
        raw,
        recipe.referable_sensitivity,
        recipe.urgent_sensitivity,
        recipe.referable_prevalence,
        [str(row.folder) for row in rows],
    )
    if calibration.fitted:
        threshold = min(calibration.referable_threshold, recipe.highest_threshold)
        changes = {"referable_threshold": threshold, "mild": _fit_mild(rows, raw, recipe)}
        calibration = calibration.model_copy(update=changes)
    return calibration, calibrated_metrics(rows, raw, calibration)


def _fit_mild(rows: Sequence[Row], raw: Floats, recipe: GradingRecipe) -> RiskCalibration | None:
    """Grades 0 and 1 are far harder to tell apart than the rest, so one temperature misfits."""
    if recipe.mild_prevalence is None:
        return None
    grades = np.array([row.dr_grade for row in rows])
    band = grades < REFERABLE
    fitted = fit_risk_calibration(
        grades[band].tolist(),
        raw[band, :REFERABLE],
        recipe.mild_specificity,
        recipe.mild_prevalence,
    )
    return fitted if fitted.fitted else None


def too_few_to_calibrate(recipe: Recipe, validation: Sequence[Row]) -> Iterator[str]:
    """A warning for each condition that export would leave uncalibrated."""
    if not isinstance(recipe, GradingRecipe | GlaucomaRecipe):
        return
    rows: dict[str, Sequence[Row]] = {recipe.task: validation}
    if isinstance(recipe, GradingRecipe):
        rows |= {name: with_presumed(validation, recipe, name) for name in recipe.findings}
    for name, own in rows.items():
        labels = [row.ill(Condition(name)) for row in own]
        ill, well = labels.count(True), labels.count(False)
        if min(ill, well) < MIN_CASES:
            yield (
                f"val is too small to calibrate: {ill} images with {disease(Condition(name))} and "
                f"{well} without, where {MIN_CASES} of each are needed. The bundle would be for "
                "trials only; give val more patients in a split column."
            )


def with_presumed(rows: Sequence[Row], recipe: GradingRecipe, name: str) -> list[Row]:
    """Presumed labels count in calibration too: such eyes are most of those screened."""
    return [
        row.model_copy(update={name: 0})
        if row.label(name) is None and recipe.findings[name].presumed_absent(row.dr_grade)
        else row
        for row in rows
    ]


def fit_findings(run: TrainedRun, recipe: GradingRecipe) -> dict[str, RiskCalibration]:
    fitted = {}
    for name, settings in recipe.findings.items():
        known = with_presumed(run.validation_rows, recipe, name)
        rows, raw = labelled(known, run.validation_outputs, f"{name}_probabilities", name)
        truth = [row.label(name) or 0 for row in rows]
        fitted[name] = fit_risk_calibration(truth, raw, settings.specificity, settings.prevalence)
    return fitted


def fit_names(run: TrainedRun) -> dict[str, float]:
    """For each disease that it can name, the threshold that few eyes with another one reach."""
    if "likely" not in run.task.network.outputs:
        return {}
    rows, chances = labelled(run.validation_rows, run.validation_outputs, "likely", "other_disease")
    thresholds = {}
    for column, name in enumerate(NAMED):
        others = [bool(row.label("other_disease")) and named(row, name) is False for row in rows]
        enough = sum(others) >= MIN_CASES
        wrong = np.quantile(chances[others, column], _NAMED_RIGHTLY) if enough else 1
        thresholds[name] = max(0.5, float(wrong))
    return thresholds


def finding_metrics(
    rows: Sequence[Row], outputs: Mapping[str, Tensor], calibrations: Mapping[str, RiskCalibration]
) -> Metrics:
    """Each finding's figures, named after it, on the rows that have its label."""
    figures: Metrics = {}
    for name, calibration in calibrations.items():
        own, raw = labelled(rows, outputs, f"{name}_probabilities", name)
        measured = risk_metrics(own, raw, calibration, Condition(name))
        figures |= {f"{name}_{figure}": value for figure, value in measured.items()}
    return figures


def fit_glaucoma_calibration(
    run: TrainedRun, recipe: GlaucomaRecipe
) -> tuple[RiskCalibration, Metrics]:
    """The risk's calibration, and the validation figures that it gives."""
    rows, raw = labelled(run.validation_rows, run.validation_outputs, "probabilities", "glaucoma")
    calibration = fit_risk_calibration(
        [row.glaucoma or 0 for row in rows], raw, recipe.specificity, recipe.prevalence
    )
    return calibration, risk_metrics(rows, raw, calibration)
