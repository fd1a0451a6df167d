"""A visit opened from History, with what can be done to it and to its patient."""

import streamlit as st

from funduscope.records import archive, history, registry, review
from funduscope.records.patient import id_key
from funduscope.records.roles import Right
from funduscope.records.visit import Visit
from funduscope_ui.kiosk import parts, result_view
from funduscope_ui.kiosk.patient_fields import detail_fields, entered_patient
from funduscope_ui.kiosk.server import shared_store
from funduscope_ui.kiosk.sign_off import show_sign_off
from funduscope_ui.kiosk.tab import Tab


def show_opened(tab: Tab, visit: Visit) -> None:
    with parts.row():
        result_view.show_patient(visit)
        result_view.show_downloads(tab, visit)
        if st.button("Back to the list"):
            tab.opened = None
            st.rerun()
    if history.must_be_told(shared_store(), visit.id):
        with parts.row():
            parts.notice("The patient left with a milder outcome than this one.", "caution")
            if st.button("The patient has been told"):
                review.mark_told(shared_store(), visit.id, tab.actor)
                st.rerun()
    result_view.show_stored(tab, visit)
    if tab.may(Right.SIGN):
        with st.expander("Sign again" if visit.review else "Sign this visit"):
            if signed := show_sign_off(tab, visit):
                tab.opened = signed
                st.rerun()
    if tab.may(Right.CORRECT):
        with st.expander("Correct the patient's details"):
            _show_correction(tab, visit)
        with st.expander("This visit is another patient's"):
            _show_move(tab, visit)
    if tab.may(Right.ADMINISTER):
        with st.expander("Erase the patient"):
            _show_erasure(tab, visit)


def _show_correction(tab: Tab, visit: Visit) -> None:
    with st.form(f"correct-{visit.id}", border=False):
        parts.show("This applies to all of the patient's visits.", kind="quiet")
        patient_id = st.text_input("Patient ID", visit.patient.id, autocomplete="off")
        fields = detail_fields(visit.patient, visit.id)
        if st.form_submit_button("Save the details"):
            with parts.errors_shown():
                corrected = entered_patient(patient_id, fields)
                registry.correct(shared_store(), visit.patient.id, corrected, tab.actor)
                tab.open(visit.id)
                tab.notices.append(("done", "The details are saved."))
                st.rerun()


def _show_move(tab: Tab, visit: Visit) -> None:
    with st.form(f"move-{visit.id}", border=False, enter_to_submit=False):
        patient_id = st.text_input("The right patient's ID", autocomplete="off")
        if st.form_submit_button("Move the visit"):
            with parts.errors_shown():
                archive.move(shared_store(), visit.id, patient_id, tab.actor)
                tab.open(visit.id)
                tab.notices.append(("done", "The visit is moved. Check both patients' details."))
                st.rerun()


def _show_erasure(tab: Tab, visit: Visit) -> None:
    with st.form(f"erase-{visit.id}", border=False, enter_to_submit=False):
        parts.show(
            "This removes all of the patient's visits and photographs, and cannot be undone."
        )
        typed = st.text_input("Type the patient's ID to confirm", autocomplete="off")
        if not st.form_submit_button("Erase for good"):
            return
        if id_key(typed) != id_key(visit.patient.id):
            parts.notice("That is not this patient's ID, so nothing was erased.")
            return
        with parts.errors_kept(tab):
            registry.erase(shared_store(), visit.patient.id, tab.actor)
            tab.notices.append(("done", "The patient is erased. Earlier backups still hold them."))
        if tab.draft and id_key(tab.draft.patient.id) == id_key(typed):
            tab.begin(None)
        tab.opened = None
        st.rerun()
