"""The work list's part for those who are to be invited or reminded."""

import math

import streamlit as st

from funduscope.clinic.accounts.roles import Right
from funduscope.clinic.models import MOST_INVITED, PAGE_SIZE, Call
from funduscope.locale import _, long_date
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
        _show_last_batch(tab)
    for _call, person in register.due(call, village, tab.list_pages["work"]):
        show_person(tab, person)
    show_page_buttons(tab, "work", math.ceil(total / PAGE_SIZE))


def _show_last_batch(tab: Tab) -> None:
    register = tab.clinic.register
    if (people := register.last_invited()) and (day := people[0].invited):
        with parts.row():
            text = _("The last batch, of {day}, has {count:,} to print or send.")
            parts.notice(text.format(day=long_date(day), count=len(people)), "done")
            pdf = (register.last_pdf, "invitations.pdf", "application/pdf")
            browser.download_button(_("Letters to print"), *pdf, primary=True)
            csv = (register.last_csv, "invitations.csv", "text/csv")
            browser.download_button(_("Text messages as CSV"), *csv)
