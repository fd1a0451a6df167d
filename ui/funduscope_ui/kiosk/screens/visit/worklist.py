"""Today's patients, from the hospital's worklist."""

import streamlit as st

from funduscope.locale import _
from funduscope_ui.kiosk import parts
from funduscope_ui.kiosk.parts import tag
from funduscope_ui.kiosk.server import shared_services
from funduscope_ui.kiosk.tab import Tab


def show_worklist(tab: Tab) -> None:
    services = shared_services()
    if not services.connections.worklist:
        return
    parts.show(_("Today's patients"), kind="title")
    if fault := services.faults.get("Worklist"):
        text = _("The list may be out of date, so type the ID if need be. {cause}")
        parts.notice(text.format(cause=fault), "caution")
    waiting = tab.clinic.still_to_see(services.appointments)
    if not (waiting or fault):
        parts.show(_("Nobody is waiting."), kind="quiet")
    for each in waiting:
        with parts.row(key=f"row-booked-{hash(each)}"):
            about = ", ".join(filter(None, (each.time, each.description, each.order.accession)))
            who = tag("b", each.patient.id), f" {each.patient.details}"
            parts.show(*who, tag("div", about, kind="quiet"))
            if st.button(_("Start"), f"booked-{hash(each)}"):
                with parts.errors_kept(tab):
                    tab.begin(tab.clinic.start_appointment(each))
                st.rerun()
