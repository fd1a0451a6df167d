"""Show one visit's result."""

from functools import partial

import streamlit as st

from funduscope.clinic import exports
from funduscope.clinical import Condition, Eye
from funduscope.photo.decode import decode
from funduscope.photo.source import PhotoFile
from funduscope.records import archive, history
from funduscope.records.visit import DrRecord, EyeRecord, Files, Visit
from funduscope.reports import wording
from funduscope_ui.kiosk import access, parts
from funduscope_ui.kiosk.parts import Html, tag
from funduscope_ui.kiosk.server import shared_store
from funduscope_ui.kiosk.tab import Tab

_OTHER_VISITS = 5
_FULL_SIZE = 2000  # pixels on the short side, at least, where the file has them


def show_patient(visit: Visit) -> None:
    when = tag("span", f"{visit.time:%Y-%m-%d %H:%M}", kind="quiet")
    parts.show(tag("b", visit.patient.id), visit.patient.details, when, kind="patient")


def show_downloads(tab: Tab, visit: Visit) -> None:
    store, actor = shared_store(), tab.actor
    for label, export, suffix, mime in (
        ("FHIR", exports.fhir, "json", "application/fhir+json"),
        ("PDF to print", exports.pdf, "pdf", "application/pdf"),
    ):
        st.download_button(
            label,
            partial(export, store, visit.id, actor),
            visit.file_name(suffix),
            mime,
            on_click="ignore",
        )


def show_stored(tab: Tab, visit: Visit) -> None:
    show_outcome(visit)
    with st.container(key="beside"):
        eyes, earlier = st.columns([4, 1])
    with eyes:
        show_eyes(tab, visit, archive.StoredFiles(shared_store(), visit.id))
    with earlier:
        _show_other_visits(visit)


def show_outcome(visit: Visit) -> None:
    standing, screening, review = visit.standing, visit.screening, visit.review
    lines = [
        tag("h2", standing.outcome.label),
        tag("div", standing.advice, kind="advice"),
        tag("div", f"{screening.scope} {wording.status_text(visit)}", kind="quiet"),
    ]
    if review:
        note = f" Note: {review.note}" if review.note else ""
        lines.append(tag("div", f"The model's outcome: {screening.outcome.label}.{note}"))
    sign = tag("div", parts.SIGNS[standing.outcome], kind="sign")
    st.html(
        tag("div", sign, tag("div", *lines), kind="outcome", style=parts.colours(standing.outcome))
    )


def show_eyes(tab: Tab, visit: Visit, files: Files) -> None:
    columns = st.columns(2, border=True)
    with parts.row():
        marked = st.toggle("Show evidence", True, key=f"evidence-{visit.id}")
        parts.show(f"{wording.EVIDENCE_NOTE} Backend: {visit.screening.backend}.", kind="quiet")
    for eye, column in zip(Eye, columns, strict=True):
        with column, parts.errors_shown():
            _show_eye(tab, visit, files, eye, marked)


def _show_eye(tab: Tab, visit: Visit, files: Files, eye: Eye, marked: bool) -> None:
    record = visit.screening.eyes[eye]
    with parts.row():
        parts.show(eye.label, kind="title")
        if record.photos and st.button("Full size", key=f"full-{eye}"):
            _show_full_size(tab, record, files)
    if not record.photos:
        parts.show(wording.without_photo(record))
        return
    parts.show(*(_finding(visit, files, eye, c, marked) for c in visit.screening.screened_for))
    for photo in record.photos:
        for advice in photo.advice:
            parts.show(f"{photo.name}: {advice}", kind="doubt")


def _finding(visit: Visit, files: Files, eye: Eye, condition: Condition, marked: bool) -> Html:
    record = visit.screening.eyes[eye]
    standing, model = (
        wording.answer_text(a, condition) for a in (visit.answer(eye), record.answer)
    )
    lines = [
        tag("div", wording.HEADINGS[condition], kind="quiet"),
        tag("div", standing, kind="answer"),
    ]
    if standing != model:
        lines.append(tag("div", f"Changed by the clinician. Model: {model}.", kind="quiet"))
    if (finding := wording.finding_of(record, condition)) is None:
        # The clinician has to judge it, so the photograph shows all the same.
        name = record.photos[-1].field if condition is visit.screening.screened_for[0] else None
        plain = [parts.image(wording.crop(files, name), f"The {eye} retina")] if name else []
        return tag("div", *plain, tag("div", *lines), kind="finding")
    lines.append(
        tag("div", f"{wording.PROBABILITY_OF[condition]}: {wording.percent(finding.probability)}")
    )
    if isinstance(finding, DrRecord):
        lines.append(_bars(finding))
    subject = "retina" if condition is Condition.DR else "optic disc"
    description = f"The {eye} {subject}{', with evidence' if marked else ''}"
    picture = parts.image(wording.picture(finding, files, marked), description)
    return tag("div", picture, tag("div", *lines), kind="finding")


def _bars(dr: DrRecord) -> Html:
    bars = (
        tag(
            "div",
            f"{probability:.0%}",
            tag("div", tag("i", style=f"height: {probability:.0%}"), kind="well"),
            tag("b", str(grade)),
        )
        for grade, probability in enumerate(dr.probabilities)
    )
    return tag("div", *bars, kind="bars", title="The probability of each grade")


@st.dialog("Photographs", width="large")
def _show_full_size(tab: Tab, record: EyeRecord, files: Files) -> None:
    access.require_open(tab)
    actual = st.toggle("Zoom in")
    for photo in record.photos:
        parts.show(photo.name, kind="quiet")
        with parts.errors_shown():
            if photo.original:
                pixels = decode(PhotoFile(photo.name, files[photo.original]), _FULL_SIZE).pixels
                parts.show(
                    parts.image(pixels, "The whole photograph"),
                    kind="actual" if actual else "large",
                )


def _show_other_visits(visit: Visit) -> None:
    own = history.matching_ids(shared_store(), history.Query(patient_id=visit.patient.id))
    position = own.index(visit.id) if visit.id in own else len(own)
    if later := own[position + 1 :]:
        _show_list("Later visits", later[::-1])
    _show_list("Earlier visits", own[:position][::-1])


def _show_list(title: str, visit_ids: list[str]) -> None:
    items = []
    for other in archive.load_each(shared_store(), visit_ids[:_OTHER_VISITS]):
        eyes = [
            tag("div", f"{eye.title()}: {wording.brief(other.answer(eye))}", kind="quiet")
            for eye in Eye
        ]
        items.append(
            tag("div", f"{other.time:%Y-%m-%d} ", parts.chip(other.standing.outcome), *eyes)
        )
    if (more := len(visit_ids) - _OTHER_VISITS) > 0:
        items.append(tag("div", f"{more} more in History", kind="quiet"))
    parts.show(title, kind="title")
    parts.show(*(items or [tag("div", "None", kind="quiet")]), kind="earlier")
