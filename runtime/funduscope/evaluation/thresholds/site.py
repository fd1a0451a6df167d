"""Tune each condition that a site's photographs are labelled for."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from funduscope.bundle import Bundle
from funduscope.bundle.manifest import Calibration
from funduscope.conditions import Condition
from funduscope.datasets.chosen import Chosen
from funduscope.datasets.rows import Row
from funduscope.errors import DataError
from funduscope.evaluation.calibration import MIN_CASES
from funduscope.evaluation.screened import worst_labels
from funduscope.evaluation.thresholds.operating_point import Aim
from funduscope.evaluation.thresholds.refitting import Tuner, Tuning
from funduscope.evaluation.thresholds.replay import record_replays
from funduscope.evaluation.validation.comparison import call_for
from funduscope.evaluation.validation.labelled_photographs import labelled_conditions
from funduscope.evaluation.validation.words import disease
from funduscope.screener import Screener


@dataclass(frozen=True)
class Aims:
    """By patient. Each is for the condition named here if that is refitted, and else for all."""

    sensitivity: float | None = None  # retinopathy
    specificity: float | None = None  # glaucoma
    prevalence: float | None = None  # retinopathy

    def of(self, condition: Condition, refitted: Sequence[Condition]) -> "Aims":
        def own(value: float | None, meant_for: Condition) -> float | None:
            return value if condition is meant_for or meant_for not in refitted else None

        if self.prevalence and len(refitted) > 1 and Condition.DR not in refitted:
            raise DataError("--prevalence is of one condition; say which with --only")
        return Aims(
            own(self.sensitivity, Condition.DR),
            own(self.specificity, Condition.GLAUCOMA),
            own(self.prevalence, Condition.DR),
        )


def tune_for_site(
    bundle: Bundle,
    chosen: Chosen,
    aims: Aims,
    only: Condition | None = None,
    backend: str = "auto",
    in_force: Mapping[str, Calibration] | None = None,
    turned: bool = False,
) -> list[Tuning]:
    """`in_force` has what a camera uses today in place of the bundle's. Nothing is stored."""
    conditions = labelled_conditions(bundle, chosen, [only] if only else [])
    own_aims = {condition: aims.of(condition, conditions) for condition in conditions}
    for condition in conditions:
        labels = (_by_labels(rows, condition) for rows in chosen.patients)
        _require_enough(labels, condition, chosen.source)
    with Screener(bundle.folder, backend) as screener:
        replays = record_replays(screener, chosen, conditions, turned)
    tunings = []
    for condition, patients in replays.items():
        judged = (patient.ill for patient in patients if patient.clear_photos)
        _require_enough(judged, condition, f"{chosen.source}, after the gate")
        head, own = bundle.manifest.models.heads[condition], own_aims[condition]
        recipe = bundle.manifest.tasks[head.task].provenance.recipe
        tuner = Tuner(
            (in_force or {}).get(condition, head.calibration),
            recipe.get("urgent_sensitivity", 1),
            own.prevalence,
            recipe.get("findings", {}).get(condition, recipe).get("prevalence"),
        )
        tunings.append(tuner.tune(patients, Aim(own.sensitivity, own.specificity)))
    return tunings


def refuse_harm(tunings: Sequence[Tuning]) -> None:
    if harms := [harm for tuning in tunings for harm in tuning.harms]:
        raise DataError(
            f"nothing was saved, as this calibration would {', and '.join(harms)}; aim otherwise "
            "with --only, --sensitivity and --specificity, or accept that with --force"
        )


def photographs_in(tunings: Sequence[Tuning]) -> set[str]:
    """The checksums of those that were fitted on."""
    eyes = (eye for each in tunings for patient in each.patients for eye in patient.eyes.values())
    return {photo.sha256 for eye in eyes for _, photo in eye if photo.sha256}


def _by_labels(rows: Sequence[Row], condition: Condition) -> bool | None:
    eyes = defaultdict(list)
    for row in rows:
        eyes[row.eye].append(row)
    return call_for(map(worst_labels, eyes.values()), condition)


def _require_enough(labels: Iterable[bool | None], condition: Condition, source: str) -> None:
    """Patients are counted, because one patient's photographs say much the same."""
    known = list(labels)
    ill, well = known.count(True), known.count(False)
    if min(ill, well) < MIN_CASES:
        raise DataError(
            f"{source}: too few cases to calibrate: {ill} patients with {disease(condition)} and "
            f"{well} without, where {MIN_CASES} of each are needed; label more, or skip it with "
            "--only"
        )
