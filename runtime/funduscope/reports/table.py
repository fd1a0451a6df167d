"""Visits as a spreadsheet, one to a row."""

from collections.abc import Callable, Iterable
from datetime import date

from funduscope.clinical import Eye
from funduscope.conditions import Condition
from funduscope.records.visit import Visit
from funduscope.system.spreadsheet import Cell, csv_bytes
from funduscope.vision import Vision


def condition_columns(*kinds: str) -> list[str]:
    """For each condition and eye, its `answer`, `model_answer`, `probability` or `eye_clinic`."""
    columns = []
    for answer, probability in (condition.definition.export_columns for condition in Condition):
        names = {"answer": answer, "model_answer": f"model_{answer}", "probability": probability}
        names["eye_clinic"] = f"eye_clinic_{answer}"
        columns += [f"{eye}_{names[kind]}" for eye in Eye for kind in kinds]
    return columns


# Programs count columns, so these keep their places and any other follows them.
_FIXED_PER_EYE = (
    *("dr_grade", "glaucoma_suspect", "model_dr_grade", "model_glaucoma_suspect"),
    *("referable_probability", "glaucoma_probability", "unphotographed", "problems"),
)
_FIXED = (
    *("visit", "time", "patient", "name", "birth_date", "sex"),
    *("outcome", "advice", "screened_for", "due"),
    *("model_outcome", "signed_by", "signed_at", "note"),
    *(f"{eye}_{column}" for eye in Eye for column in _FIXED_PER_EYE),
    *("bundle", "bundle_sha256", "backend", "reasons"),
)
_ORIGIN = ("photographed", "clinic", "camera", "accession")
_FOLLOW_UP = ("language", "deadline", "referral", "referral_day", "referral_by", "referral_note")
HEADER = tuple(
    dict.fromkeys(
        (
            *(*_FIXED, *_ORIGIN, *condition_columns("answer", "model_answer", "probability")),
            *(f"{eye}_{column}" for eye in Eye for column in ("acuity", "logmar", "pressure")),
            *("symptoms", *_FOLLOW_UP, *condition_columns("eye_clinic")),
            *("warning_signs", "pregnant"),
        )
    )
)
_WORK_LIST = (
    *("need", "day", "patient", "name", "birth_date", "visit", "photographed"),
    *("outcome", "advice", *_FOLLOW_UP, "phone"),
)


def visits_csv(visits: Iterable[Visit], clinic_of: Callable[[str], str] = lambda id: "") -> bytes:
    """Outcomes and grades are the clinician's once signed. The `model_` columns are the model's."""
    rows = (_row(visit) | {"clinic": clinic_of(visit.id)} for visit in visits)
    return csv_bytes(HEADER, ([row.get(name) for name in HEADER] for row in rows))


def work_list_csv(lines: Iterable[tuple[str, date, str, Visit]]) -> bytes:
    rows = (
        _row(visit) | {"need": need, "day": str(day), "phone": phone}
        for need, day, phone, visit in lines
    )
    return csv_bytes(_WORK_LIST, ([row.get(name) for name in _WORK_LIST] for row in rows))


def _row(visit: Visit) -> dict[str, Cell]:
    patient, screening, standing = visit.patient, visit.screening, visit.standing
    row: dict[str, Cell] = {
        "visit": visit.id,
        "time": visit.time.isoformat(),
        "photographed": str(visit.photographed),
        "camera": ";".join(visit.cameras),
        "accession": visit.order.accession if visit.order else "",
        "patient": patient.id,
        "name": patient.name,
        "birth_date": str(patient.birth_date or ""),
        "sex": patient.sex,
        "outcome": standing.outcome,
        "advice": standing.worded,
        "reasons": ";".join(reason.tag for reason in standing.reasons or ()),
        "screened_for": ";".join(visit.screened_for),
        "due": str(visit.due or ""),
        "model_outcome": screening.outcome,
        "bundle": screening.bundle_name,
        "bundle_sha256": screening.bundle_sha256,
        "backend": screening.backend,
    }
    if review := visit.review:
        row |= {"signed_by": review.signed_by, "signed_at": review.time.isoformat()}
        row["note"] = review.note
    for eye, record in screening.eyes.items():
        row[f"{eye}_unphotographed"] = record.unphotographed
        row[f"{eye}_problems"] = ";".join(p for photo in record.photos for p in photo.problems)
        for condition, value in visit.answer(eye).values.items():
            row[f"{eye}_{condition.definition.export_columns[0]}"] = int(value)
        for condition, finding in record.findings.items():
            answer, probability = condition.definition.export_columns
            row[f"{eye}_model_{answer}"] = int(finding.value)
            row[f"{eye}_{probability}"] = round(finding.probability, 4)
    return row | _vision(screening.vision) | _follow_up(visit)


def _vision(vision: Vision) -> dict[str, Cell]:
    row: dict[str, Cell] = {"symptoms": vision.symptoms, "warning_signs": ";".join(vision.signs)}
    row["pregnant"] = 1 if vision.pregnant else None
    for eye in Eye:
        acuity = vision.acuity.get(eye)
        written = acuity.written if acuity else "not measured"
        # A spreadsheet would read a bare 6/12 as a day in December.
        row[f"{eye}_acuity"] = f"Snellen {written}" if "/" in written else written
        row[f"{eye}_logmar"] = acuity.logmar if acuity else None
        row[f"{eye}_pressure"] = vision.pressure.get(eye)
    return row


def _follow_up(visit: Visit) -> dict[str, Cell]:
    row: dict[str, Cell] = {"language": visit.patient.language, "referral": visit.stage}
    row["deadline"] = str(visit.deadline or "")
    for step in visit.steps[-1:]:
        row |= {"referral_day": str(step.day), "referral_by": step.by, "referral_note": step.note}
        for eye, answer in step.found.items():
            for condition, value in answer.values.items():
                row[f"{eye}_eye_clinic_{condition.definition.export_columns[0]}"] = int(value)
    return row
