"""Earlier visits: search and trends."""

from functools import partial

import streamlit as st

from funduscope import Query
from funduscope.clinic.accounts.roles import Right
from funduscope.clinical import Outcome
from funduscope.locale import _
from funduscope_ui.kiosk import browser, parts
from funduscope_ui.kiosk.screens.history.trends import show_trends
from funduscope_ui.kiosk.screens.programme import show_report
from funduscope_ui.kiosk.screens.stored_visit import current_visit, show_opened
from funduscope_ui.kiosk.tab import Tab
from funduscope_ui.kiosk.visit_list import show_visits


def show(tab: Tab) -> None:
    if visit := current_visit(tab):
        show_opened(tab, visit)
        return
    views = {_("Search"): _show_search, _("Trends"): show_trends}
    views |= {_("The programme's report"): show_report} if tab.clinic.may(Right.EXPORT) else {}
    view = st.segmented_control(
        _("View"),
        list(views),
        default=next(iter(views)),
        required=True,
        key=tab.key("view"),
        label_visibility="collapsed",
        persist_state="session",
    )
    tab.enter(view)
    views[view](tab)


def _show_search(tab: Tab) -> None:
    who, first, last, which = st.columns([2, 1, 1, 1.2])
    outcomes = {_("Any"): None} | {outcome.label: outcome for outcome in Outcome}
    query = Query(
        text=who.text_input(
            _("Patient ID or name"), autocomplete="off", key=tab.key("who"), persist_state="session"
        ),
        since=first.date_input(
            _("From"), None, format="YYYY-MM-DD", key=tab.key("from"), persist_state="session"
        ),
        until=last.date_input(
            _("To"), None, format="YYYY-MM-DD", key=tab.key("to"), persist_state="session"
        ),
        outcome=outcomes[
            which.selectbox(
                _("Outcome"), list(outcomes), key=tab.key("outcome"), persist_state="session"
            )
        ],
    )
    if tab.held.get("search") != query:
        tab.list_pages.clear()
        tab.held = {"search": query}
    if show_visits(tab, "found", partial(tab.clinic.search, query)) and tab.clinic.may(
        Right.EXPORT
    ):
        with st.container(horizontal=True):
            table = partial(tab.clinic.csv, query)
            browser.download_button(
                _("These visits as CSV"), table, "funduscope-visits.csv", "text/csv"
            )
            training_set = st.button(_("Signed ones as a training set"))
        with st.container(key="exported"), parts.errors_shown():
            if training_set:
                with st.spinner(_("Cropping")):
                    tab.held["training set"] = tab.clinic.training_set_zip(query)
            if "training set" in tab.held:
                done, packed = tab.held["training set"]
                parts.notice(str(done), "done")
                label, name = _("Download the training set"), "training-set.zip"
                browser.download_button(
                    label, lambda: packed, name, "application/zip", primary=True
                )
