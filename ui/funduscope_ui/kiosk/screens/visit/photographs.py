"""Gather a patient's photographs, each checked at once."""

import streamlit as st
from markupsafe import Markup

from funduscope.clinic.visits.draft_photo import DraftPhoto
from funduscope.clinic.visits.kept_draft import KeptDraft
from funduscope.clinical import Eye, Unphotographed
from funduscope.locale import N_, _
from funduscope.photo.files.source import PhotoFile, printable
from funduscope.records.patient import Patient
from funduscope.result.eyes import EyeResult, PhotoResult
from funduscope_ui.kiosk import browser, parts
from funduscope_ui.kiosk.parts import tag
from funduscope_ui.kiosk.patient_fields import detail_fields, entered_patient, valid_details
from funduscope_ui.kiosk.screens.known_findings import show_marks
from funduscope_ui.kiosk.screens.vision_fields import vision_fields
from funduscope_ui.kiosk.screens.visit.camera_offers import show_offers
from funduscope_ui.kiosk.screens.visit.inbox import show_doubtful
from funduscope_ui.kiosk.tab import Tab

_CONSEQUENCES = {
    Unphotographed.ABSENT: N_(
        "The outcome will rest on the other eye, and the report will say so."
    ),
    Unphotographed.IMPOSSIBLE: N_(
        "The patient will be referred, since this eye cannot be examined."
    ),
}


def show_photographs(tab: Tab, draft: KeptDraft) -> None:
    heading = parts.row()
    details_ok = _show_entries(tab, draft)
    with st.container(key="camera"):
        if draft.settings.camera_folder:
            show_offers(tab, draft)
    with st.container(key="arrivals"):
        show_doubtful(tab, draft)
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
        with column, st.container(key=f"eye-{eye}"):
            _show_eye(tab, draft, eye, result.eyes[eye])

    with st.container(key="disc"):
        if result.unassessed:
            text = _(
                "Take one more picture of the disc first. If you save now, glaucoma is "
                "not assessed."
            )
            parts.notice(text, "caution")
    with parts.row():
        parts.show(" ".join(draft.gaps()), kind="quiet")
        if (
            st.button(
                _("Screen and save"),
                "save",
                type="primary",
                width=260,
                disabled=draft.is_empty or not details_ok,
            )
            and details_ok
        ):
            with parts.changing(tab, draft):
                draft.save()
            st.rerun()
    browser.uploads(tab, draft.id)
    with heading:  # last, so that whatever came with the same tap is kept
        known = _("Returning patient: check the name and birth date")
        parts.show(
            tag("b", draft.patient.id),
            known if draft.on_record else _("New patient"),
            kind="patient",
        )
        _show_id_correction(tab, draft)
        _show_leaving(tab, draft, details_ok)


def _show_entries(tab: Tab, draft: KeptDraft) -> bool:
    """Each valid one is kept at once. Returns whether all are."""
    # A new key whenever DICOM tags have filled in a field.
    fields = detail_fields(draft.patient, tab.key("details"), draft.on_record, tab.typed)
    whole = False
    with st.container(key="details-problem"), parts.errors_shown():
        draft.patient = valid_details(draft.patient, fields)
        whole = bool(entered_patient(draft.patient.id, fields))
    vision, faults = vision_fields(draft.vision, draft.settings.acuity_scale, tab.key("vision"))
    with st.container(key="vision-problem"):
        if vision.is_emergency:
            text = _("This patient must see an ophthalmologist today. Do not wait for photographs.")
            parts.notice(text)
        for fault in faults:
            parts.notice(fault)
        with parts.errors_shown():
            draft.vision = vision
        show_marks(tab, draft.patient.id)
    return whole and not faults and draft.vision == vision


def _show_id_correction(tab: Tab, draft: KeptDraft) -> None:
    with (
        st.popover(_("Correct the ID"), type="tertiary", key=tab.key("details-id")),
        st.form(tab.key("correct-id"), border=False),
    ):
        patient_id = st.text_input(_("The right patient's ID"), autocomplete="off")
        if st.form_submit_button(_("Change it")):
            with parts.changing(tab, draft):
                draft.correct_id(patient_id)
            tab.rounds["details-id"] += 1
            tab.rounds["correct-id"] += 1
            st.rerun()


