"""The clinician's queue."""

import streamlit as st

from funduscope.locale import _
from funduscope_ui.kiosk import parts, result_view
from funduscope_ui.kiosk.sign_off import show_sign_off
from funduscope_ui.kiosk.tab import Tab
from funduscope_ui.kiosk.visit_list import show_visits


def show(tab: Tab) -> None:
    if (visit := tab.opened) is None:
        st.subheader(_("Waiting for review"), anchor=False)
        parts.show(_("Referred and inconclusive visits, and a random tenth of the cleared ones."))
        show_visits(tab, "queue", tab.clinic.review_queue)
        return
    with parts.row():
        result_view.show_patient(visit)
        if st.button(_("Back to the list")):
            tab.opened = None
            st.rerun()
    result_view.show_stored(tab, visit)
    if show_sign_off(tab, visit):
        tab.opened = None
        st.rerun()
