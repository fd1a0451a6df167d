"""New photographs from the camera's folder, for the operator to confirm."""

import streamlit as st

from funduscope.clinic.arrivals.arrival import Arrival
from funduscope.clinic.visits.draft_photo import eye_in_name
from funduscope.clinic.visits.kept_draft import KeptDraft
from funduscope.clinical import Eye
from funduscope.locale import _
from funduscope_ui.kiosk import access, parts
from funduscope_ui.kiosk.parts import tag
from funduscope_ui.kiosk.screens.visit.inbox import preview
from funduscope_ui.kiosk.tab import Tab


@st.fragment(run_every=1)
def show_offers(tab: Tab, draft: KeptDraft) -> None:
    access.require_open(tab)
    if tab.draft is not draft or draft.saved:
        return
    with st.container(key="camera-fault"), parts.errors_shown():
        draft.look()
    with parts.errors_shown():
        offers = draft.offers()
        for offer in offers:
            _show_offer(tab, draft, offer, _("From the camera. Is it this patient's?"))
        if unreadable := draft.unreadable():
            with parts.row():
                parts.notice(
                    " ".join(f"{each.name}: {each.held}." for each in unreadable[-3:]), "caution"
                )
                if st.button(_("Ignore"), f"unreadable-{hash(tuple(unreadable))}"):
                    draft.ignore(unreadable)
                    st.rerun()
        with parts.row():
            _show_state(draft, bool(offers))
        if strays := draft.strays():
            with st.expander(_("From a visit that was cancelled today")):
                for each in strays[-8:]:
                    _show_offer(tab, draft, each, _("Taken for patient {id}.").format(id=each.key))


def _show_state(draft: KeptDraft, offering: bool) -> None:
    if not draft.has_camera:
        parts.notice(_("The camera's new photographs go to another visit."), "caution")
        if st.button(_("Take the camera")):
            draft.take_camera()
            st.rerun()
    elif not offering:
        parts.show(_("New photographs from the camera will appear here."), kind="quiet")
        if draft.ignored() and st.button(_("Show the ones set aside"), type="tertiary"):
            draft.offer_again()
            st.rerun()


def _show_offer(tab: Tab, draft: KeptDraft, offer: Arrival, title: str) -> None:
    about = _("{name}, saved at {time:%H:%M:%S}").format(name=offer.name, time=offer.received)
    claims, key = {offer.eye, eye_in_name(offer.name)} - {None}, f"offer-{offer.number}"
    with st.container(key=f"file-{offer.number}", border=True):
        picture = preview(tab, offer, _("New from the camera"))
        parts.show(picture, tag("b", title), tag("div", about, kind="quiet"), kind="offer")
        buttons = st.container(horizontal=True)
        for eye in Eye:
            label, own = _("Add as {eye} eye").format(eye=eye.word), claims == {eye}
            if buttons.button(label, f"{key}-{eye}", type="primary" if own else "secondary"):
                with parts.changing(tab, draft):
                    draft.add_arrival(eye, offer)
                st.rerun()
        if offer.draft and buttons.button(_("Ignore"), key):
            draft.ignore([offer])
            st.rerun()
