"""Earlier visits: search and trends."""

import io
import tempfile
import zipfile
from functools import partial
from pathlib import Path

import streamlit as st

from funduscope import Query
from funduscope.clinic.accounts.roles import Right
from funduscope.clinical import Outcome
from funduscope.locale import _
from funduscope_ui.kiosk import browser, parts
from funduscope_ui.kiosk.screens.stored_visit import current_visit, show_opened
from funduscope_ui.kiosk.screens.trends import show_trends
from funduscope_ui.kiosk.tab import Tab
from funduscope_ui.kiosk.visit_list import show_visits


def show(tab: Tab) -> None:
    if visit := current_visit(tab):
        show_opened(tab, visit)
        return
    views = {_("Search"): _show_search, _("Trends"): show_trends}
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
            table = st.button(_("These visits as CSV"))
            training_set = st.button(_("Signed ones as a training set"))
        with st.container(key="exported"), parts.errors_shown():
            if table:
                browser.download_now(
                    tab, tab.clinic.csv(query), "funduscope-visits.csv", "text/csv"
                )
            if training_set:
                tab.held["training set"] = _pack_training_set(tab, query)
            if "training set" in tab.held:
                done, packed = tab.held["training set"]
                parts.notice(done, "done")
                label = _("Download the training set")
                st.download_button(
                    label, packed, "training-set.zip", type="primary", on_click="ignore"
                )


def _pack_training_set(tab: Tab, query: Query) -> tuple[str, bytes]:
    packed = io.BytesIO()
    with st.spinner(_("Cropping")), tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "training-set")
        done = tab.clinic.training_set(query, folder)
        with zipfile.ZipFile(packed, "w") as archive:
            for path in sorted(folder.rglob("*.*")):
                archive.writestr(path.relative_to(scratch).as_posix(), path.read_bytes())
    return str(done), packed.getvalue()
