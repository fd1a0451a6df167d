"""Gather a patient's photographs, each checked at once."""

from datetime import date, datetime

import streamlit as st

from funduscope.clinical import Eye, Unphotographed
from funduscope.findings import EyeResult, PhotoResult
from funduscope.intake.camera_folder import CameraFolder, Offer
from funduscope.intake.draft import Draft, Shot
from funduscope.photo.source import PhotoFile, printable
from funduscope_ui.kiosk import access, parts
from funduscope_ui.kiosk.parts import Html, tag
from funduscope_ui.kiosk.patient_fields import detail_fields, entered_patient
from funduscope_ui.kiosk.tab import Tab

_CONSEQUENCES = {
    Unphotographed.ABSENT: "The outcome will rest on the other eye, and the report will say so.",
    Unphotographed.IMPOSSIBLE: "The patient will be referred, since this eye cannot be examined.",
}


def show_photographs(tab: Tab, draft: Draft) -> None:
    with parts.row():
        known = (
            "Returning patient: check the name and birth date" if draft.on_record else "New patient"
        )
        parts.show(tag("b", draft.patient.id), known, kind="patient")
        if st.button("Cancel visit"):
            tab.begin(None)
            st.rerun()
    # A new key whenever DICOM tags have filled in a field.
    fields = detail_fields(draft.patient, tab.key("details"), draft.on_record)
    details_ok = False
    with st.container(key="details-problem"), parts.errors_shown():
        draft.patient, details_ok = entered_patient(draft.patient.id, fields), True

    if tab.camera:
        _show_camera(tab, draft, tab.camera)
    with st.container(key="swap"):
        if draft.looks_exchanged:
            with parts.row():
                parts.notice("The eyes look exchanged.", "caution")
                if st.button("Swap eyes", width=170):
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
                "Screen and save",
                type="primary",
                width=260,
                disabled=draft.is_empty or not details_ok,
            )
            and details_ok
        ):
            with parts.errors_kept(tab):
                draft.save()
                tab.saved = True
            st.rerun()


def _show_eye(tab: Tab, draft: Draft, eye: Eye, found: EyeResult | None) -> None:
    parts.show(eye.label, kind="title")
    if why := draft.unphotographed.get(eye):
        parts.notice(f"{why.label}. {_CONSEQUENCES[why]}", "caution")
        if st.button("Undo", key=f"undo-{eye}"):
            draft.mark(eye, None)
            st.rerun()
        return
    with st.container(key=f"shots-{eye}"):
        for shot, photo in zip(draft.shots[eye], found.photos if found else (), strict=True):
            with parts.row():
                st.html(_shot(eye, shot, photo))
                if st.button(
                    "Retake" if photo.problems else "Remove", key=f"remove-{eye}-{photo.sha256}"
                ):
                    draft.remove(eye, shot)
                    st.rerun()
    label = f"Add photographs of the {eye} eye"
    uploads = st.file_uploader(
        label, accept_multiple_files=True, key=tab.key(eye), label_visibility="collapsed"
    )
    if uploads:
        for upload in uploads:
            _add(tab, draft, eye, PhotoFile(printable(upload.name), upload.getvalue()))
        tab.rounds[eye] += 1
        st.rerun()
    if not draft.shots[eye]:
        with st.container(horizontal=True):
            for reason in Unphotographed:
                if st.button(reason.label, key=f"{reason}-{eye}", width="stretch"):
                    draft.mark(eye, reason)
                    st.rerun()


def _add(tab: Tab, draft: Draft, eye: Eye, file: PhotoFile) -> None:
    before = draft.patient
    with parts.errors_kept(tab):
        draft.add(eye, file)
    tab.rounds["details"] += draft.patient != before


def _shot(eye: Eye, shot: Shot, photo: PhotoResult) -> Html:
    lines = [tag("div", photo.name, kind="quiet")]
    lines += [tag("div", problem.advice, kind="bad") for problem in photo.problems]
    lines += [] if photo.problems else [tag("b", "Can be judged", kind="good")]
    doubts = [caution.advice for caution in photo.warnings]
    if shot.tagged_eye is eye.fellow:
        doubts.append(f"Its DICOM tag says {shot.tagged_eye} eye.")
    if shot.used_before and shot.used_before.date() != date.today():
        doubts.append(f"This is an old photograph, from the visit of {shot.used_before:%Y-%m-%d}.")
    lines += [tag("div", doubt, kind="doubt") for doubt in doubts]
    picture = [] if photo.crop is None else [parts.image(photo.crop, f"The {eye} eye")]
    return tag("div", *picture, tag("div", *lines), kind="shot")


@st.fragment(run_every=1)
def _show_camera(tab: Tab, draft: Draft, camera: CameraFolder) -> None:
    access.require_open(tab)
    if tab.draft is not draft or tab.saved:
        return
    with parts.errors_shown():
        offers = camera.offers()
        if not offers:
            parts.show("New photographs from the camera will appear here.", kind="quiet")
        for offer in offers:
            with parts.row(border=True):
                _show_offer(tab, draft, camera, offer)


def _show_offer(tab: Tab, draft: Draft, camera: CameraFolder, offer: Offer) -> None:
    about = f"{offer.name}, saved at {datetime.fromtimestamp(offer.modified):%H:%M:%S}"
    parts.show(
        parts.image(offer.thumbnail, "New from the camera"),
        tag("b", "From the camera. Is it this patient's?"),
        tag("div", about, kind="quiet"),
        kind="offer",
    )
    for eye in (*Eye, None):
        label, key = (
            f"Add as {eye} eye" if eye else "Ignore",
            f"offer-{eye}-{hash(offer.path)}-{offer.sha256}",
        )
        if st.button(label, key, type="primary" if eye and eye is offer.eye else "secondary"):
            with parts.errors_kept(tab):
                if eye:
                    _add(tab, draft, eye, offer.take())
                camera.dismiss(offer)
            st.rerun()
