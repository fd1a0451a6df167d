"""New photographs from the camera's folder, for the operator to confirm."""

from datetime import datetime

import streamlit as st

from funduscope.clinic.camera_folder import Offer
from funduscope.clinic.kept_draft import KeptDraft
from funduscope.clinical import Eye
from funduscope.locale import _
from funduscope_ui.kiosk import access, parts
from funduscope_ui.kiosk.parts import tag
from funduscope_ui.kiosk.tab import Tab


@st.fragment(run_every=1)
def show_offers(tab: Tab, draft: KeptDraft) -> None:
    access.require_open(tab)
    if tab.draft is not draft or draft.saved or not (camera := draft.camera):
        return
    with parts.errors_shown():
        offers = draft.offers()
        for offer in offers:
            with parts.row(border=True):
                _show_offer(tab, draft, offer)
        if refusals := camera.refusals():
            with parts.row():
                parts.notice(" ".join(f"{refusal}." for refusal in refusals), "caution")
                if st.button(_("Ignore"), f"unreadable-{hash(frozenset(camera.unreadable()))}"):
                    draft.ignore(camera.unreadable())
                    st.rerun()
        if not offers:
            with parts.row():
                parts.show(_("New photographs from the camera will appear here."), kind="quiet")
                if camera.dismissed and st.button(_("Show the ones set aside"), type="tertiary"):
                    draft.offer_again()
                    st.rerun()


def _show_offer(tab: Tab, draft: KeptDraft, offer: Offer) -> None:
    about = _("{name}, saved at {time:%H:%M:%S}").format(
        name=offer.name, time=datetime.fromtimestamp(offer.modified)
    )
    parts.show(
        parts.image(offer.thumbnail, _("New from the camera")),
        tag("b", _("From the camera. Is it this patient's?")),
        tag("div", about, kind="quiet"),
        kind="offer",
    )
    key = f"offer-{hash(offer.path)}-{offer.sha256}"
    for eye in Eye:
        if st.button(
            _("Add as {eye} eye").format(eye=eye.word),
            f"{key}-{eye}",
            type="primary" if eye is offer.eye else "secondary",
        ):
            with parts.changing(tab, draft):
                draft.add(eye, offer.take())
            st.rerun()
    if st.button(_("Ignore"), key):
        draft.ignore([offer.sha256])
        st.rerun()
