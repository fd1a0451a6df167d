"""Gather a patient's photographs, each checked at once."""

import streamlit as st
from markupsafe import Markup

from funduscope.clinic.draft import Draft
from funduscope.clinic.shot import Shot
from funduscope.clinical import Eye, Unphotographed
from funduscope.locale import N_, _
from funduscope.photo.source import PhotoFile, printable
from funduscope.result.eyes import EyeResult, PhotoResult
from funduscope_ui.kiosk import parts
from funduscope_ui.kiosk.parts import tag
from funduscope_ui.kiosk.patient_fields import detail_fields, entered_patient
from funduscope_ui.kiosk.screens.camera_offers import show_offers
from funduscope_ui.kiosk.tab import Tab

_CONSEQUENCES = {
    Unphotographed.ABSENT: N_(
        "The outcome will rest on the other eye, and the report will say so."
    ),
    Unphotographed.IMPOSSIBLE: N_(
        "The patient will be referred, since this eye cannot be examined."
    ),
}


def show_photographs(tab: Tab, draft: Draft) -> None:
    with parts.row():
        known = (
            _("Returning patient: check the name and birth date")
            if draft.on_record
            else _("New patient")
        )
        parts.show(tag("b", draft.patient.id), known, kind="patient")
        if st.button(_("Cancel visit")):
            tab.begin(None)
            st.rerun()
    # A new key whenever DICOM tags have filled in a field.
    fields = detail_fields(draft.patient, tab.key("details"), draft.on_record)
    details_ok = False
    with st.container(key="details-problem"), parts.errors_shown():
        draft.patient, details_ok = entered_patient(draft.patient.id, fields), True

    if tab.camera:
        show_offers(tab, draft, tab.camera)
    with st.container(key="swap"):
        if draft.looks_exchanged:
            with parts.row():
                parts.notice(
                    _("The eyes look exchanged, unless this camera inverts its pictures."),
                    "caution",
                )
                if st.button(_("Swap eyes"), width=170):
                    draft.swap()
                    st.rerun()
    result = draft.result()
    for eye, column in zip(Eye, st.columns(2, border=True), strict=True):
        with column:
            _show_eye(tab, draft, eye, result.eyes[eye])

    with parts.row():
        parts.show(" ".join(draft.gaps()), kind="quiet")
        if (
            st.button(
                _("Screen and save"),
                type="primary",
                width=260,
                disabled=draft.is_empty or not details_ok,
            )
            and details_ok
        ):
            with parts.errors_kept(tab):
                draft.save()
            st.rerun()


def _show_eye(tab: Tab, draft: Draft, eye: Eye, found: EyeResult | None) -> None:
    parts.show(eye.label, kind="title")
    if why := draft.unphotographed.get(eye):
        parts.notice(f"{why.label}. {_(_CONSEQUENCES[why])}", "caution")
        for doubt in draft.doubts_about_absence(eye) if why is Unphotographed.ABSENT else ():
            parts.show(doubt, " ", _("Check that this is the prosthesis."), kind="bad")
        if st.button(_("Undo"), key=f"undo-{eye}"):
            draft.mark(eye, None)
            st.rerun()
        return
    with st.container(key=f"shots-{eye}"):
        for shot, photo in zip(draft.shots[eye], found.photos if found else (), strict=True):
            with parts.row():
                st.html(_shot(eye, shot, photo))
                if _removal_asked(f"remove-{eye}-{photo.sha256}", shot, photo):
                    with parts.changing(tab, draft):
                        draft.remove(eye, shot)
                    if tab.camera and photo.sha256 and not photo.side:
                        tab.camera.dismissed.add(photo.sha256)
                    st.rerun()
    label = _("Add photographs of the {eye} eye").format(eye=eye.word)
    uploads = st.file_uploader(
        label, accept_multiple_files=True, key=tab.key(eye), label_visibility="collapsed"
    )
    if uploads:
        for upload in uploads:
            with parts.changing(tab, draft):
                draft.add(eye, PhotoFile(printable(upload.name), upload.getvalue()))
        tab.rounds[eye] += 1
        st.rerun()
    if not draft.shots[eye]:
        with st.container(horizontal=True):
            for reason in Unphotographed:
                if st.button(reason.label, key=f"{reason}-{eye}", width="stretch"):
                    draft.mark(eye, reason)
                    st.rerun()


def _removal_asked(key: str, shot: Shot, photo: PhotoResult) -> bool:
    """Its replacement might miss what a photograph shows, so one that counts is not retaken."""
    if not shot.shows_disease:
        return st.button(_("Remove") if photo.side else _("Retake"), key)
    with st.popover(_("Remove"), key=f"ask-{key}"):
        parts.show(_("This photograph shows a reason to refer. Keep it if it is this patient's."))
        return st.button(_("It was added by mistake"), key)


def _shot(eye: Eye, shot: Shot, photo: PhotoResult) -> Markup:
    lines = [tag("div", photo.name, kind="quiet")]
    if photo.side:
        lines.append(
            tag(
                "b",
                _("Keep it, and add another") if photo.problems else _("Can be judged"),
                kind="good",
            )
        )
    lines += [tag("div", problem.advice, kind="bad") for problem in photo.problems]
    doubts = [caution.advice for caution in photo.warnings] + shot.remarks(eye)
    lines += [tag("div", doubt, kind="doubt") for doubt in doubts]
    picture = (
        []
        if photo.crop is None
        else [parts.image(photo.crop, _("The {eye} eye").format(eye=eye.word))]
    )
    return tag("div", *picture, tag("div", *lines), kind="shot")
