"""Write a bundle with a site's own calibration and thresholds. This needs no torch."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from funduscope.bundle import Bundle
from funduscope.bundle.manifest import Calibration, DiseaseModel, GradeCalibration
from funduscope.conditions import Condition
from funduscope.datasets.chosen import choose
from funduscope.errors import BundleError
from funduscope.evaluation.calibration import calibrated_metrics, risk_metrics
from funduscope.evaluation.metrics import Metrics
from funduscope.evaluation.screened import mark_of
from funduscope.evaluation.thresholds.refitting import Tuning, labelled_photos
from funduscope.evaluation.thresholds.site import Aims, photographs_in, refuse_harm, tune_for_site
from funduscope_export.writing import files_to_replace, write_bundle

__all__ = ["Aims", "Refit", "calibrate_for_site", "check_out", "write_tuned"]


@dataclass(frozen=True)
class Refit:
    task: Condition
    model: DiseaseModel
    images: int
    before: Metrics  # by image, on those that were fitted; `tuning` has the figures to go by
    after: Metrics
    tuning: Tuning | None = None


def calibrate_for_site(
    bundle: Bundle,
    data: Sequence[Path],
    splits: Collection[str],
    out: Path,
    aims: Aims,
    only: Condition | None = None,
    backend: str = "auto",
    force: bool = False,
) -> list[Refit]:
    """Refit each condition that the data has labels for.

    Nothing is written if one has too few cases, or would do harm and there is no `force`.
    """
    check_out(bundle, out)
    tunings = tune_for_site(bundle, choose(data, splits).whole_fields(), aims, only, backend)
    if not force:
        refuse_harm(tunings)
    return write_tuned(bundle, tunings, data, out)


def check_out(bundle: Bundle, out: Path) -> None:
    """Raise, before any long work, if `write_tuned` could not write there."""
    if out.resolve() == bundle.folder.resolve():
        raise BundleError(f"{out}: this is the bundle being calibrated; choose another --out")
    files_to_replace(out)


def write_tuned(
    bundle: Bundle, tunings: Sequence[Tuning], data: Sequence[Path], out: Path
) -> list[Refit]:
    refits, graphs = [], {task: bundle.graph(task) for task in bundle.manifest.tasks}
    for tuning in tunings:
        head = bundle.manifest.models.heads[tuning.condition]
        graph = graphs[head.task]
        assert isinstance(graph.model, DiseaseModel)
        model = graph.model.recalibrated(tuning.condition, tuning.new)
        images = len(labelled_photos(tuning.patients)[0])
        before, after = (_by_image(tuning, each) for each in (tuning.old, tuning.new))
        figures = {"images": images, **after, "summary": tuning.summary}
        site = model.provenance.site or {}
        marks = {*site.get("photographs", ()), *map(mark_of, photographs_in([tuning]))}
        site = site | {head.prefix + name: value for name, value in figures.items()}
        site |= {"data": [each.resolve().name for each in data], "photographs": sorted(marks)}
        origin = model.provenance.model_copy(update={"site": site})
        graphs[head.task] = replace(graph, model=model.model_copy(update={"provenance": origin}))
        refits.append(Refit(tuning.condition, model, images, before, after, tuning))
    write_bundle(out, out.resolve().name, graphs)
    return refits


def _by_image(tuning: Tuning, calibration: Calibration) -> Metrics:
    rows, raw = labelled_photos(tuning.patients)
    if isinstance(calibration, GradeCalibration):
        return calibrated_metrics(rows, raw, calibration)
    return risk_metrics(rows, raw, calibration, tuning.condition)
