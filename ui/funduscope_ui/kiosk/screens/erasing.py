"""Erase a patient, once their ID has been typed again."""

import streamlit as st

from funduscope.locale import _
from funduscope.records.patient import Patient, id_key
from funduscope_ui.kiosk import parts
from funduscope_ui.kiosk.tab import Tab


def show_erasure(tab: Tab, patient: Patient, key: str) -> None:
    with st.form(f"erase-{key}", border=False, enter_to_submit=False):
        parts.show(
            _("This removes all of the patient's visits and photographs, and cannot be undone.")
        )
        typed = st.text_input(_("Type the patient's ID to confirm"), autocomplete="off")
        if not st.form_submit_button(_("Erase for good")):
            return
        if id_key(typed) != id_key(patient.id):
            parts.notice(_("That is not this patient's ID, so nothing was erased."))
            return
        with parts.errors_kept(tab):
            elsewhere = tab.clinic.outbox.copies_elsewhere(patient.id)
            tab.clinic.erase_patient(patient)
            tab.notices += [("caution", line) for line in elsewhere]
            tab.notices.append(
                ("done", _("The patient is erased. Earlier backups still hold them."))
            )
        if tab.draft and id_key(tab.draft.patient.id) == id_key(typed):
            tab.begin(None)
        tab.opened = None
        st.rerun()
