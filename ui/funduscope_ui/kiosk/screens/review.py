"""The clinician's queue."""

from functools import partial

import streamlit as st

from funduscope.records import history
from funduscope_ui.kiosk import parts, result_view
from funduscope_ui.kiosk.server import shared_store
from funduscope_ui.kiosk.sign_off import show_sign_off
from funduscope_ui.kiosk.tab import Tab
from funduscope_ui.kiosk.visit_list import show_visits


def show(tab: Tab) -> None:
    if (visit := tab.opened) is None:
        st.subheader("Waiting for review", anchor=False)
        parts.show("Referred and inconclusive visits, and a random tenth of the cleared ones.")
        tab.note_search("queue")
        show_visits(tab, "queue", partial(history.review_queue, shared_store()))
        return
    with parts.row():
        result_view.show_patient(visit)
        if st.button("Back to the list"):
            tab.opened = None
            st.rerun()
    result_view.show_stored(tab, visit)
    if show_sign_off(tab, visit):
        tab.opened = None
        st.rerun()