def _show_leaving(tab: Tab, draft: KeptDraft, whole: bool) -> None:
    if st.button(_("Finish later"), "later", type="tertiary"):
        if not whole:
            text = _("An entry for {id} could not be read, and was not kept. The others were.")
            tab.notices.append(("caution", text.format(id=draft.patient.id)))
        tab.begin(None)
        st.rerun()
    if draft.is_empty and draft.patient == (draft.on_record or Patient(id=draft.patient.id)):
        discard = st.button(_("Cancel visit"))
    else:
        with st.popover(_("Cancel visit")):
            parts.show(
                _(
                    "Its details and uploads will be lost. What came from the camera goes "
                    "to the inbox."
                )
            )
            discard = st.button(_("Discard the visit"))
    if discard:
        with parts.errors_kept(tab):
            draft.discard()
            tab.begin(None)
        st.rerun()


def _show_eye(tab: Tab, draft: KeptDraft, eye: Eye, found: EyeResult | None) -> None:
    parts.show(eye.label, kind="title")
    if why := draft.unphotographed.get(eye):
        parts.notice(f"{why.label}. {_(_CONSEQUENCES[why])}", "caution")
        for doubt in draft.doubts_about_absence(eye) if why is Unphotographed.ABSENT else ():
            parts.show(doubt, " ", _("Check that this is the prosthesis."), kind="bad")
        if st.button(_("Undo"), key=f"undo-{eye}"):
            draft.mark(eye, None)
            st.rerun()
        return
    with st.container(key=f"photographs-{eye}"):
        for added, photo in zip(draft.photos[eye], found.photos if found else (), strict=True):
            with parts.row():
                st.html(_card(eye, added, photo, draft.patient))
                if _removal_asked(f"remove-{eye}-{photo.sha256}", added, photo):
                    with parts.changing(tab, draft):
                        draft.remove(eye, added)
                    st.rerun()
    label = _("Add photographs of the {eye} eye").format(eye=eye.word)
    uploads = st.file_uploader(
        label, accept_multiple_files=True, key=tab.key(eye), label_visibility="collapsed"
    )
    # The uploader keeps its key, since a new one would drop a file that is still on its way.
    if fresh := [upload for upload in uploads if upload.file_id not in tab.received]:
        for upload in fresh:
            kept = False
            with parts.changing(tab, draft):
                draft.add(eye, PhotoFile(printable(upload.name), upload.getvalue()))
                kept = True
            tab.received[upload.file_id] = f"{eye}/{upload.name}", kept
        st.rerun()
    if not draft.photos[eye]:
        with st.container(horizontal=True):
            for reason in Unphotographed:
                if st.button(reason.label, key=f"{reason}-{eye}", width="stretch"):
                    draft.mark(eye, reason)
                    st.rerun()


def _removal_asked(key: str, added: DraftPhoto, photo: PhotoResult) -> bool:
    """Its replacement might miss what a photograph shows, so one that counts is not retaken."""
    if not added.shows_disease:
        return st.button(_("Remove") if photo.side else _("Retake"), key)
    with st.popover(_("Remove"), key=f"ask-{key}"):
        parts.show(_("This photograph shows a reason to refer. Keep it if it is this patient's."))
        return st.button(_("It was added by mistake"), key)


def _card(eye: Eye, added: DraftPhoto, photo: PhotoResult, patient: Patient) -> Markup:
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
    doubts = [caution.advice for caution in photo.warnings] + [
        str(r) for r in added.coded_remarks(eye, patient)
    ]
    lines += [tag("div", doubt, kind="doubt") for doubt in doubts]
    picture = (
        []
        if photo.crop is None
        else [parts.image(photo.crop, _("The {eye} eye").format(eye=eye.word))]
    )
    return tag("div", *picture, tag("div", *lines), kind="thumbnail")
