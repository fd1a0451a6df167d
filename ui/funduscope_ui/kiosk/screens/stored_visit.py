"""A visit opened from History, with what can be done to it and to its patient."""

import streamlit as st

from funduscope.locale import _
from funduscope.records.patient import id_key
from funduscope.records.roles import Right
from funduscope.records.visit import Visit
from funduscope_ui.kiosk import parts, result_view
from funduscope_ui.kiosk.patient_fields import detail_fields, entered_patient
from funduscope_ui.kiosk.sign_off import show_sign_off
from funduscope_ui.kiosk.tab import Tab


def show_opened(tab: Tab, visit: Visit) -> None:
    with parts.row():
        result_view.show_patient(visit)
        result_view.show_downloads(tab, visit)
        if st.button(_("Back to the list")):
            tab.opened = None
            st.rerun()
    if tab.clinic.must_be_told(visit.id):
        with parts.row():
            parts.notice(_("The patient left with a milder outcome than this one."), "caution")
            if st.button(_("The patient has been told")):
                tab.clinic.mark_told(visit.id)
                st.rerun()
    result_view.show_stored(tab, visit)
    if tab.clinic.may(Right.SIGN):
        with st.expander(_("Sign again") if visit.review else _("Sign this visit")):
            if signed := show_sign_off(tab, visit):
                tab.opened = signed
                st.rerun()
    if tab.clinic.may(Right.CORRECT):
        with st.expander(_("Correct the patient's details")):
            _show_correction(tab, visit)
        with st.expander(_("This visit is another patient's")):
            _show_move(tab, visit)
    if tab.clinic.may(Right.ADMINISTER):
        with st.expander(_("Erase the patient")):
            _show_erasure(tab, visit)


def _show_correction(tab: Tab, visit: Visit) -> None:
    with st.form(f"correct-{visit.id}", border=False):
        parts.show(_("This applies to all of the patient's visits."), kind="quiet")
        patient_id = st.text_input(_("Patient ID"), visit.patient.id, autocomplete="off")
        fields = detail_fields(visit.patient, visit.id)
        if st.form_submit_button(_("Save the details")):
            with parts.errors_shown():
                corrected = entered_patient(patient_id, fields)
                tab.clinic.correct_patient(visit.patient.id, corrected)
                tab.open(visit.id)
                tab.notices.append(("done", _("The details are saved.")))
                st.rerun()


def _show_move(tab: Tab, visit: Visit) -> None:
    with st.form(f"move-{visit.id}", border=False, enter_to_submit=False):
        patient_id = st.text_input(_("The right patient's ID"), autocomplete="off")
        if st.form_submit_button(_("Move the visit")):
            with parts.errors_shown():
                tab.clinic.move_visit(visit.id, patient_id)
                tab.open(visit.id)
                tab.notices.append(("done", _("The visit is moved. Check both patients' details.")))
                st.rerun()


def _show_erasure(tab: Tab, visit: Visit) -> None:
    with st.form(f"erase-{visit.id}", border=False, enter_to_submit=False):
        parts.show(
            _("This removes all of the patient's visits and photographs, and cannot be undone.")
        )
        typed = st.text_input(_("Type the patient's ID to confirm"), autocomplete="off")
        if not st.form_submit_button(_("Erase for good")):
            return
        if id_key(typed) != id_key(visit.patient.id):
            parts.notice(_("That is not this patient's ID, so nothing was erased."))
            return
        with parts.errors_kept(tab):
            tab.clinic.erase_patient(visit.patient.id)
            tab.notices.append(
                ("done", _("The patient is erased. Earlier backups still hold them."))
            )
        if tab.draft and id_key(tab.draft.patient.id) == id_key(typed):
            tab.begin(None)
        tab.opened = None
        st.rerun()
