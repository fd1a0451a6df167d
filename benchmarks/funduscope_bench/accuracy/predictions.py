"""Run labelled photographs through the screener."""

from collections import defaultdict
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
from funduscope.errors import DataError, UnreadablePhotoError
from funduscope.evaluation.gate_metrics import GateCase
from funduscope.gate.problems import Problem
from funduscope.photo.disc import crop_close_up
from funduscope.photo.files.source import read
from funduscope.result.eyes import PhotoResult
from funduscope.screener import Screener
from funduscope.screening.examiner import Examined
from funduscope.screening.networks import find
from funduscope.system.arrays import Floats, Pixels
from funduscope.system.console import complain
from funduscope.system.parallel import ordered_map
from funduscope.system.progress import track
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
    read_twice: bool | None = None  # None without a second reader


def select_rows(
    data: Sequence[Path], split: str, close_ups: bool = False, balanced_test: int = 0
) -> list[Row]:
    return list(choose_rows(data, split, close_ups, balanced_test).rows)


def choose_rows(data: Sequence[Path], split: str, close_ups: bool, balanced_test: int) -> Chosen:
    """`balanced_test` is that of the model's recipe, whose own splits must be kept apart."""
    chosen = choose(data, [split], balanced_test)
    return chosen if close_ups else chosen.whole_fields()


def predict(screener: Screener, rows: Sequence[Row], faults: bool) -> list[Case]:
    """One case for each row, in order."""
    patients: dict[object, list[int]] = defaultdict(list)
    for index, row in enumerate(rows):
        patients[row.person].append(index)

    def see(indices: list[int]) -> dict[int, Case]:
        return dict(
            zip(indices, _patient(screener, [rows[i] for i in indices], faults), strict=True)
        )

    cases: dict[int, Case] = {}
    for seen in track(ordered_map(see, patients.values(), 2), "Scoring", len(patients)):
        cases |= seen
    return [cases[index] for index in range(len(rows))]


def _patient(screener: Screener, rows: Sequence[Row], faults: bool) -> list[Case]:
    cases, sided = [], []
    for row in rows:
        if row.framing is Framing.DISC:
            cases.append(Case(row, replace(close_up(screener, row), disc_crop=None)))
            continue
        (examined,) = screener.examine(row.path)
        cases.append(_case(screener, row, examined, faults))
        if row.eye:
            sided.append((row.eye, Examined(cases[-1].photo, None, examined.fingerprint)))
    both = {eye for eye, _ in sided} == set(Eye)
    outcome = screener.conclude(sided).outcome if both else None
    return [replace(case, outcome=outcome) for case in cases]


def close_up(screener: Screener, row: Row) -> PhotoResult:
    """The gate knows whole fields only, so a close-up goes straight to the glaucoma network."""
    model = screener.bundle.manifest.models.glaucoma
    assert model, "select_rows leaves close-ups out"
    try:
        crop = crop_close_up(read(row.path), model.input_size)
    except UnreadablePhotoError as error:
        return PhotoResult(error.name, None, (Problem.UNREADABLE,), cause=error.cause)
    (found,) = find(screener.sessions["glaucoma"], [crop], model.heads("glaucoma"))
    return PhotoResult(row.path.name, None, disc_crop=crop).with_findings(found)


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
    if retina is None or photo.reading is None or photo.crop is None or model is None:
        return Case(row, photo)
    first, second = screener.sessions["dr"], screener.sessions.get("second")
    ungated = (
        photo.dr or find(first, [photo.crop], model.heads("dr"), None, second)[0][Condition.DR]
    )
    assert isinstance(ungated, DrFinding)
    copies = spoilt_copies(retina) if faults else {}
    spoilt = zip(copies, screener.examine(copies.values()), strict=True)
    disc, fovea = (retina.to_unit(*point) if point else None for point in (row.disc, row.fovea))
    peak, lesions = None, None
    if row.lesions and ungated.evidence is not None:
        try:
            lesions = crop_mask(row.lesions, retina, model.input_size)
            peak = peak_on_lesion(ungated.evidence, lesions, photo.crop)
        except DataError as error:
            complain(f"{error}; its evidence map is not scored")
    slim = replace(ungated, lesions=None)  # or memory would grow with the data set
    return Case(
        row,
        replace(photo, dr=photo.dr and slim, crop=None, disc_crop=None),
        GateCase(row, photo.reading, disc, fovea),
        slim,
        {name: bool(copy.result.findings) for name, copy in spoilt},
        peak,
        marks=count_marks(ungated, photo.crop, lesions),
        read_twice=ungated.lesions is not None if second else None,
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
