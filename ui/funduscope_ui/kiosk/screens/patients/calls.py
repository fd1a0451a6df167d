"""The work list's part for those who are to be invited or reminded."""

import math
from functools import partial

import streamlit as st

from funduscope.clinic.accounts.roles import Right
from funduscope.clinic.models import MOST_INVITED, PAGE_SIZE, Call
from funduscope.locale import _
from funduscope_ui.kiosk import browser, parts
from funduscope_ui.kiosk.screens.patients.rows import show_person
from funduscope_ui.kiosk.tab import Tab
from funduscope_ui.kiosk.visit_list import show_page_buttons


def show_calls(tab: Tab, call: Call, village: str, total: int) -> None:
    register = tab.clinic.register
    if call in (Call.INVITE, Call.REMIND) and tab.clinic.may(Right.EXPORT):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            label, largest = _("How many, highest risk first"), min(total, MOST_INVITED)
            most = st.number_input(label, 1, largest, min(largest, 100), width=240)
            if st.button(_("Invite them"), type="primary"):
                with parts.errors_kept(tab):
                    register.invite((call,), village, most)
                    tab.enter("")
                    tab.held["need"] = Call.INVITED
                st.rerun()
    if call is Call.INVITED and tab.clinic.may(Right.EXPORT):
        _show_batches(tab)
    for _call, person in register.due(call, village, tab.list_pages["work"]):
        show_person(tab, person)
    show_page_buttons(tab, "work", math.ceil(total / PAGE_SIZE))


def _show_batches(tab: Tab) -> None:
    register = tab.clinic.register
    for time, count in register.batches().items():
        with parts.row(key=f"batch-{hash(time)}"):
            text = _("The batch of {time:%Y-%m-%d %H:%M} has {count:,} to print or send.")
            parts.show(text.format(time=time, count=count))
            for label, make, name, mime in (
                (_("Letters to print"), register.pdf, "invitations.pdf", "application/pdf"),
                (_("Text messages as CSV"), register.csv, "invitations.csv", "text/csv"),
            ):
                browser.download_button(
                    label, partial(make, time), name, mime, key=f"{name}-{time}"
                )
