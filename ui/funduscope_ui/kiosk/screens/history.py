"""Earlier visits: search, recall and trends."""

import io
import tempfile
import zipfile
from datetime import date, timedelta
from functools import partial
from pathlib import Path

import streamlit as st

from funduscope.clinic import exports
from funduscope.clinical import Outcome
from funduscope.records import history
from funduscope.records.history import Query
from funduscope.records.roles import Right
from funduscope_ui.kiosk import parts
from funduscope_ui.kiosk.screens.stored_visit import show_opened
from funduscope_ui.kiosk.screens.trends import show_trends
from funduscope_ui.kiosk.server import shared_store
from funduscope_ui.kiosk.tab import Tab
from funduscope_ui.kiosk.visit_list import show_visits

_RECALL_AHEAD = timedelta(days=30)


def show(tab: Tab) -> None:
    if tab.opened:
        show_opened(tab, tab.opened)
        return
    views = {"Search": _show_search, "Due for recall": _show_recall, "Trends": show_trends}
    view = st.segmented_control(
        "View",
        list(views),
        default="Search",
        required=True,
        key=tab.key("view"),
        label_visibility="collapsed",
        persist_state="session",
    )
    views[view](tab)


def _show_search(tab: Tab) -> None:
    store = shared_store()
    who, first, last, which = st.columns([2, 1, 1, 1.2])
    outcomes = {"Any": None} | {outcome.label: outcome for outcome in Outcome}
    query = Query(
        text=who.text_input(
            "Patient ID or name", autocomplete="off", key=tab.key("who"), persist_state="session"
        ),
        since=first.date_input(
            "From", None, format="YYYY-MM-DD", key=tab.key("from"), persist_state="session"
        ),
        until=last.date_input(
            "To", None, format="YYYY-MM-DD", key=tab.key("to"), persist_state="session"
        ),
        outcome=outcomes[
            which.selectbox(
                "Outcome", list(outcomes), key=tab.key("outcome"), persist_state="session"
            )
        ],
    )
    if tab.last_search not in (None, query):
        tab.rounds["found"] = 0
    tab.note_search(query)
    if show_visits(tab, "found", partial(history.search, store, query)) and tab.may(Right.EXPORT):
        with st.container(horizontal=True):
            table = partial(exports.csv, store, query, tab.actor)
            st.download_button(
                "These visits as CSV", table, "funduscope-visits.csv", "text/csv", on_click="ignore"
            )
            wanted = st.button("Signed ones as a training set")
        if wanted:
            with parts.errors_shown():
                _offer_training_set(tab, query)


def _offer_training_set(tab: Tab, query: Query) -> None:
    store, packed = shared_store(), io.BytesIO()
    with st.spinner("Cropping"), tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "training-set")
        done = exports.training_set(store, query, folder, tab.actor)
        with zipfile.ZipFile(packed, "w") as archive:
            for path in sorted(folder.rglob("*.*")):
                archive.writestr(path.relative_to(scratch).as_posix(), path.read_bytes())
    parts.notice(str(done), "done")
    st.download_button(
        "Download the training set",
        packed.getvalue(),
        "training-set.zip",
        type="primary",
        on_click="ignore",
    )


def _show_recall(tab: Tab) -> None:
    if history.to_tell(shared_store()).total:
        parts.show("Tell these patients that a clinician has changed their outcome", kind="title")
        show_visits(tab, "tell", partial(history.to_tell, shared_store()))
        parts.show("Screen these patients again", kind="title")
    parts.show(
        f"Patients who are overdue, due within {_RECALL_AHEAD.days} days, or still need a retake."
    )
    tab.note_search("recall")
    fetch = partial(history.due_for_recall, shared_store(), date.today() + _RECALL_AHEAD)
    show_visits(tab, "recall", fetch, due=True)
