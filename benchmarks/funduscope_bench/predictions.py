"""Run labelled photographs through the screener."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from funduscope.errors import DataError, UnreadablePhotoError
from funduscope.evaluation.gate_metrics import GateCase
from funduscope.evaluation.labels import Framing, Row, read_all_labels
from funduscope.findings import PhotoResult
from funduscope.glaucoma import glaucoma_finding
from funduscope.grading import DrFinding, dr_finding
from funduscope.manifest import GlaucomaModel
from funduscope.photo.disc import crop_close_up
from funduscope.photo.source import read
from funduscope.problems import Problem
from funduscope.progress import track
from funduscope.screener import Screener
from funduscope.splits import Split
from funduscope.spreadsheet import write_csv
from funduscope_bench.faults import spoilt_copies


@dataclass(frozen=True)
class Case:
    row: Row
    photo: PhotoResult
    gate: GateCase | None = None
    ungated: DrFinding | None = None  # the network's answer, whether or not the gate allowed it
    spoilt_graded: dict[str, bool] = field(default_factory=dict)


def select_rows(data: Sequence[Path], split: Split, close_ups: bool = False) -> list[Row]:
    rows = [r for r in read_all_labels(data) if r.split is split]
    usable = [r for r in rows if close_ups or r.framing is Framing.FIELD]
    if not usable:
        cause = "only disc close-ups, and no glaucoma model," if rows else "no image"
        raise DataError(f"{', '.join(map(str, data))}: {cause} in the {split} split")
    return usable


def predict(screener: Screener, rows: Sequence[Row], faults: bool) -> list[Case]:
    model = screener.bundle.manifest.models.glaucoma
    return [
        _close_up(screener, model, row)
        if model and row.framing is Framing.DISC
        else _case(screener, row, faults)
        for row in track(rows, "Scoring", len(rows))
    ]


def _close_up(screener: Screener, model: GlaucomaModel, row: Row) -> Case:
    """The gate knows whole fields only, so a close-up goes straight to the glaucoma network."""
    try:
        crop = crop_close_up(read(row.path), model.input_size)
    except UnreadablePhotoError as error:
        return Case(row, PhotoResult(error.name, None, (Problem.UNREADABLE,), cause=error.cause))
    outputs = screener.sessions["glaucoma"].run([crop])
    found = glaucoma_finding(outputs["probabilities"][0], outputs["evidence"][0], model.calibration)
    return Case(row, PhotoResult(row.path.name, None, glaucoma=found))


def _case(screener: Screener, row: Row, faults: bool) -> Case:
    (examined,) = screener.examine(row.path)
    photo, retina, model = examined.result, examined.retina, screener.bundle.manifest.models.dr
    if retina is None or photo.reading is None or photo.crop is None or model is None:
        return Case(row, photo)
    ungated = photo.dr
    if ungated is None:
        outputs = screener.sessions["dr"].run([photo.crop])
        ungated = dr_finding(outputs["probabilities"][0], outputs["evidence"][0], model.calibration)
    copies = spoilt_copies(retina) if faults else {}
    spoilt = zip(copies, screener.examine(copies.values()), strict=True)
    disc, fovea = (retina.to_unit(*point) if point else None for point in (row.disc, row.fovea))
    return Case(
        row,
        replace(photo, crop=None, disc_crop=None),  # or memory would grow with the data set
        GateCase(row, photo.reading, disc, fovea),
        ungated,
        {name: bool(copy.result.dr or copy.result.glaucoma) for name, copy in spoilt},
    )


def write_predictions(path: Path, cases: Sequence[Case]) -> None:
    header = ("image", "problems", "dr_grade", "referable_probability", "glaucoma_probability")
    rows = (
        (
            case.row.image,
            ";".join(case.photo.problems),
            int(dr.grade) if (dr := case.photo.dr) else None,
            round(dr.referable_probability, 6) if dr else None,
            round(glaucoma.probability, 6) if (glaucoma := case.photo.glaucoma) else None,
        )
        for case in cases
    )
    write_csv(path, header, rows)
