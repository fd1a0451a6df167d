"""The clinician's queue."""

from functools import partial

import streamlit as st

from funduscope.clinic.accounts.roles import Right
from funduscope.locale import _
from funduscope_ui.kiosk import parts, result_view
from funduscope_ui.kiosk.screens.review.blind import show_blind, take_next
from funduscope_ui.kiosk.screens.stored_visit import current_visit
from funduscope_ui.kiosk.screens.under_way import show_reviews_under_way
from funduscope_ui.kiosk.tab import Tab
from funduscope_ui.kiosk.visit_list import show_visits


def show(tab: Tab) -> None:
    if case := tab.held.get("blind"):
        show_blind(tab, *case)
    elif visit := current_visit(tab):
        result_view.show_grading(tab, visit, partial(_leave, tab, visit.id))
    else:
        tab.held.pop("skipped", None)
        with st.container(key="unsigned"):
            show_reviews_under_way(tab)
        with st.container(key="disputed"):
            if tab.clinic.may(Right.ARBITRATE) and tab.clinic.grading.disputed().total:
                st.subheader(_("For the arbiter"), anchor=False)
                show_visits(tab, "disputed", tab.clinic.grading.disputed)
        _show_queue(tab)


def _show_queue(tab: Tab) -> None:
    st.subheader(_("Waiting for review"), anchor=False)
    parts.show(_("Referred and inconclusive visits, and a random tenth of the cleared ones."))
    if not tab.clinic.settings().blind_grading:
        show_visits(tab, "queue", tab.clinic.review_queue)
        return
    for awaits, (count, day) in tab.clinic.grading.waiting().items():
        line = _("Waiting: {count:,}, the oldest from {day}.").format(count=count, day=day)
        parts.show(line, parts.tag("span", f" {awaits.label}", kind="quiet"))
    if st.button(_("Grade the next, blind"), type="primary"):
        take_next(tab)


def _leave(tab: Tab, visit_id: str, onward: bool) -> None:
    """Onward is to the most urgent visit that has not been skipped since the list was shown."""
    tab.opened = None
    skipped = tab.held.setdefault("skipped", set())
    skipped.add(visit_id)
    number = 0
    queue = tab.clinic.review_queue
    if tab.clinic.settings().blind_grading:  # then only an arbiter opens visits here
        queue, onward = tab.clinic.grading.disputed, onward and tab.clinic.may(Right.ARBITRATE)
    while onward and (waiting := queue(number).visits):
        if following := [each for each in waiting if each.visit_id not in skipped]:
            tab.open(following[0].visit_id)
            return
        number += 1
