"""Refit a bundle's calibration and thresholds on a site's own photographs. This needs no torch."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from funduscope.backends import open_sessions
from funduscope.bundle import Bundle
from funduscope.bundle.manifest import (
    DiseaseModel,
    GradingModel,
    RiskCalibration,
)
from funduscope.clinical import URGENT
from funduscope.conditions import Condition
from funduscope.conditions.retinopathy import DrFinding
from funduscope.datasets.labels import Framing, Row, read_all_labels
from funduscope.datasets.splits import Split
from funduscope.errors import BundleError, DataError
from funduscope.evaluation.calibration import (
    MIN_CASES,
    calibrated_metrics,
    fit_grade_calibration,
    fit_risk_calibration,
    risk_metrics,
    shift_grade_calibration,
)
from funduscope.evaluation.metrics import Metrics
from funduscope.screening.examiner import Examiner
from funduscope.screening.networks import conditions_of
from funduscope.system.arrays import Floats
from funduscope.system.progress import track
from funduscope.system.timing import Stopwatch
from funduscope_export.writing import files_to_replace, write_bundle

M = TypeVar("M", bound=DiseaseModel)


@dataclass(frozen=True)
class Aims:
    """Where None, the model's own recipe says."""

    sensitivity: float | None = None  # to referable retinopathy
    specificity: float | None = None  # for glaucoma, or the one yes/no condition that is asked for


@dataclass(frozen=True)
class Refit:
    task: Condition
    model: DiseaseModel
    images: int
    before: Metrics
    after: Metrics


def calibrate_for_site(
    bundle: Bundle,
    data: Sequence[Path],
    splits: Collection[Split],
    out: Path,
    aims: Aims,
    only: Condition | None = None,
    backend: str = "auto",
) -> list[Refit]:
    """Refit each condition that the data has labels for. Nothing is written if one has too few."""
    if out.resolve() == bundle.folder.resolve():
        raise BundleError(f"{out}: this is the bundle being calibrated; choose another --out")
    files_to_replace(out)
    source = ", ".join(map(str, data))
    rows = [r for r in read_all_labels(data) if r.split in splits and r.framing is Framing.FIELD]
    tasks = [
        task
        for task in ([only] if only else Condition)
        if task in conditions_of(bundle) and any(row.ill(task) is not None for row in rows)
    ]
    if not tasks:
        raise DataError(
            f"{source}: no whole-field photograph in {' or '.join(splits)} has a label to refit on"
        )
    for task in tasks:
        _require_enough(rows, task, source)
    refits, graphs = [], {task: bundle.graph(task) for task in bundle.manifest.tasks}
    for task, answers in _raw_outputs(bundle, rows, tasks, backend).items():
        judged, raw = [row for row, _ in answers], np.array([given for _, given in answers])
        _require_enough(judged, task, f"{source}, after the gate")
        graph = graphs[bundle.manifest.models.heads[task].task]
        assert isinstance(graph.model, DiseaseModel)
        if isinstance(graph.model, GradingModel) and task not in graph.model.findings:
            refit = _refit_grades(graph.model, judged, raw, aims)
        else:
            aimed = task is (only or Condition.GLAUCOMA)
            refit = _refit_risk(task, graph.model, judged, raw, aims if aimed else Aims())
        prefix, origin = bundle.manifest.models.heads[task].prefix, refit.model.provenance
        site = {"data": [folder.resolve().name for folder in data]}
        figures = {prefix + name: v for name, v in {"images": refit.images, **refit.after}.items()}
        origin = origin.model_copy(update={"site": (origin.site or {}) | site | figures})
        graphs[graph.task] = replace(
            graph, model=refit.model.model_copy(update={"provenance": origin})
        )
        refits.append(refit)
    write_bundle(out, out.resolve().name, graphs)
    return refits


def _require_enough(rows: Sequence[Row], task: Condition, source: str) -> None:
    """Patients are counted, because one patient's photographs say much the same."""
    ill, well = (len({r.person for r in rows if r.ill(task) is state}) for state in (True, False))
    if min(ill, well) < MIN_CASES:
        disease = "referable retinopathy" if task is Condition.DR else task.label
        raise DataError(
            f"{source}: too few cases to calibrate: {ill} patients with {disease} and {well} "
            f"without, where {MIN_CASES} of each are needed; label more, or skip it with --only"
        )


def _uncalibrated(model: M, task: str) -> M:
    for name, head in model.heads(task).items():
        model = model.recalibrated(name, type(head.calibration)())
    return model


def _raw_outputs(
    bundle: Bundle, rows: Sequence[Row], tasks: Sequence[Condition], backend: str
) -> dict[Condition, list[tuple[Row, Sequence[float]]]]:
    """The networks' own probabilities, for the labelled photographs that the gate lets through."""
    gate, dr, glaucoma = (getattr(bundle.manifest.models, t) for t in ("gate", "dr", "glaucoma"))
    if gate is None or dr is None:
        raise BundleError(f"{bundle.folder}: cannot be calibrated without a gate and a dr model")
    _, sessions = open_sessions(bundle, backend)
    examiner = Examiner(
        gate,
        _uncalibrated(dr, "dr"),
        {task: session.fp32 or session for task, session in sessions.items()},
        glaucoma and _uncalibrated(glaucoma, "glaucoma"),
    )
    answers: dict[Condition, list[tuple[Row, Sequence[float]]]] = {task: [] for task in tasks}
    try:
        for row in track(rows, "Scoring", len(rows)):
            if not (labelled := [task for task in tasks if row.ill(task) is not None]):
                continue
            photo = examiner.examine([row.path], Stopwatch(), labelled)[0].result
            if photo.cause:
                raise DataError(f"{row.path}: {photo.cause}")
            for condition, found in photo.findings.items():
                risk = found.probability
                given = found.probabilities if isinstance(found, DrFinding) else (1 - risk, risk)
                answers[condition].append((row, given))
    finally:
        for session in sessions.values():
            session.close()
    return answers


def _refit_grades(model: GradingModel, rows: Sequence[Row], raw: Floats, aims: Aims) -> Refit:
    recipe, old = model.provenance.recipe, model.calibration
    grades = [int(row.dr_grade or 0) for row in rows]
    sensitivity = aims.sensitivity or recipe["referable_sensitivity"]
    if len({row.person for row in rows if (row.dr_grade or 0) >= URGENT}) < MIN_CASES:
        new = shift_grade_calibration(old, grades, raw, sensitivity)
    else:
        new = fit_grade_calibration(grades, raw, sensitivity, recipe["urgent_sensitivity"])
        new = new.model_copy(update={"mild": old.mild})
    before, after = (calibrated_metrics(rows, raw, calibration) for calibration in (old, new))
    refitted = model.model_copy(update={"calibration": new})
    return Refit(Condition.DR, refitted, len(rows), before, after)


def _refit_risk(
    condition: Condition, model: DiseaseModel, rows: Sequence[Row], raw: Floats, aims: Aims
) -> Refit:
    recipe, old = model.provenance.recipe, model.findings.get(condition, model.calibration)
    assert isinstance(old, RiskCalibration)
    settings = recipe.get("findings", {}).get(condition, recipe)
    specificity = aims.specificity or settings["specificity"]
    truth = [int(bool(row.ill(condition))) for row in rows]
    new = fit_risk_calibration(truth, raw, specificity, settings["prevalence"])
    before, after = (risk_metrics(rows, raw, calibration, condition) for calibration in (old, new))
    return Refit(condition, model.recalibrated(condition, new), len(rows), before, after)
