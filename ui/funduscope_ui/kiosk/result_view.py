"""Show one visit's result."""

from functools import partial

import streamlit as st
from markupsafe import Markup

from funduscope.clinical import Eye
from funduscope.conditions import Condition
from funduscope.conditions.base import Crop
from funduscope.locale import _
from funduscope.photo.decode import decode
from funduscope.photo.source import PhotoFile
from funduscope.records.visit import DrRecord, EyeRecord, Files, Visit
from funduscope.reports import wording
from funduscope_ui.kiosk import access, parts
from funduscope_ui.kiosk.parts import tag
from funduscope_ui.kiosk.server import shared_screener
from funduscope_ui.kiosk.tab import Tab

_OTHER_VISITS = 5
_FULL_SIZE = 2000  # pixels on the short side, at least, where the file has them


def show_patient(visit: Visit) -> None:
    days = [f"{visit.time:%Y-%m-%d %H:%M}"]
    if visit.photographed != visit.time.date():
        days.append(_("photographed {day}").format(day=visit.photographed))
    when = tag("span", ", ".join(days), kind="quiet")
    parts.show(tag("b", visit.patient.id), visit.patient.details, when, kind="patient")


def show_downloads(tab: Tab, visit: Visit) -> None:
    for label, export, suffix, mime in (
        ("FHIR", tab.clinic.fhir, "json", "application/fhir+json"),
        ("PDF to print", tab.clinic.pdf, "pdf", "application/pdf"),
    ):
        st.download_button(
            label,
            partial(export, visit.id),
            visit.file_name(suffix),
            mime,
            on_click="ignore",
        )


def show_stored(tab: Tab, visit: Visit) -> None:
    show_outcome(visit)
    with st.container(key="beside"):
        eyes, earlier = st.columns([4, 1])
    with eyes:
        show_eyes(tab, visit, tab.clinic.files(visit.id))
    with earlier:
        _show_other_visits(tab, visit)
    _show_events(tab, visit)


def _show_events(tab: Tab, visit: Visit) -> None:
    """Every signature, and each time that the patient was told."""
    events = [
        (
            (number, 0),
            each.time,
            _("Signed by {name}: {outcome}.").format(
                name=each.signed_by, outcome=each.outcome.label
            ),
            each.note,
        )
        for number, each in enumerate(visit.reviews, start=1)
    ]
    events += [
        ((each.reviews, 1), each.time, _("Patient told by {name}.").format(name=each.by), "")
        for each in tab.clinic.tellings(visit.id)
    ]
    lines = (
        tag("div", tag("span", f"{time:%Y-%m-%d %H:%M} ", kind="quiet"), f"{what} {note}")
        for order, time, what, note in sorted(events)
    )
    parts.show(*lines, kind="events")


def show_outcome(visit: Visit) -> None:
    standing, screening, review = visit.standing, visit.screening, visit.review
    lines = [
        tag("h2", standing.outcome.label),
        tag("div", standing.worded, kind="advice"),
        tag("div", f"{screening.scope} {wording.status_text(visit)}", kind="quiet"),
    ]
    if review:
        said = [_("The model's outcome: {outcome}.").format(outcome=screening.outcome.label)]
        said += [_("Note: {note}").format(note=review.note)] if review.note else []
        lines.append(tag("div", " ".join(said)))
    sign = tag("div", parts.SIGNS[standing.outcome], kind="sign")
    st.html(
        tag("div", sign, tag("div", *lines), kind="outcome", style=parts.colours(standing.outcome))
    )


def show_eyes(tab: Tab, visit: Visit, files: Files) -> None:
    columns = st.columns(2, border=True)
    with parts.row():
        marked = st.toggle(_("Show evidence"), True, key=f"evidence-{visit.id}")
        backend = _("Backend: {name}.").format(name=visit.screening.backend)
        parts.show(f"{_(wording.EVIDENCE_NOTE)} {backend}", kind="quiet")
    for eye, column in zip(Eye, columns, strict=True):
        with column, parts.errors_shown():
            _show_eye(tab, visit, files, eye, marked)
    if visit.screening.screened_for != shared_screener().conditions:  # or the page's foot says it
        parts.show(visit.screening.disclaimer, kind="quiet")


