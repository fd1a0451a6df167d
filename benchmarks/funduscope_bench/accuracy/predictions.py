"""Run labelled photographs through the screener."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike

from funduscope.clinical import Eye, Outcome
from funduscope.conditions import Condition
from funduscope.conditions.retinopathy import DrFinding
from funduscope.datasets.chosen import Chosen, choose
from funduscope.datasets.labels import Framing, Row
from funduscope.datasets.masks import crop_mask
from funduscope.errors import DataError
from funduscope.evaluation.gate_metrics import GateCase
from funduscope.evaluation.screened import gate_case, screen_patients, without_gate
from funduscope.result.eyes import PhotoResult
from funduscope.screener import Screener
from funduscope.screening.examiner import Examined
from funduscope.system.arrays import Floats, Pixels
from funduscope.system.console import complain
from funduscope.system.spreadsheet import write_csv
from funduscope_bench.accuracy.faults import spoilt_copies
from funduscope_bench.accuracy.marks import Marks, count_marks


@dataclass(frozen=True)
class Case:
    row: Row
    photo: PhotoResult
    gate: GateCase | None = None
    ungated: DrFinding | None = None  # the network's answer, whether or not the gate allowed it
    spoilt_graded: dict[str, bool] = field(default_factory=dict)
    peak: tuple[bool, float] | None = None  # as `peak_on_lesion` gives it
    outcome: Outcome | None = None  # the patient's, if both eyes were photographed
    marks: Marks | None = None


def choose_rows(data: Sequence[Path], split: str, close_ups: bool, balanced_test: int) -> Chosen:
    """`balanced_test` is that of the model's recipe, whose own splits must be kept apart."""
    chosen = choose(data, [split], balanced_test)
    return chosen if close_ups else chosen.whole_fields()


def predict(screener: Screener, rows: Sequence[Row], faults: bool) -> list[Case]:
    """One case for each row, in order."""
    cases: dict[int, Case] = {}

    def inspect(row: Row, examined: Examined) -> None:
        cases[id(row)] = _case(screener, row, examined, faults)

    for patient in screen_patients(screener, Chosen("", rows), screener.conditions, inspect):
        own = [row for _, row, _ in patient.photos if row.framing is not Framing.DISC]
        if {row.eye for row in own} >= set(Eye):
            cases |= {
                id(row): replace(cases[id(row)], outcome=patient.result.outcome) for row in own
            }
    return [cases[id(row)] for row in rows]


def peak_on_lesion(evidence: Floats, lesions: Pixels, crop: Pixels) -> tuple[bool, float]:
    """Whether the highest cell holds a lesion, and the share of the retina's cells that do."""

    def cells(flags: ArrayLike) -> Floats:
        shape = evidence.shape[::-1]
        return np.asarray(
            cv2.resize(np.asarray(flags, np.float32), shape, None, 0, 0, cv2.INTER_AREA)
        )

    holds, retina = cells(lesions > 127) > 0, cells(crop.any(axis=2)) > 0.5
    hit = evidence.any() and holds.flat[evidence.argmax()]
    return bool(hit), float(holds[retina].mean()) if retina.any() else 0.0


def _case(screener: Screener, row: Row, examined: Examined, faults: bool) -> Case:
    photo, retina, model = examined.result, examined.retina, screener.bundle.manifest.models.dr
    if retina is None or photo.crop is None or model is None:
        return Case(row, replace(photo, disc_crop=None))
    ungated = photo.dr or without_gate(screener, photo)[Condition.DR]
    assert isinstance(ungated, DrFinding)
    copies = spoilt_copies(retina) if faults else {}
    spoilt = zip(copies, screener.examine(copies.values()), strict=True)
    peak, lesions = None, None
    if row.lesions and ungated.evidence is not None:
        try:
            lesions = crop_mask(row.lesions, retina, model.input_size)
            peak = peak_on_lesion(ungated.evidence, lesions, photo.crop)
        except DataError as error:
            complain(f"{error}; its evidence map is not scored")
    slim = replace(ungated, lesions=None)  # or memory would grow with the data set
    findings = {c: slim if c is Condition.DR else own for c, own in photo.findings.items()}
    return Case(
        row,
        replace(photo, findings=findings, crop=None, disc_crop=None),
        gate_case(row, examined),
        slim,
        {name: bool(copy.result.findings) for name, copy in spoilt},
        peak,
        marks=count_marks(ungated, photo.crop, lesions),
    )


def write_predictions(path: Path, cases: Sequence[Case]) -> None:
    probabilities = [condition.definition.export_columns[1] for condition in Condition]
    rows = (
        (
            case.row.image,
            ";".join(case.photo.problems),
            int(dr.grade) if (dr := case.photo.dr) else None,
            *(
                round(f.probability, 6) if (f := case.photo.findings.get(c)) else None
                for c in Condition
            ),
        )
        for case in cases
    )
    write_csv(path, ("image", "problems", "dr_grade", *probabilities), rows)
