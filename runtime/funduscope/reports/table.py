"""Visits as a spreadsheet, one to a row."""

from collections.abc import Iterable

from funduscope.clinical import Eye
from funduscope.records.visit import Visit
from funduscope.screening.referral import Answer
from funduscope.system.spreadsheet import Cell, csv_bytes

_PER_EYE = (
    *("dr_grade", "glaucoma_suspect", "model_dr_grade", "model_glaucoma_suspect"),
    *("referable_probability", "glaucoma_probability", "unphotographed", "problems"),
)
HEADER = (
    *("visit", "time", "patient", "name", "birth_date", "sex"),
    *(
        "outcome",
        "advice",
        "screened_for",
        "due",
        "model_outcome",
        "signed_by",
        "signed_at",
        "note",
    ),
    *(f"{eye}_{column}" for eye in Eye for column in _PER_EYE),
    *("bundle", "bundle_sha256", "backend"),
)


def visits_csv(visits: Iterable[Visit]) -> bytes:
    """Outcomes and grades are the clinician's once signed. The `model_` columns never change."""
    return csv_bytes(HEADER, map(_row, visits))


def _row(visit: Visit) -> list[Cell]:
    patient, screening, review = visit.patient, visit.screening, visit.review
    row: list[Cell] = [
        *(visit.id, visit.time.isoformat(), patient.id, patient.name),
        *(str(patient.birth_date or ""), patient.sex),
        *(visit.standing.outcome, visit.standing.advice, ";".join(screening.screened_for)),
        *(str(visit.due or ""), screening.outcome),
        *((review.signed_by, review.time.isoformat(), review.note) if review else (None,) * 3),
    ]
    for eye in Eye:
        record = screening.eyes[eye]
        row += _numbers(visit.answer(eye)) + _numbers(record.answer)
        row += [round(f.probability, 4) if f else None for f in (record.dr, record.glaucoma)]
        row += [
            record.unphotographed,
            ";".join(p for photo in record.photos for p in photo.problems),
        ]
    return [*row, screening.bundle_name, screening.bundle_sha256, screening.backend]


def _numbers(answer: Answer) -> list[Cell]:
    return [None if value is None else int(value) for value in (answer.grade, answer.suspect)]
