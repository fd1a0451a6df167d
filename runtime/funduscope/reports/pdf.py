"""A visit as a one-page PDF. For a referred patient it is also the referral to the eye clinic."""

from typing import Any

from funduscope.clinical import Eye, Outcome
from funduscope.conditions import Condition
from funduscope.intervals import SAME_DAY
from funduscope.locale import _, long_date
from funduscope.records.visit import Files, Visit
from funduscope.reports import wording
from funduscope.reports.pictures import Pictures
from funduscope.reports.typesetting import as_typed, typeset


def pdf_report(visit: Visit, files: Files, clinic_name: str = "") -> bytes:
    """In the current language. The same visit gives the same bytes."""
    screening, standing, pictures = visit.screening, visit.standing, Pictures(files)
    patient = visit.patient.model_copy(update={"name": as_typed(visit.patient.name)})
    known_as = _("Patient {id}").format(id=as_typed(patient.id, left_to_right=True))
    title = _("Retinal screening report")
    request = _("To the eye clinic: please tell us when you saw this patient, and what you found.")
    content = {
        "title": _("Retinal screening report and referral") if standing.refers else title,
        "clinic": as_typed(clinic_name),
        "patient": known_as if patient.id else _("Patient not named"),
        "details": patient.details,
        "days": _days(visit),
        "colours": wording.COLOURS[standing.outcome],
        "found_colour": wording.COLOURS[Outcome.REFER_URGENT][0],
        "outcome": standing.outcome.label,
        "when": _when(visit),
        "advice": [standing.worded],
        "scope": visit.scope if screening.checksums else "",  # or nothing was screened
        "status": _status(visit),
        "vision": " ".join(screening.vision.lines()),
        "review": _review(visit),
        "eyes": [_eye(visit, eye, pictures) for eye in Eye],
        "request": request if standing.refers else "",
        "disclaimer": visit.disclaimer,
        "origin": _origin(visit),
    }
    if pictures.any_marked:
        content["disclaimer"] = f"{_(wording.EVIDENCE_NOTE)} {visit.disclaimer}"
    return typeset("report", content, pictures.files, visit.issued)


def _days(visit: Visit) -> list[str]:
    """Year first, as in the kiosk's lists and as the birth date beside them is."""
    days = [_("Screened {time}").format(time=f"{visit.time:%Y-%m-%d %H:%M}")]
    if taken := visit.screening.photographed:
        days.insert(0, _("Photographed {day}").format(day=taken))
    if visit.order and visit.order.accession:
        number = as_typed(visit.order.accession, left_to_right=True)
        days.append(_("Accession {number}").format(number=number))
    return days


def _when(visit: Visit) -> str:
    if visit.deadline:
        today = visit.standing.interval == SAME_DAY
        line = _("To be seen on {day}") if today else _("To be seen by {day}")
        return line.format(day=long_date(visit.deadline))
    if visit.due and visit.standing.outcome is Outcome.NO_REFERRAL:
        return _("Next screening due {day}").format(day=long_date(visit.due))
    return ""


def _status(visit: Visit) -> str:
    if review := visit.review:
        name, day = as_typed(review.signed_by), review.time.date()
        return _("Signed by {name} on {day}.").format(name=name, day=day)
    return wording.status_text(visit)


def _review(visit: Visit) -> list[str]:
    if not (review := visit.review):
        return []
    model = _("The model's outcome: {outcome}.").format(outcome=visit.screening.outcome.label)
    note = _("Note: {note}").format(note=as_typed(review.note)) if review.note else ""
    return [f"{model} {note}".strip()]


def _eye(visit: Visit, eye: Eye, pictures: Pictures) -> dict[str, Any]:
    record = visit.screening.eyes[eye]
    return {
        "title": eye.label,
        "photograph": pictures.whole(record),
        "instead": _("No picture to show") if record.photos else wording.without_photo(record),
        "answers": [
            _answer(visit, eye, condition) if record.photos else None
            for condition in visit.screening.conditions
        ],
        "warnings": wording.open_warnings(visit, eye),
        "close_ups": [
            {"picture": name, "caption": caption} for name, caption in pictures.close_ups(record)
        ],
    }


def _answer(visit: Visit, eye: Eye, condition: Condition) -> dict[str, Any]:
    definition, value = condition.definition, visit.answer(eye).values.get(condition)
    text = definition.text(value)
    if not isinstance(value, bool):  # a yes or a no names its condition already
        text = f"{_(definition.heading)} · {text}"
    return {
        "text": text,
        "refers": value is not None and definition.refers(value),
        "change": wording.change_text(visit, eye, condition)
        or wording.hint_text(visit, eye, condition),
    }


def _origin(visit: Visit) -> str:
    screening = visit.screening
    bundle = f"{screening.bundle_name} ({screening.bundle_sha256[:12]})"
    origin = _("Bundle {bundle} on {backend}. Visit {visit}.").format(
        bundle=bundle, backend=screening.backend, visit=visit.id
    )
    return " ".join([*map(as_typed, screening.camera_lines), origin])