def _show_eye(tab: Tab, visit: Visit, files: Files, eye: Eye, marked: bool) -> None:
    record = visit.screening.eyes[eye]
    with parts.row():
        parts.show(eye.label, kind="title")
        if record.photos and st.button(_("Full size"), key=f"full-{eye}"):
            st.dialog(_("Photographs"), width="large")(_show_full_size)(tab, record, files)
    if not record.photos:
        parts.show(wording.without_photo(record))
        return
    parts.show(*(_finding(visit, files, eye, c, marked) for c in visit.screening.screened_for))
    for photo in record.photos:
        for advice in photo.advice:
            parts.show(f"{photo.name}: {advice}", kind="doubt")


def _finding(visit: Visit, files: Files, eye: Eye, condition: Condition, marked: bool) -> Markup:
    record, definition = visit.screening.eyes[eye], condition.definition
    lines = [
        tag("div", _(definition.heading), kind="quiet"),
        tag("div", wording.answer_text(visit.answer(eye), condition), kind="answer"),
    ]
    if change := wording.change_text(visit, eye, condition):
        lines.append(tag("div", change, kind="quiet"))
    pictures = []
    subject = _("The {eye} retina") if definition.crop is Crop.FIELD else _("The {eye} optic disc")
    subject = subject.format(eye=eye.word)
    if finding := record.findings.get(condition):
        chance = wording.percent(finding.probability)
        lines.append(tag("div", f"{_(definition.probability_label)}: {chance}"))
        lines += [_bars(finding)] if isinstance(finding, DrRecord) else []
        if wording.is_pictured(record, condition):
            description = (
                _("{picture}, with evidence").format(picture=subject) if marked else subject
            )
            pictures.append(parts.image(wording.picture(finding, files, marked), description))
    elif condition is visit.screening.screened_for[0] and (name := record.photos[-1].field):
        # The clinician has to judge it, so the photograph shows all the same.
        description = _("The {eye} retina").format(eye=eye.word)
        pictures.append(parts.image(wording.crop(files, name), description))
    return tag("div", *pictures, tag("div", *lines), kind="finding")


def _bars(dr: DrRecord) -> Markup:
    bars = (
        tag(
            "div",
            f"{probability:.0%}",
            tag("div", tag("i", style=f"height: {probability:.0%}"), kind="well"),
            tag("b", str(grade)),
        )
        for grade, probability in enumerate(dr.probabilities)
    )
    return tag("div", *bars, kind="bars", title=_("The probability of each grade"))


def _show_full_size(tab: Tab, record: EyeRecord, files: Files) -> None:
    access.require_open(tab)
    actual = st.toggle(_("Zoom in"))
    for photo in record.photos:
        parts.show(photo.name, kind="quiet")
        with parts.errors_shown():
            if photo.original:
                pixels = decode(PhotoFile(photo.name, files[photo.original]), _FULL_SIZE).pixels
                parts.show(
                    parts.image(pixels, _("The whole photograph")),
                    kind="actual" if actual else "large",
                )


def _show_other_visits(tab: Tab, visit: Visit) -> None:
    own = tab.clinic.same_patient(visit.id)
    position = [each.id for each in own].index(visit.id)
    if later := own[position + 1 :]:
        _show_list(_("Later visits"), later[::-1])
    _show_list(_("Earlier visits"), own[:position][::-1])


def _show_list(title: str, visits: list[Visit]) -> None:
    items = []
    for other in visits[:_OTHER_VISITS]:
        eyes = [
            tag("div", f"{eye.word.title()}: {wording.brief(other.answer(eye))}", kind="quiet")
            for eye in Eye
        ]
        items.append(
            tag("div", f"{other.time:%Y-%m-%d} ", parts.chip(other.standing.outcome), *eyes)
        )
    if (more := len(visits) - _OTHER_VISITS) > 0:
        items.append(tag("div", _("{more} more in History").format(more=more), kind="quiet"))
    parts.show(title, kind="title")
    parts.show(*(items or [tag("div", _("None"), kind="quiet")]), kind="earlier")
