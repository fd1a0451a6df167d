"""A visit: the patient's ID, their photographs, the result."""

import streamlit as st

from funduscope.clinic.draft import Draft
from funduscope.clinical import Eye, Outcome
from funduscope.errors import FunduscopeError
from funduscope.photo.sample import sample_photo
from funduscope.photo.source import PhotoFile, printable
from funduscope.records import archive, history
from funduscope.records.patient import Patient
from funduscope.records.recording import record_visit
from funduscope_ui.kiosk import parts, result_view
from funduscope_ui.kiosk.screens.photographs import show_photographs
from funduscope_ui.kiosk.server import shared_screener, shared_store
from funduscope_ui.kiosk.tab import Tab


def show(tab: Tab) -> None:
    if tab.sample:
        _show_sample(tab)
    elif tab.draft is None:
        _show_start(tab)
    elif tab.saved:
        _show_result(tab, tab.draft)
    else:
        show_photographs(tab, tab.draft)


def _show_start(tab: Tab) -> None:
    screener, store = shared_screener(), shared_store()
    with st.container(key="narrow"):
        with st.container(key="waiting"):
            if count := history.to_tell(store).total:
                where = "see History, Due for recall"
                parts.notice(f"Patients to tell of a changed outcome: {count}; {where}.", "caution")
        with st.form(tab.key("start")):
            st.subheader("New visit", anchor=False)
            patient_id = st.text_input(
                "Patient ID", placeholder="Type or scan it", autocomplete="off"
            )
            if st.form_submit_button("Start visit", type="primary", width="stretch"):
                with parts.errors_shown():
                    tab.begin(Draft(screener, store, patient_id, tab.actor))
                    st.rerun()
        upload = st.file_uploader("Or start from a DICOM photograph", key=tab.key("dicom"))
        if upload:
            with parts.errors_kept(tab):
                file = PhotoFile(printable(upload.name), upload.getvalue())
                tab.begin(Draft.from_dicom(screener, store, file, tab.actor))
            tab.rounds["dicom"] += 1
            st.rerun()
        if st.button("Try the sample", type="tertiary", width="stretch"):
            photos = {eye: sample_photo(eye) for eye in Eye}
            result = screener.screen(photos[Eye.LEFT], photos[Eye.RIGHT])
            originals = {eye: [photo.data] for eye, photo in photos.items()}
            tab.sample = record_visit(result, Patient(id="Sample"), originals)
            st.rerun()
    parts.focus_first_field()


def _next_patient(tab: Tab) -> None:
    if st.button("Next patient", type="primary", width=170):
        tab.begin(None)
        st.rerun()


def _show_sample(tab: Tab) -> None:
    assert tab.sample is not None
    visit, files = tab.sample
    with parts.row():
        about = "One healthy left eye, and its mirror image as the right. It is not saved."
        parts.show(parts.tag("b", "Sample"), about, kind="patient")
        _next_patient(tab)
    result_view.show_outcome(visit)
    result_view.show_eyes(tab, visit, files)


def _show_result(tab: Tab, draft: Draft) -> None:
    bar = parts.row()
    try:
        visit = archive.load(shared_store(), draft.id)
        with bar:
            result_view.show_patient(visit)
            if visit.standing.outcome is Outcome.INCONCLUSIVE and st.button("Retake"):
                with parts.errors_kept(tab):
                    tab.begin(draft.again())
                st.rerun()
            result_view.show_downloads(tab, visit)
    except FunduscopeError:  # erased meanwhile, it may be; the way on must stay open
        with bar:
            _next_patient(tab)
        raise
    with bar:
        _next_patient(tab)
    result_view.show_stored(tab, visit)
