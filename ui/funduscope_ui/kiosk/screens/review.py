"""The clinician's queue."""

import streamlit as st

from funduscope.locale import _
from funduscope_ui.kiosk import parts, result_view
from funduscope_ui.kiosk.screens.stored_visit import current_visit
from funduscope_ui.kiosk.screens.under_way import show_reviews_under_way
from funduscope_ui.kiosk.sign_off import show_sign_off
from funduscope_ui.kiosk.tab import Tab
from funduscope_ui.kiosk.visit_list import show_visits


def show(tab: Tab) -> None:
    if (visit := current_visit(tab)) is None:
        with st.container(key="unsigned"):
            show_reviews_under_way(tab)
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
    show_sign_off(tab, visit, then_close=True)
