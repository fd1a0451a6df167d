"""A result to look at, which stores nothing and needs no account."""

import streamlit as st

from funduscope.clinical import Eye
from funduscope.locale import _
from funduscope.photo.sample import sample_photo
from funduscope.records.patient import Patient
from funduscope.records.recording import record_visit
from funduscope_ui.kiosk import parts, result_view
from funduscope_ui.kiosk.server import shared_screener
from funduscope_ui.kiosk.tab import Tab


def offer_sample(tab: Tab) -> None:
    if st.button(_("Try the sample"), type="tertiary", width="stretch"):
        photos = {eye: sample_photo(eye) for eye in Eye}
        result = shared_screener().screen(photos[Eye.LEFT], photos[Eye.RIGHT])
        originals = {eye: [photo.data] for eye, photo in photos.items()}
        tab.sample = record_visit(result, Patient(id="Sample"), originals)
        st.rerun()


def show_sample(tab: Tab) -> None:
    assert tab.sample is not None
    visit, files = tab.sample
    with parts.row():
        about = _("One healthy left eye, and its mirror image as the right. It is not saved.")
        parts.show(parts.tag("b", _("Sample")), about, kind="patient")
        result_view.offer_next_patient(tab)
    result_view.show_result(tab, visit, files)
