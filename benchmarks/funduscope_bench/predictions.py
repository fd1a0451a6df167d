"""Run labelled photographs through the screener."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from funduscope.errors import DataError
from funduscope.evaluation.gate_metrics import GateCase
from funduscope.evaluation.labels import Framing, Row, read_all_labels
from funduscope.findings import PhotoResult
from funduscope.grading import DrFinding, dr_finding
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


def select_rows(data: Sequence[Path], split: Split) -> list[Row]:
    rows = [r for r in read_all_labels(data) if r.split is split and r.framing is Framing.FIELD]
    if not rows:
        raise DataError(f"{', '.join(map(str, data))}: no whole-field image in the {split} split")
    return rows


def predict(screener: Screener, rows: Sequence[Row], faults: bool) -> list[Case]:
    return [_case(screener, row, faults) for row in track(rows, "Scoring", len(rows))]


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
        replace(photo, crop=None),  # or memory would grow with the data set
        GateCase(row, photo.reading, disc, fovea),
        ungated,
        {name: copy.result.dr is not None for name, copy in spoilt},
    )


def write_predictions(path: Path, cases: Sequence[Case]) -> None:
    header = ("image", "problems", "dr_grade", "referable_probability", "glaucoma_probability")
    rows = (
        (
            case.row.image,
            ";".join(case.photo.problems),
            int(dr.grade) if (dr := case.photo.dr) else None,
            round(dr.referable_probability, 6) if dr else None,
            None,
        )
        for case in cases
    )
    write_csv(path, header, rows)
