"""New photographs from the camera's folder, for the operator to confirm."""

from datetime import datetime

import streamlit as st

from funduscope.clinic.camera_folder import CameraFolder, Offer
from funduscope.clinic.draft import Draft
from funduscope.clinical import Eye
from funduscope_ui.kiosk import access, parts
from funduscope_ui.kiosk.parts import tag
from funduscope_ui.kiosk.tab import Tab


@st.fragment(run_every=1)
def show_offers(tab: Tab, draft: Draft, camera: CameraFolder) -> None:
    access.require_open(tab)
    if tab.draft is not draft or tab.saved:
        return
    with parts.errors_shown():
        offers = camera.offers(draft.checksums)
        for offer in offers:
            with parts.row(border=True):
                _show_offer(tab, draft, camera, offer)
        for refusal in camera.refusals():
            parts.notice(refusal, "caution")
        if not offers:
            with parts.row():
                parts.show("New photographs from the camera will appear here.", kind="quiet")
                if camera.dismissed and st.button("Show the ones set aside", type="tertiary"):
                    camera.dismissed.clear()
                    st.rerun()


def _show_offer(tab: Tab, draft: Draft, camera: CameraFolder, offer: Offer) -> None:
    about = f"{offer.name}, saved at {datetime.fromtimestamp(offer.modified):%H:%M:%S}"
    parts.show(
        parts.image(offer.thumbnail, "New from the camera"),
        tag("b", "From the camera. Is it this patient's?"),
        tag("div", about, kind="quiet"),
        kind="offer",
    )
    key = f"offer-{hash(offer.path)}-{offer.sha256}"
    for eye in Eye:
        if st.button(
            f"Add as {eye} eye", f"{key}-{eye}", type="primary" if eye is offer.eye else "secondary"
        ):
            with parts.changing(tab, draft):
                draft.add(eye, offer.take())
            st.rerun()
    if st.button("Ignore", key):
        camera.dismissed.add(offer.sha256)
        st.rerun()
