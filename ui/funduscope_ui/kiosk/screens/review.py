"""The clinician's queue."""

from functools import partial

import streamlit as st

from funduscope.locale import _
from funduscope_ui.kiosk import parts, result_view
from funduscope_ui.kiosk.screens.stored_visit import current_visit
from funduscope_ui.kiosk.screens.under_way import show_reviews_under_way
from funduscope_ui.kiosk.tab import Tab
from funduscope_ui.kiosk.visit_list import show_visits


def show(tab: Tab) -> None:
    if (visit := current_visit(tab)) is None:
        tab.held.pop("skipped", None)
        with st.container(key="unsigned"):
            show_reviews_under_way(tab)
        st.subheader(_("Waiting for review"), anchor=False)
        parts.show(_("Referred and inconclusive visits, and a random tenth of the cleared ones."))
        show_visits(tab, "queue", tab.clinic.review_queue)
        return
    result_view.show_grading(tab, visit, partial(_leave, tab, visit.id))


def _leave(tab: Tab, visit_id: str, onward: bool) -> None:
    """Onward is to the most urgent visit that has not been skipped since the list was shown."""
    tab.opened = None
    skipped = tab.held.setdefault("skipped", set())
    skipped.add(visit_id)
    number = 0
    while onward and (waiting := tab.clinic.review_queue(number).visits):
        if following := [each for each in waiting if each.visit_id not in skipped]:
            tab.open(following[0].visit_id)
            return
        number += 1
